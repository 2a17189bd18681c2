-- Changes entries that nobody holds, for a scanner or an operator. A change's guard is the record that the caller
-- saw, or '' for none, which also makes a repeated call harmless. Nothing is deleted during a pause.
--
-- Keys: the awaited fields, the turn to scan.
-- Options:
--   optional    the changes can wait while Redis is at maxmemory
--   uses_marks  they fix the hash's marks, as a first claim does
--   pass        the pass over the hash that ends with this call: store.PassEnd
-- Returns: see reply_to_changes.
--#include context
--#include records
--#include move
--#include read
--#include values
--#include reply
--#include changes
--#include pass

local AWAITED = KEYS[OWN_KEYS + 1]
local c = read_changes()
local is_paused = redis.call('HEXISTS', task.meta, 'paused') == 1

local others = cached(function(i) return read_records(tasks[i], c.fields, #c.values) end)

local function has_same_others(i)
  local records = {}
  for n, of_task in ipairs(settings.reads) do records[n] = others[of_task][i] or '' end
  return table.concat(records, '\n') == cell(c.columns.others, i)
end

local function obstacle(i)
  local record, to = c.records[i], c.moves[i]
  if (record or '') ~= cell(c.columns.guard, i) or to.delete and is_paused then return 'refused' end
  if record and to.state ~= 'claimed' and deadline_of(task, record) > now then return 'refused' end
  return (to.expect ~= 'any' and not is_as_expected(c, i) or to.others and not has_same_others(i)) and 'changed'
end

-- A lease cannot have more than its length left, unless the server's clock has stepped back.
local function shorten_lease(record, left)
  if deadline_of(task, record) > now + left then redis.call('ZADD', task.leases, int(now + left), headers[record].lease) end
end

if options.optional then redis.call('HSET', SETTINGS, 'format', format) else pass_maxmemory() end
local unmade, asks_to_cancel
for i = 1, #c.values do
  local reason, to = obstacle(i), c.moves[i]
  if reason then
    unmade = unmade or {}
    unmade[#unmade + 1] = {number = i, reason = reason}
  else
    stage(c, i)
    if to.lease_left then shorten_lease(c.records[i], to.lease_left) end
    asks_to_cancel = asks_to_cancel or to.state == 'claimed' and not to.lease_left
  end
end
commit_changes(c, AWAITED)
if asks_to_cancel then wake('\0cancel') end
if options.uses_marks and redis.call('HEXISTS', task.meta, 'fence') == 0 then redis.call('HSET', task.meta, 'fence', '0') end
if options.pass and #c.values == #c.fields then end_pass(options.pass) end
return reply_to_changes(c, #c.values, unmade)
