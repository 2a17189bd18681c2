-- Claims the next entries in the queue under one new lease, and marks inline ones with the time from TIME.
--
-- The queue is a hint about values, since producers write behind our back. A field that is gone leaves it here. The
-- caller judges the others by the bytes in the reply, and gives back those that are no longer pending.
--
-- Keys: a receipt, the rates, the breakers.
-- Options: store.ClaimRequest.
-- Returns: store.ClaimReply, and the entries as they were before the claim.
--#include context
--#include records
--#include move
--#include read
--#include values
--#include reply
--#include receipt
--#include limits
--#include pick
--#include marks

local paused, fence, scanned, rescan = unpack(redis.call('HMGET', task.meta, 'paused', 'fence', 'scanned', 'rescan'))

-- Tells the caller when its next claim can get something: not at all if the queue is empty, and else at next_at.
local function answer(claim, fields, values, records, next_us)
  claim.paused, claim.queued = paused ~= false, redis.call('ZCOUNT', task.ready, '-inf', '+inf')
  local _, allowed_us, breaker = allows('')
  claim.breaker_error = breaker and breaker.error or nil
  if claim.queued > 0 then
    next_us = math.max(next_us or 0, allowed_us, options.lanes and (first_turn() or now_us + RECHECK_US) or 0)
    claim.next_at = next_us > now_us and math.min(math.ceil(next_us / 1000), settings.valid_until or math.huge) or nil
  end
  return reply_with(claim, fields, values, records)
end

-- A call that has run before shows its entries as they are now, less the marks that it wrote.
local function answer_again(claim)
  local fields, values, is_unmarked = cjson.decode(redis.call('HGET', task.meta, 'lease:' .. options.lease) or '[]'), {}, {}
  for _, i in ipairs(claim.unmarked or {}) do is_unmarked[i] = true end
  for i, field in ipairs(fields) do
    values[i] = read_values(HASH, {field}, settings.largest)[1]
    if claim.opening and not is_unmarked[i] then
      local before = before_marks(values[i], claim.opening, claim.old_ends and claim.old_ends[tostring(i)])
      claim.unmarked = claim.unmarked or not before and {} or nil
      if before then values[i] = before else table.insert(claim.unmarked, i) end
    end
  end
  -- A reply that the link no longer carries must not hold up the caller once its entries are free for a takeover.
  if spent > BUDGET and tonumber(redis.call('ZSCORE', task.leases, options.lease) or 0) <= now then fields, values = {}, {} end
  claim.repeated = true
  return answer(claim, fields, values)
end

local function pick_fields()
  -- An order means nothing until the whole hash has been read.
  local is_unread = options.lanes and options.lanes ~= 'fair' and tonumber(scanned or 0) < tonumber(rescan or 0)
  -- A call whose receipt is gone must not put other entries under its lease, or its first ones would never be taken over.
  local has_run = redis.call('ZSCORE', task.leases, options.lease)
  if paused or is_unread or has_run or options.want == 0 then return {fields = {}, shares = {}, next_us = now_us + RECHECK_US} end
  local claims, _, breaker = 1, nil, nil
  if not options.goes_on then claims, _, breaker = allows('') end
  if claims < 1 then return {fields = {}, shares = {}} end
  local size = not breaker and options.batch and options.batch.size or 1
  local pick = (options.lanes and pick_from_lanes or pick_from_ready)(math.min(claims, options.want), size, breaker)
  pick.breaker = breaker
  return pick
end

