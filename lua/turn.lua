-- Lets one replica at a time sweep a hash, so that idle replicas together cost what one does.
--
-- Takes: the caller, and for how many ms it wants the turn, or 0 to give it up.
-- Returns: 1 if the turn was free or the caller's, else 0.
--#include context

local caller, hold = take(), take_number()
if (redis.call('GET', TURN) or caller) ~= caller then return 0 end
if hold == 0 then
  redis.call('DEL', TURN)
else
  pass_maxmemory()
  redis.call('SET', TURN, caller, 'PX', int(hold))
end
return 1
