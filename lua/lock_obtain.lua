-- Takes a lock if it is free and nobody has waited longer. Repeating it gives the same fence.
--
-- Takes: the holder's name, the lock's life in ms, the start of the channels' names, how many ms a
--   place in the queue lasts (0 to take none), and the ticket from an earlier call (0 for none),
--   which gets a stalled waiter its place back.
-- Returns: the fence, or {ticket, waiters ahead, the lock's PTTL}, all 0 if it took no place.
--#include lock_context
local HOLDER, LIFE = ARGV[2], ARGV[3]
-- How many ms Redis's clock can be set back without a fence being lower than the last.
local MEMORY = '5000'

-- Lua's own conversion rounds to 14 digits.
local function int(n) return string.format('%d', n) end

local clock = redis.pcall('TIME')
if not clock[1] then return redis.error_reply('NOPERM locks need the TIME command; allow it with +time') end
local now_us = clock[1] * 1000000 + clock[2]

-- Returns the fence, or nothing if call is redis.pcall and the first write is refused.
local function take(call)
  local fence, digits = now_us, int(now_us)
  local last = call('SET', FENCE, digits, 'PX', MEMORY, 'GET')
  if type(last) == 'table' then return end
  if last and tonumber(last) >= fence then
    fence = last + 1
    digits = int(fence)
    -- The key lasts until the clock is well past the fence, and can take over from it.
    redis.call('SET', FENCE, digits, 'PX', int(math.ceil((fence - now_us) / 1000) + MEMORY))
  end
  redis.call('SET', LOCK, 'hashclaim ' .. digits .. ' ' .. TOKEN .. ' ' .. HOLDER, 'NX', 'PX', LIFE)
  return fence
end

-- Most calls end here. Each command costs microseconds, so this path has only four.
local fence = redis.call('EXISTS', LOCK, RECEIPT, QUEUE) == 0 and take(redis.pcall)
if fence then return fence end

--#include lock_holder
--#include lock_queue
local CHANNELS, PLACE_LIFE, ticket = ARGV[4], tonumber(ARGV[5]), tonumber(ARGV[6])
local REFUSED = {0, 0, 0}
local now = math.floor(now_us / 1000)

-- ALIVE has the time at which each waiter counts as dead.
local function leave_queue(token)
  redis.call('ZREM', QUEUE, token)
  redis.call('ZREM', ALIVE, token)
end

-- The caller gave up while this call was on its way.
if redis.call('EXISTS', RECEIPT) == 1 then return REFUSED end
if ours then
  redis.call('PEXPIRE', LOCK, LIFE)
  return tonumber(string.match(value, '%d+'))
end
if value and PLACE_LIFE == 0 then return REFUSED end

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
  if first then leave_queue(TOKEN) end
  return take(redis.call)
end
if PLACE_LIFE == 0 then return REFUSED end

if ticket == 0 then
  local last = redis.call('ZRANGE', QUEUE, -1, -1, 'WITHSCORES')[2]
  ticket = math.max(tonumber(last or 0) + 1, now_us)
end
redis.call('ZADD', QUEUE, 'NX', int(ticket), TOKEN)
redis.call('ZADD', ALIVE, int(now + PLACE_LIFE), TOKEN)
redis.call('PEXPIRE', QUEUE, PLACE_LIFE)
redis.call('PEXPIRE', ALIVE, PLACE_LIFE)
return {ticket, redis.call('ZRANK', QUEUE, TOKEN), redis.call('PTTL', LOCK)}
