-- Drops our keys for a hash. A pause stays, and so do the names of marks that are still in the
-- entries, which the operating commands go by until a replica stores others.
--
-- Keys: any others to drop.
-- Options: force, to drop sidecar results too; stripped, if the entries have no marks left; check_only;
--   one_task, to leave the settings, which the hash's other tasks share with the caller's.
-- Returns: the number of live leases, and 1 if results stand in the way, or 2 if children do. Unless both are 0,
--   nothing was changed.
--#include context
--#include records
--#include read
--#include page

BUDGET = 1048576 -- Nothing that is read here goes over the link.

local marks, members, parents = unpack(redis.call('HMGET', SETTINGS, 'marks', 'members', 'parents'))
local has_children = (parents or '') ~= '' and redis.call('EXISTS', HASH) == 1

-- Records that are too many to look through are taken to have results among them.
local function has_results(of_task)
  local names, records, rest = read_page(of_task.status, '0', 512)
  for i, name in ipairs(names) do
    local prefix = string.sub(name, 1, 1)
    if prefix == RESULT or prefix == RECORD and string.find(records[i], ',"result":', 1, true) then return true end
  end
  return rest and (marks ~= 'inline' or of_task.meta ~= SETTINGS)
end

for _, each in ipairs(tasks) do
  local live = redis.call('ZCOUNT', each.leases, '(' .. int(now), '+inf')
  if live > 0 then return {live, 0} end
  if not options.force and has_children and each.meta == SETTINGS then return {0, 2} end
  if not options.force and has_results(each) then return {0, 1} end
end
if options.check_only then return {0, 0} end

if options.one_task then
  redis.call('UNLINK', unpack(KEYS, task.meta == SETTINGS and 4 or 3))
  redis.call('HDEL', task.meta, 'fence', 'finished', 'scanned', 'unrecorded')
  return {0, 0}
end

local pauses = {}
for i, each in ipairs(tasks) do pauses[i] = redis.call('HGET', each.meta, 'paused') end
unlink_keys_of_tasks_and_own()
for i, each in ipairs(tasks) do
  if pauses[i] then redis.call('HSET', each.meta, 'paused', pauses[i]) end
end
if members and members ~= '' and not options.stripped and redis.call('EXISTS', HASH) == 1 then redis.call('HSET', SETTINGS, 'members', members) end
wake('')
return {0, 0}
