-- Gives one replica at a time a turn, such as that to sweep. The turn's key follows the usual ones.
--
-- Takes: the caller, and for how many ms it wants the turn, or 0 to give it up.
-- Returns: 1 if the turn was free or the caller's, else 0.
--#include context

local TURN = KEYS[#KEYS]
local caller, hold = take(), take_number()
if (redis.call('GET', TURN) or caller) ~= caller then return 0 end
if hold == 0 then
  redis.call('DEL', TURN)
else
  pass_maxmemory()
  redis.call('SET', TURN, caller, 'PX', int(hold))
end
return 1
