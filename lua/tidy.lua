-- Removes one page's records and results of deleted fields, and all our keys once the hash is
-- gone. A live lease and a pause stay.
--
-- Takes: a cursor over the records.
-- Returns: the next cursor, and how many records were removed.
--#include context
--#include records
--#include read

local names, _, cursor = read_page(STATUS, take(), 128)
local orphans, gone = {}, {}
for _, name in ipairs(names) do
  local field = string.sub(name, 2) -- past SALT or RESULT
  -- Record and result go together, or a field written again could be done with no result.
  if redis.call('HEXISTS', HASH, field) == 0 and deadline_of(redis.call('HGET', STATUS, SALT .. field)) <= now then
    gone[#gone + 1] = field
    orphans[2 * #gone - 1], orphans[2 * #gone] = SALT .. field, RESULT .. field
  end
end
call_each('HDEL', STATUS, orphans)
call_each('ZREM', DUE, gone)

if redis.call('EXISTS', HASH, STATUS) == 0 then
  redis.call('UNLINK', DUE, LEASES, ACTIVE)
  if not meta.paused then redis.call('UNLINK', META) end
end
return {cursor, #gone}
