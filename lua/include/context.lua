-- What every script on a hash starts with.
--
-- Keys: the hash, the meta key that has its settings, nine keys for each task with the caller's first, four for each task
-- that has children here, and then the script's own. Arguments: the caller's settings as JSON (store.scriptSettings), the channel for
-- wake-ups, the budget of bytes to read, the call's options as JSON, and then a list. Users' bytes come only in the list, since they need not be text.
--
-- It fails with "HCFORMAT <number>" on a format that is too new, and with HCSETTINGS unless the stored settings
-- are the ones that the caller has seen. A caller with no settings.version accepts any.
local HASH, SETTINGS = KEYS[1], KEYS[2]
local settings, CHANNEL, BUDGET, options = cjson.decode(ARGV[1]), ARGV[2], tonumber(ARGV[3]), cjson.decode(ARGV[4])
local TASK_KEYS = 2 + 9 * settings.tasks
local LIST, OWN_KEYS = 4, TASK_KEYS + 4 * #(settings.parents or {}) -- how many arguments and keys come before the script's own

local function task_at(i, hash)
  return {
    hash = hash,
    meta = KEYS[i], status = KEYS[i + 1], ready = KEYS[i + 2], due = KEYS[i + 3], leases = KEYS[i + 4],
    failed = KEYS[i + 5], expiring = KEYS[i + 6], lanes = KEYS[i + 7], turns = KEYS[i + 8],
  }
end
local tasks = {}
for i = 1, settings.tasks do tasks[i] = task_at(9 * i - 6, HASH) end
for _, i in ipairs(settings.splitting or {}) do tasks[i].splits = true end
local task = tasks[1]

local clock = redis.call('TIME')
local now_us = tonumber(clock[1]) * 1000000 + tonumber(clock[2])
local now = math.floor(now_us / 1000)

local format, version = unpack(redis.call('HMGET', SETTINGS, 'format', 'version'))
if format and format ~= '3' and format ~= '2' and format ~= '1' then return redis.error_reply('HCFORMAT ' .. format) end
if settings.version and (settings.version ~= version or now >= (settings.valid_until or math.huge)) then
  return redis.error_reply('HCSETTINGS the settings of the hash have changed')
end

-- Lua's own conversion rounds to 14 digits, and %d overflows on a 32-bit server.
local function int(n) return string.format('%.0f', n) end

-- Over maxmemory, Redis refuses a script whose first write may grow memory, and lets one that
-- starts with a delete run to its end. Either way nothing is half-written.
local function pass_maxmemory() redis.call('HDEL', task.meta, '') end

-- Pub/sub may be denied; the others then find the work by polling. store/wake.go has the messages.
local function wake(message, hash) redis.pcall('PUBLISH', string.sub(CHANNEL, 1, #CHANNEL - #HASH) .. (hash or HASH), message) end

-- Whether the user may run a command, or nil if the server lacks it. Unlike a failed call, this
-- adds nothing to the server's error counts. Servers before 7.0 cannot be asked.
local function may_run(...)
  if not redis.acl_check_cmd then return nil end
  local known, allowed = pcall(redis.acl_check_cmd, ...)
  if known then return allowed and true or false end
end

local function has_field_ttls() return may_run('HPEXPIRETIME', HASH, 'FIELDS', '1', '') ~= nil end

-- unpack has a limit. CHUNK is under it, and even, so that pairs stay together.
local CHUNK = 1000

local function call_each(command, key, list)
  for i = 1, #list, CHUNK do redis.call(command, key, unpack(list, i, math.min(i + CHUNK - 1, #list))) end
end

-- The lowest score in a sorted set from a given one up, or nil.
local function lowest(key, from)
  local score = redis.call('ZRANGEBYSCORE', key, from or '-inf', '+inf', 'WITHSCORES', 'LIMIT', '0', '1')[2]
  return score and tonumber(score)
end

-- A table that works out each of its values once, when it is first asked for.
local function cached(make)
  return setmetatable({}, {__index = function(cache, key)
    local value = make(key)
    cache[key] = value
    return value
  end})
end

local function unlink_keys_of_tasks_and_own()
  redis.call('UNLINK', unpack(KEYS, 3, TASK_KEYS))
  redis.call('UNLINK', SETTINGS, unpack(KEYS, OWN_KEYS + 1))
end
