-- Limits that hold across replicas. Takes: the µs between two claims, and the most entries that
-- may be held at once; each is 0 for no limit.
--
-- ACTIVE has each held field, scored by its lease's deadline, so a dead replica's share comes back.
-- RATE is the time up to which the allowance is spent. It expires when it no longer matters.
-- While QUIET exists, one place is kept for an entry that must run alone, whose own call has no such key.
local RATE, QUIET = KEYS[8], KEYS[9]
local INTERVAL, MOST_ACTIVE = take_number(), take_number()

-- How much unused time may be made up for: enough for a late call, and a twentieth of a second's worth.
local SLACK = 50000

local spent_until, free_places = 0, math.huge
if INTERVAL > 0 then
  spent_until = math.min(math.max(tonumber(redis.call('GET', RATE) or 0), now_us - INTERVAL - SLACK), now_us)
end
if MOST_ACTIVE > 0 then
  local kept = QUIET and redis.call('EXISTS', QUIET) or 0
  free_places = math.max(MOST_ACTIVE - kept - redis.call('ZCOUNT', ACTIVE, '(' .. int(now), '+inf'), 0)
end

local function allowance()
  return INTERVAL > 0 and math.min(free_places, math.floor((now_us - spent_until) / INTERVAL)) or free_places
end

local function use_allowance(fields, deadline)
  if INTERVAL > 0 then
    spent_until = math.ceil(spent_until + #fields * INTERVAL)
    redis.call('SET', RATE, int(spent_until), 'PX', int((INTERVAL + SLACK) / 1000 + 1))
  end
  if MOST_ACTIVE > 0 then
    free_places = free_places - #fields
    call_each('ZREM', ACTIVE, redis.call('ZRANGEBYSCORE', ACTIVE, '-inf', now, 'LIMIT', 0, 2 * #fields))
    score_each(ACTIVE, fields, deadline)
  end
end

-- Returns the µs until the rate allows another claim, and 1 if all places are taken.
local function held_back()
  return math.max(math.ceil(spent_until + INTERVAL - now_us), 0), free_places > 0 and 0 or 1
end
