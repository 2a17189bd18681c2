-- Drops our keys for a hash. A pause stays.
--
-- Takes: '1' to drop sidecar results too, and '1' to check only.
-- Returns: the number of live leases, and 1 if results stand in the way. Unless both are 0,
--   nothing was changed.
--#include context
--#include records
--#include read

-- Records that are too many to look through are taken to have results among them.
local function has_results()
  local names, records, cursor = read_page(STATUS, '0', 512)
  for i, name in ipairs(names) do
    if string.sub(name, 1, 1) == RESULT or string.find(records[i], ',"result":', 1, true) then return true end
  end
  return cursor ~= '0' and meta.marks ~= 'inline'
end

local FORCE, CHECK_ONLY = take_flag(), take_flag()

local live = redis.call('ZCOUNT', LEASES, '(' .. int(now), '+inf')
if live > 0 then return {live, 0} end
if not FORCE and has_results() then return {0, 1} end
if CHECK_ONLY then return {0, 0} end

redis.call('UNLINK', STATUS, DUE, LEASES, META, ACTIVE)
if meta.paused then redis.call('HSET', META, 'paused', meta.paused) end
wake('')
return {0, 0}
