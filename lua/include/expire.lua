-- The lowest score in a sorted set, or nil.
local function earliest(key)
  local score = redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]
  return score and tonumber(score)
end

-- Puts the entries of leases that have run out at the head of the due set. Their records keep the
-- lease's name, so that a late holder can still finish, and gain its deadline as "ended".
local function expire_leases()
  local expired = redis.call('ZRANGEBYSCORE', LEASES, '-inf', now, 'WITHSCORES', 'LIMIT', 0, 64)
  local moved = 0
  for i = 1, #expired, 2 do
    local lease, ended = expired[i], ',"ended":' .. int(tonumber(expired[i + 1]))
    local fields = cjson.decode(redis.call('HGET', META, 'lease:' .. lease) or '[]')
    local records, due = {}, {}
    for j, record in ipairs(read_records(fields)) do
      if lease_of(record) == lease then
        local head, rest = string.match(record, '^({"since":%d+,"lease":"[^"]+")(.*)$')
        local n = #records
        records[n + 1], records[n + 2] = SALT .. fields[j], head .. ended .. string.gsub(rest, '^,"ended":%d+', '')
        due[n + 1], due[n + 2] = 0, fields[j]
      end
    end
    call_each('HSET', STATUS, records)
    call_each('ZADD', DUE, due)
    close_lease(lease)
    moved = moved + #fields
    if moved >= 256 then return end
  end
end
