-- Writes a producer's values, as HSET would, and wakes the replicas.
--
-- Takes: a receipt's arguments, the size limit or 0 for the stored one, the limit if none is
--   stored, '1' to make the fields due, then writes, three arguments each: field, guard, value.
--   A guard is '' for none, 'm' if the field must be missing, or '=' and the value that it must hold.
-- Returns: a code for each write (o done, c the value has changed), how many fields were added, the
--   stored marks and members, and the size limit. If a value is past that, there are no codes.
--#include context
--#include receipt

local OWN_LIMIT, DEFAULT_LIMIT, MAKE_DUE = take_number(), take_number(), take_flag()
local limit = OWN_LIMIT > 0 and OWN_LIMIT or tonumber(redis.call('HGET', META, 'max_size') or DEFAULT_LIMIT)

-- The due set stays small while no replica takes from it. A sweep finds what it leaves out.
local MOST_DUE = 4096

local function answer(codes, added) return {codes, added, meta.marks or '', meta.members, limit} end
if receipt then return answer(unpack(cjson.decode(receipt))) end

local function holds(field, guard)
  if guard == '' then return true end
  if guard == 'm' then return redis.call('HEXISTS', HASH, field) == 0 end
  return redis.call('HSTRLEN', HASH, field) == #guard - 1 and redis.call('HGET', HASH, field) == string.sub(guard, 2)
end

local codes, writes = {}, {}
for at = taken + 1, #ARGV, 3 do
  local field, value = ARGV[at], ARGV[at + 2]
  if #value > limit then return answer('', 0) end
  if holds(field, ARGV[at + 1]) then
    local n = #writes
    codes[#codes + 1], writes[n + 1], writes[n + 2] = 'o', field, value
  else
    codes[#codes + 1] = 'c'
  end
end
codes = table.concat(codes)
if #writes == 0 then return answer(codes, 0) end

local added = redis.call('HSET', HASH, unpack(writes))
write_receipt(cjson.encode({codes, added}))

-- A hash that no replica has claimed from gets no lasting key of ours.
local due = {}
if MAKE_DUE and meta.marks and redis.call('ZCOUNT', DUE, '-inf', int(now)) < MOST_DUE then
  for i = 1, #writes, 2 do due[i], due[i + 1] = int(now), writes[i] end
  call_each('ZADD', DUE, due)
end
wake((#due > 0 or #writes == 2) and writes[1] or '')
return answer(codes, added)
