-- Gives the caller the backlog's next page. If the caller has read that page itself, which costs
-- Redis half as much, this only moves the shared cursor past it. A page whose reply is lost is left
-- to the next sweep.
--
-- Takes: the cursors at which the caller's page starts and ends, or '' twice; the page's size; the
--   longest value seen of late.
-- Returns: the cursor as it was found ('' if there is no backlog) and as it was left, then the
--   fields and values, unless the caller's own page stands.
--#include context
--#include read

local from, cursor, size = take(), take(), take_number()
longest = math.max(take_number(), 1)
if not meta.cursor or meta.paused then return {'', '0', {}, {}} end

local fields, values = {}, {}
if meta.cursor ~= from then
  fields, values, cursor = read_page(HASH, meta.cursor, size)
  if longest > LARGEST then
    for i = 1, #values do values[i] = outgoing(values[i]) end
  end
end

if FREES_MEMORY then pass_maxmemory() end
if cursor == '0' then
  redis.call('HDEL', META, 'cursor')
else
  redis.call('HSET', META, 'cursor', cursor)
end
return {meta.cursor, cursor, fields, values}
