-- Claims up to WANT entries under one new lease. It looks at, in this order: the caller's offers,
-- what has come due, the fields it is asked to look at, the caller's fresh entries, and the hash
-- itself, whole when it is small and else a page from the shared cursor.
--
-- A plain entry with no record is claimed on the spot. Any other is referred to the caller, who
-- works out its state and its marks, and offers it back. An offer holds if value and record are
-- still as seen. With sidecar marks any bytes are plain, and no value is written.
--
-- A fresh entry is one that the caller has read and found plain, which spares the decoding. It is
-- claimed if it has no record and, with inline marks, is still as seen. Sidecar values are not read.
--
-- Takes: a receipt's arguments, the limits', the settings below, then offers, seven arguments each:
--   field, record, value, the marked value before and after its time, the time's unit in ms, new record
-- Returns: a summary (see answer); a code for each fresh entry that there was room for, o claimed
--   or r refused; the other claimed entries as field, value (the value before the claim or, in a
--   repeated call, now); and the referred ones as field, value, record, lease deadline.
--#include context
--#include records
--#include read
--#include write
--#include receipt
--#include plain
--#include expire
--#include limits

local LEASE, LEASE_MS, MAX_SIZE, ON_CHANGE, WANT = take(), take_number(), take_number(), take(), take_number()
local DUE_LIMIT, TAKEOVERS_ONLY = take_number(), take_flag()
local POLL, PAGE, SHORTEST_PAGE, END_BACKLOG = take_flag(), take_flag(), take_number(), take_flag()
longest = math.max(take_number(), 1) -- as the caller has seen of late
local PLAIN_RECORD, OPENING = take(), take()
local LONGEST_PLAIN, RESULT_NAME, WATCHED = take_number(), take(), take_list()
local LOOK, FRESH = take_list(), take_list()
local UNCLOSED = take_list() -- each fresh value without its closing brace

WANT = math.min(WANT, allowance())

local is_plain = SIDECAR and function(value) return #value <= MAX_SIZE end or plain_test(LONGEST_PLAIN, RESULT_NAME, WATCHED)

local SMALL_HASH = 128
local HIDDEN_MS = 500 -- how long a due field is left to the caller that it was referred to

local length = redis.call('HLEN', HASH)
local claimed, referred = {}, {}

-- What this call did. It is also the receipt, so it holds names but no values.
local call = {time = now, fence = '0', read = '', scanned = 0, found = 0, due = 0, fresh = '', claimed = {}, referred = {}}

