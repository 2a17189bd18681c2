-- Every script on a hash takes the same keys, and the same five arguments before its own:
--   marks, members  how the caller marks entries; marks is '' to accept whatever is stored
--   largest         values longer than this are reported by their length
--   channel         where to wake idle replicas
--   frees_memory    '1' if the caller's work frees memory, so that it may pass maxmemory
-- It fails with "HCFORMAT <version>" or "HCMARKS <marks> <members>" if the stored ones differ.
local HASH, STATUS, DUE, LEASES, META, RECEIPT, ACTIVE = unpack(KEYS)
local MARKS, MEMBERS, LARGEST, CHANNEL, FREES_MEMORY = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5] == '1'
local FORMAT, SIDECAR = '1', MARKS == 'sidecar'

-- unpack has a limit. CHUNK is under it, and even, so that pairs stay together.
local CHUNK = 1000

local taken = 5
local function take()
  taken = taken + 1
  return ARGV[taken]
end
local function take_number() return tonumber(take()) end
local function take_flag() return take() == '1' end
local function take_list(count)
  count = count or take_number()
  taken = taken + count
  if count <= CHUNK then return {unpack(ARGV, taken - count + 1, taken)} end
  local list = {}
  for i = 1, count do list[i] = ARGV[taken - count + i] end
  return list
end

-- Lua's own conversion rounds to 14 digits.
local function int(n) return string.format('%d', n) end

local clock = redis.call('TIME')
local now_us = tonumber(clock[1]) * 1000000 + tonumber(clock[2])
local now = math.floor(now_us / 1000)

local meta = redis.call('HMGET', META, 'format', 'marks', 'members', 'paused', 'cursor', 'fence')
meta = {format = meta[1], marks = meta[2], members = meta[3] or '', paused = meta[4], cursor = meta[5], fence = meta[6]}
if meta.format and meta.format ~= FORMAT then
  return redis.error_reply('HCFORMAT ' .. meta.format)
end
if meta.marks and MARKS ~= '' and (meta.marks ~= MARKS or meta.members ~= MEMBERS) then
  return redis.error_reply('HCMARKS ' .. meta.marks .. ' ' .. meta.members)
end

-- Over maxmemory, Redis refuses a script whose first write may grow memory, and lets one that
-- starts with a delete run to its end. Either way nothing is half-written.
local function pass_maxmemory() redis.call('HDEL', META, '') end

-- Pub/sub may be denied; the others then find the work by polling.
local function wake(field) redis.pcall('PUBLISH', CHANNEL, field) end

local function call_each(command, key, list)
  for i = 1, #list, CHUNK do redis.call(command, key, unpack(list, i, math.min(i + CHUNK - 1, #list))) end
end

local function score_each(key, members, score)
  local flat = {}
  for i = 1, #members do flat[2 * i - 1], flat[2 * i] = score, members[i] end
  call_each('ZADD', key, flat)
end
