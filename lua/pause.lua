-- Pauses or resumes a hash. Either works when Redis has reached maxmemory.
--
-- Takes: '1' to pause.
-- Returns: 1 if that changed anything.
--#include context

local pause = take_flag()
if pause == (meta.paused ~= false) then return 0 end
if pause then
  pass_maxmemory()
  redis.call('HSET', META, 'paused', int(now))
else
  redis.call('HDEL', META, 'paused')
  wake('')
end
return 1
