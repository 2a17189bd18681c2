-- Takes a lock if it is free and nobody has waited longer. Repeating it gives the same fence.
--
-- Takes: the holder's name, the lock's life in ms, how many ms the fence is remembered, the start
--   of the channels' names, how many ms a place in the queue lasts (0 to take none), and the
--   ticket from an earlier call (0 for none), which gets a stalled waiter its place back.
-- Returns: {1, fence}, or {0, ticket, waiters ahead, the lock's PTTL}, all 0 if it took no place.
--#include lock_context
--#include lock_queue
local HOLDER, LIFE, MEMORY, CHANNELS = ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5]
local PLACE_LIFE, ticket = tonumber(ARGV[6]), tonumber(ARGV[7])

-- Lua's own conversion rounds to 14 digits.
local function int(n) return string.format('%d', n) end

-- The caller gave up while this call was on its way.
if redis.call('EXISTS', RECEIPT) == 1 then return {0, 0, 0, 0} end
if ours then
  redis.call('PEXPIRE', LOCK, LIFE)
  return {1, tonumber(held_fence)}
end
if value and PLACE_LIFE == 0 then return {0, 0, 0, 0} end

local clock = redis.pcall('TIME')
if not clock[1] then return redis.error_reply('NOPERM locks need the TIME command; allow it with +time') end
local now_us = tonumber(clock[1]) * 1000000 + tonumber(clock[2])
local now = math.floor(now_us / 1000)

-- A script that starts with a delete may pass maxmemory. The lock may be for the job that frees some.
redis.call('ZREM', QUEUE, '')

local first = first_waiter()
if first and first ~= TOKEN then
  local was_first = first
  for _, dead in ipairs(redis.call('ZRANGEBYSCORE', ALIVE, '-inf', int(now), 'LIMIT', 0, 1000)) do
    if dead ~= TOKEN then leave_queue(dead) end
  end
  first = first_waiter()
  if not value and first and first ~= was_first and first ~= TOKEN then wake(CHANNELS, first) end
end

if not value and (not first or first == TOKEN) then
  local fence = math.max((tonumber(redis.call('GET', FENCE) or 0)) + 1, now_us)
  redis.call('SET', LOCK, 'hashclaim ' .. int(fence) .. ' ' .. TOKEN .. ' ' .. HOLDER, 'NX', 'PX', LIFE)
  -- The key lasts until the clock is well past the fence, and can take over from it.
  redis.call('SET', FENCE, int(fence), 'PX', int(math.ceil((fence - now_us) / 1000) + MEMORY))
  if first then leave_queue(TOKEN) end
  return {1, fence}
end
if PLACE_LIFE == 0 then return {0, 0, 0, 0} end

if ticket == 0 then
  local last = redis.call('ZRANGE', QUEUE, -1, -1, 'WITHSCORES')[2]
  ticket = math.max(tonumber(last or 0) + 1, now_us)
end
redis.call('ZADD', QUEUE, 'NX', int(ticket), TOKEN)
redis.call('ZADD', ALIVE, int(now + PLACE_LIFE), TOKEN)
redis.call('PEXPIRE', QUEUE, PLACE_LIFE)
redis.call('PEXPIRE', ALIVE, PLACE_LIFE)
return {0, ticket, redis.call('ZRANK', QUEUE, TOKEN), redis.call('PTTL', LOCK)}
