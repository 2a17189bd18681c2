-- Stores outcomes and reports, and refreshes marks, for the holder alone. A change's guard is its lease.
--
-- Keys: a receipt, the awaited fields, and under a target: that hash, its meta key and the keys of its tasks.
-- Options:
--   withdrawn  the call only asks whether an earlier copy has run, and keeps any from running later
--   close      the leases that end with this call, unless one of their changes has to come again
--   target     the stored settings of the hash that outputs are passed on to, as the caller has seen them
--   parent, target_marks  for children: the id of the caller's task there, and the names of the marks, if they are inline
-- Returns: see reply_to_changes. It fails with HCTARGET if the target has another type or other settings.
--#include context
--#include records
--#include move
--#include read
--#include values
--#include reply
--#include receipt
--#include changes
--#include put
--#include children

local AWAITED, TARGET, TARGET_SETTINGS = unpack(KEYS, OWN_KEYS + 2)
local c = read_changes()

local receipt = read_receipt()
if receipt then return reply_to_changes(c, receipt.answered, receipt.unmade) end
if options.withdrawn then
  pass_maxmemory()
  write_receipt({answered = 0})
  return reply_to_changes(c, 0)
end

local function open_as_seen(seen)
  local its_tasks, kind = {}, redis.call('TYPE', TARGET).ok
  for at = OWN_KEYS + 5, #KEYS, 9 do its_tasks[#its_tasks + 1] = task_at(at, TARGET) end
  local target = open_target(TARGET, TARGET_SETTINGS, its_tasks)
  for name, value in pairs(target.stored) do
    if seen[name] ~= value then return nil end
  end
  return (tonumber(target.format or 0) or math.huge) <= 3 and (kind == 'hash' or kind == 'none') and target
end

local target = options.target and open_as_seen(options.target)
if options.target and not target then return redis.error_reply('HCTARGET the hash for the outputs is not as it was') end

-- What others have added to a held entry's record. The holder must have seen it.
local notes = cached(function(record)
  if not string.find(record, 'ed":', 1, true) then return '' end
  return (cancel_request(record) or '') .. (has_member(record, '"recreated":') and '+' or '')
end)

-- A lease that has run out still counts until another claims the entry. If our keys were lost, the
-- caller's own marks show that nobody has, but only while its lease lasts: after that, another may
-- have finished the entry, and a producer have written those marks back.
--
-- A task or a parent that has come since the claim may still need an entry that was to be deleted.
local function obstacle(i, lease)
  local record, to = c.records[i], c.moves[i]
  if headers[record].lease ~= lease then
    local is_forgotten = not record or headers[record].state == 'foreign'
    return not (is_forgotten and now < (to.marked_until or 0) and is_as_expected(c, i)) and 'refused'
  end
  if to.delete and (#tasks > 1 or settings.parents and redis.call('HEXISTS', task.status, OWNER .. c.fields[i]) == 1) then return 'changed' end
  return (notes[record] ~= (to.seen or '') or not is_as_expected(c, i)) and 'changed'
end

-- For an entry whose record was lost, and is written again.
local function restore_lease(lease, field, deadline)
  local fields = cjson.decode(redis.call('HGET', task.meta, 'lease:' .. lease) or '[]')
  fields[#fields + 1] = field
  redis.call('HSET', task.meta, 'lease:' .. lease, cjson.encode(fields))
  redis.call('ZADD', task.leases, 'NX', int(deadline), lease)
end

pass_maxmemory()
local unmade, unsettled, outputs = nil, {}, {}
for i = 1, #c.values do
  local lease = cell(c.columns.guard, i)
  local reason = obstacle(i, lease)
  local child = not reason and c.moves[i].children and split(target, c.fields[i], cell(c.columns.children, i), c.moves[i].wait) or nil
  if reason or child then
    unmade = unmade or {}
    unmade[#unmade + 1], unsettled[lease] = {number = i, reason = reason or 'occupied', child = child}, unsettled[lease] or reason ~= 'refused'
  else
    stage(c, i)
    if c.moves[i].state == 'claimed' and headers[c.records[i]].lease ~= lease then restore_lease(lease, c.fields[i], c.moves[i].marked_until) end
    if c.moves[i].output then add_pair(outputs, c.fields[i], cell(c.columns.output, i)) end
  end
end
for i = #c.values + 1, #c.fields do unsettled[cell(c.columns.guard, i)] = true end

if #outputs > 0 then put(target, outputs, MOST_PROMPT) end -- first: if a write is denied midway, no entry is done without its output
commit_changes(c, AWAITED)
for _, lease in ipairs(options.close or {}) do
  if not unsettled[lease] then close_lease(lease) end
end
write_receipt({answered = #c.values, unmade = unmade})
return reply_to_changes(c, #c.values, unmade)
