-- A record is JSON that starts {"since":MS, and, while claimed, goes on "lease":"ID",

-- HSCAN yields runs of fields whose hash codes end in the same bits. Under their own names, the
-- records of a batch would all share one bucket of a small table, and every look-up would walk it.
local SALT = ':'
-- A long sidecar result stands beside its record, so that records stay small.
local RESULT = '='

local function record_names(fields)
  local names = {}
  for i = 1, #fields do names[i] = SALT .. fields[i] end
  return names
end

local function read_records(fields)
  if #fields == 0 then return {} end
  local names = record_names(fields)
  local records = redis.call('HMGET', STATUS, unpack(names, 1, math.min(CHUNK, #names)))
  for i = CHUNK + 1, #names do records[i] = redis.call('HGET', STATUS, names[i]) end
  return records
end

-- The caller writes a record whole, but for the time.
local since = '{"since":' .. int(now) .. ','
local function dated(body) return since .. string.sub(body, 2) end

-- The entries of a batch share one record, so each is matched once.
local leases_by_record = {[false] = false}
local function lease_of(record)
  local lease = leases_by_record[record]
  if lease == nil then
    lease = string.match(record, '^{"since":%d+,"lease":"([^"]+)"') or false
    leases_by_record[record] = lease
  end
  return lease
end

-- The deadline of the lease that a record names, or 0.
local deadlines = {[false] = 0}
local function deadline_of(record)
  local lease = lease_of(record)
  deadlines[lease] = deadlines[lease] or tonumber(redis.call('ZSCORE', LEASES, lease) or 0)
  return deadlines[lease]
end

local function close_lease(lease)
  redis.call('ZREM', LEASES, lease)
  redis.call('HDEL', META, 'lease:' .. lease)
end
