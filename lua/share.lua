-- Shares what a sweep has found with every replica. Repeating it is harmless.
--
-- Takes: the cursor at which a backlog starts, or '', then fields that come due now.
--#include context

local cursor, fields = take(), take_list(#ARGV - taken)
if FREES_MEMORY then pass_maxmemory() end
if cursor ~= '' then
  if not meta.cursor then redis.call('HSET', META, 'cursor', cursor) end
else
  for _, field in ipairs(fields) do redis.call('ZADD', DUE, 'NX', int(now), field) end
end
wake(fields[1])
return 1