-- For how long these fields, in the order of the queue, have waited: the number of each that differs from the one before, and
-- its ms. Neighbours mostly have the same score, which is dear to read. Under lanes their records say it.
local function read_waits(fields)
  local scores = cached(function(i) return tonumber(redis.call('ZSCORE', task.ready, fields[i]) or now) end)
  local waits = {{first = 1, ms = now - scores[1] % PRIORITY}}
  local function add_changes(first, last)
    if scores[first] == scores[last] then return end
    if last - first == 1 then return table.insert(waits, {first = last, ms = now - scores[last] % PRIORITY}) end
    add_changes(first, math.floor((first + last) / 2))
    add_changes(math.floor((first + last) / 2), last)
  end
  add_changes(1, #fields)
  return waits
end

local claimed_since, lease_member = '{"state":"claimed","since":' .. int(now), ',"lease":"' .. options.lease .. '"'
local BATCHED, AHEAD = ',"batched":true', ',"ahead":true'
local claimed_as = cached(function(flags)
  local batched = string.find(flags, BATCHED, 1, true)
  return cached(function(record)
    local from = headers[record]
    local place, rest = from.place and ',"place":"' .. from.place .. '"' or '', record and string.sub(record, from.rest) or '}'
    return {state = 'claimed', place = from.place, batched = batched, record = claimed_since .. place .. lease_member .. flags .. rest}
  end)
end)

local claim = read_receipt()
if claim then return answer_again(claim) end
claim = {claimed_at = now}

local pick, q = pick_fields(), open_queue(task)
local values = options.largest and read_values(HASH, pick.fields, math.min(options.largest, settings.largest)) or reread_values(pick.fields)
local records, names = read_records(task, pick.fields, #values)
local held, held_values, held_records, writes, bytes, tried = {}, {}, {}, {}, 0, #values
local mark
if options.marks and #values > 0 then mark, claim.opening = marker(options.marks) end

local function is_queued(i)
  local record = records[i]
  if not record then return not pick.members end
  local header = headers[record]
  return header.state == 'pending' and (not pick.members or header.place and header.place .. ':' .. pick.fields[i] == pick.members[i])
end

local function grant(i)
  local n, field, value = #held + 1, pick.fields[i], values[i]
  local is_batched, is_ahead = options.batch and (n > 1 or options.goes_on), (options.batch and 1 or n) > options.idle
  local to = claimed_as[is_batched and (is_ahead and BATCHED .. AHEAD or BATCHED) or is_ahead and AHEAD or ''][records[i]]
  held[n], held_values[n], held_records[n] = field, value, records[i]
  move(q, field, names[i], records[i], to, to.record)
  if not mark then return end
  local marked, old_end = mark(value)
  if marked then
    add_pair(writes, field, marked)
  else
    claim.unmarked = claim.unmarked or {}
    table.insert(claim.unmarked, n)
  end
  if old_end then
    claim.old_ends = claim.old_ends or {}
    claim.old_ends[tostring(n)] = old_end
  end
end

-- Returns whether the claim may go on to the next field.
local function try(i)
  local field, value = pick.fields[i], values[i]
  if not is_queued(i) then -- Somebody has changed our keys.
    if headers[records[i]].state ~= 'pending' then q.not_ready[#q.not_ready + 1] = field end
    q.not_in_lanes[#q.not_in_lanes + 1] = pick.members and pick.members[i]
    return true
  elseif not value then
    move(q, field, names[i], records[i], {}, false)
    return true
  elseif options.batch then
    bytes = bytes + (type(value) == 'string' and #value or value)
    claim.is_full = bytes > options.batch.bytes and (#held > 0 or options.goes_on ~= nil)
    if claim.is_full then return false end
  end
  grant(i)
  return true
end

local claims = 0
for _, share in ipairs(pick.shares) do
  local before = #held
  for i = share.first, math.min(share.last, tried) do
    if not try(i) then tried = i - 1 end
    if tried < i then break end
  end
  share.claims, share.trial = options.batch and math.min(#held - before, 1) or #held - before, held[before + 1]
  claims = claims + share.claims
  if share.claims > 0 and share.breaker then
    claim.trials = claim.trials or {}
    table.insert(claim.trials, share.scope)
  end
end

if settings.frees_memory or #held == 0 then pass_maxmemory() end
if #held > 0 then
  claim.fence, claim.is_trial, claim.waits = int(math.max(tonumber(fence or 0) + 1, now_us)), pick.breaker and true or nil, not options.lanes and read_waits(held) or nil
  -- The lease comes first: if a write is denied midway, no entry has marks that we do not know of.
  redis.call('HSET', task.meta, 'fence', claim.fence, 'lease:' .. options.lease, cjson.encode(held))
  redis.call('ZADD', task.leases, int(now + settings.lease_ms), options.lease)
  if pick.counted then redis.call('HSET', task.meta, 'counted_until', int(math.min(pick.counted, now))) end
end
if claims > 0 and not options.goes_on then
  for _, share in ipairs({{scope = '', claims = claims, breaker = pick.breaker, trial = held[1]}, unpack(options.lanes and pick.shares or {})}) do
    if share.claims > 0 then spend_rate(share.scope, share.claims) end
    if share.claims > 0 and share.breaker then
      share.breaker.trial = share.trial
      write_breaker(share.scope, share.breaker)
    end
  end
end
q.wrote_values = #writes > 0
if #values > 0 then commit(q) end
if #writes > 0 then write_values(writes) end
if pick.pass_after then ask_for_pass(pick.pass_after) end
if pick.turns then set_turns(pick, tried) end
write_receipt(claim) -- also for nothing, or a late copy of this call could claim entries for nobody
return answer(claim, held, held_values, held_records, pick.next_us)
