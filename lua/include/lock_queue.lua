-- QUEUE orders the waiters' tokens by arrival.
local function first_waiter() return redis.call('ZRANGE', QUEUE, '0', '0')[1] end

-- A token starts with its locker's id, which ends that locker's channel. Pub/sub may be denied;
-- the waiter then finds out by polling.
local function wake(channels, token)
  redis.pcall('PUBLISH', channels .. string.match(token, '^[^.]*'), token)
end