local function refer(field, value, record)
  local n = #referred
  referred[n + 1], referred[n + 2], referred[n + 3], referred[n + 4] = field, outgoing(value), record or '', deadline_of(record)
  call.referred[#call.referred + 1] = field
end

local function answer(repeated)
  local next_due = math.min(earliest(DUE) or math.huge, earliest(LEASES) or math.huge)
  local untidy = POLL and redis.call('EXISTS', length == 0 and META or STATUS, STATUS) > 0
  local rate_wait, full = held_back()
  return {
    now, length, repeated and 1 or 0, call.time, call.fence, meta.paused and 1 or 0, meta.cursor and 1 or 0, untidy and 1 or 0,
    next_due == math.huge and -1 or next_due, call.read, call.scanned, call.found, call.due, rate_wait, full,
    call.fresh, claimed, referred,
  }
end

if receipt then
  call = cjson.decode(receipt)
  for i, field in ipairs(call.claimed) do
    claimed[2 * i - 1], claimed[2 * i] = field, outgoing(redis.call('HGET', HASH, field))
  end
  local fields = call.referred
  local records = read_records(fields)
  call.referred = {}
  for i, value in ipairs(read_values(fields)) do refer(fields[i], value, records[i]) end
  return answer(true)
end
if meta.paused then return answer() end

local seen, held, marked, records, count = {}, {}, {}, {}, 0

local function claim(field, value, marked_value, record)
  local n, told = 2 * count, #claimed
  count = count + 1
  held[count], call.claimed[told / 2 + 1] = field, field
  claimed[told + 1], claimed[told + 2] = field, value
  if marked_value then marked[n + 1], marked[n + 2] = field, marked_value end
  records[n + 1], records[n + 2] = SALT .. field, record
end

local function take_offers()
  if taken == #ARGV then return end
  local fields = {}
  for i = 1, (#ARGV - taken) / 7 do fields[i] = ARGV[taken + 7 * i - 6] end
  local stored, stamps = read_records(fields), {['1'] = int(now), ['1000'] = clock[1]}
  for i, value in ipairs(reread_values(fields)) do
    local field, record, expected, head, tail, unit, new_record = unpack(ARGV, taken + 7 * i - 6, taken + 7 * i)
    if count < WANT and value == expected and (stored[i] or '') == record and deadline_of(stored[i]) <= now then
      claim(field, '', not SIDECAR and head .. stamps[unit] .. tail, dated(new_record))
    else
      refer(field, value, stored[i])
    end
    seen[field] = true
  end
end

local plain_record, plain_ending = dated(PLAIN_RECORD), OPENING .. clock[1] .. '}'

local function consider(fields, values)
  local stored = read_records(fields)
  for i = 1, #values do
    local field, value = fields[i], values[i]
    if not seen[field] then
      seen[field] = true
      if count < WANT and type(value) == 'string' and not stored[i] and is_plain(value) then
        claim(field, value, not SIDECAR and string.sub(value, 1, -2) .. plain_ending, plain_record)
      else
        refer(field, value, stored[i])
      end
    end
  end
end

-- This is claim again, spelt out, since most of a large backlog passes through it.
local function take_fresh()
  local names = record_names(FRESH)
  local stored, values = redis.call('HMGET', STATUS, unpack(names)), SIDECAR and FRESH or reread_values(FRESH)
  local codes, find, byte = {}, string.find, string.byte
  for i = 1, #values do
    if count == WANT then break end
    local field, value, unclosed = FRESH[i], values[i], UNCLOSED[i]
    if stored[i] or seen[field]
      or unclosed and not (value and #value == #unclosed + 1 and byte(value, -1) == 125 and find(value, unclosed, 1, true) == 1) then
      codes[i] = 'r'
    else
      local n = 2 * count
      count = count + 1
      codes[i], seen[field], held[count], records[n + 1], records[n + 2] = 'o', true, field, names[i], plain_record
      if unclosed then marked[n + 1], marked[n + 2] = field, unclosed .. plain_ending end
    end
  end
  call.fresh = table.concat(codes)
end

local function take_due()
  local fields = redis.call('ZRANGEBYSCORE', DUE, '-inf', TAKEOVERS_ONLY and 0 or now, 'LIMIT', 0, DUE_LIMIT)
  local values = read_values(fields)
  consider(fields, values)
  return {unpack(fields, 1, #values)}
end

-- A few fields can still be many bytes, and HGETALL cannot stop halfway.
local function is_small()
  if length > SMALL_HASH then return false end
  local size = spent
  for _, field in ipairs(redis.call('HKEYS', HASH)) do size = size + redis.call('HSTRLEN', HASH, field) end
  return size <= BUDGET
end

local function read_hash(room)
  local fields, values, before = {}, {}, count
  if meta.cursor and not END_BACKLOG then
    fields, values, meta.cursor = read_page(HASH, meta.cursor, math.max(room, SHORTEST_PAGE, 1))
    call.read = 'page'
  elseif POLL and is_small() then
    add_pairs(redis.call('HGETALL', HASH), fields, values)
    call.read = 'all'
  elseif POLL then
    call.read = 'large'
  end
  consider(fields, values)
  call.scanned, call.found = #fields, count - before
end

if FREES_MEMORY then pass_maxmemory() end
if (earliest(LEASES) or math.huge) <= now then expire_leases() end

take_offers()
local first_due = earliest(DUE)
local hidden = first_due and first_due <= now and DUE_LIMIT > 0 and take_due() or {}
call.due = #call.referred
consider(LOOK, read_values(LOOK))
if #FRESH > 0 and count < WANT then take_fresh() end
local room, old_cursor = WANT - count - #call.referred, meta.cursor
if spent < BUDGET and (POLL or PAGE and room > 0) then read_hash(room) end
if meta.cursor == '0' and call.read == 'page' or END_BACKLOG then meta.cursor = false end

if count == 0 and #hidden == 0 and meta.cursor == old_cursor then return answer() end

-- Our own keys come first: if a write is denied midway, no entry has marks that we do not know of.
if count > 0 then call.fence = int(math.max(tonumber(meta.fence or 0) + 1, now_us)) end
if #hidden > 0 then score_each(DUE, hidden, int(now + HIDDEN_MS)) end
if meta.cursor then
  redis.call('HSET', META, 'cursor', meta.cursor)
elseif old_cursor then
  redis.call('HDEL', META, 'cursor')
end
if count > 0 then
  redis.call('HSET', META, 'format', FORMAT, 'marks', MARKS, 'members', MEMBERS, 'lease_ms', int(LEASE_MS),
    'max_size', int(MAX_SIZE), 'on_change', ON_CHANGE, 'fence', call.fence, 'lease:' .. LEASE, cjson.encode(held))
  local deadline = int(now + LEASE_MS)
  redis.call('ZADD', LEASES, deadline, LEASE)
  use_allowance(held, deadline)
  call_each('HSET', STATUS, records)
  if first_due then call_each('ZREM', DUE, held) end
  write_values(marked)
end
write_receipt(cjson.encode(call))
return answer()
