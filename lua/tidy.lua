-- Removes one page's records and results of deleted fields, and all our keys once the hash is
-- gone. A live lease and a pause stay.
--
-- Takes: a cursor over the records.
-- Returns: the next cursor, and how many records were removed.
--#include context
--#include records
--#include read

local names, records, cursor = read_page(STATUS, take(), 128)
local orphans, gone = {}, {}
for i, name in ipairs(names) do
  local field = string.sub(name, 2) -- past SALT or RESULT
  if redis.call('HEXISTS', HASH, field) == 0 and deadline_of(records[i]) <= now then
    orphans[#orphans + 1], gone[#gone + 1] = name, field
  end
end
call_each('HDEL', STATUS, orphans)
call_each('ZREM', DUE, gone)

if redis.call('EXISTS', HASH, STATUS) == 0 then
  redis.call('UNLINK', DUE, LEASES)
  if not meta.paused then redis.call('UNLINK', META) end
end
return {cursor, #orphans}
