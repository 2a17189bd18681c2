-- Drops our keys for a hash, unless a lease is live. A pause stays.
--
-- Returns: the number of live leases; if it is not 0, nothing was changed.
--#include context

local live = redis.call('ZCOUNT', LEASES, '(' .. int(now), '+inf')
if live > 0 then return live end

redis.call('UNLINK', STATUS, DUE, LEASES, META, TURN)
if meta.paused then redis.call('HSET', META, 'paused', meta.paused) end
return 0
