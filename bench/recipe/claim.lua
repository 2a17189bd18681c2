-- Marks every entry of the hash that is neither done nor held, and returns their fields and values in turn.
local now = tonumber(redis.call('TIME')[1])
local pairs_read, claimed = redis.call('HGETALL', KEYS[1]), {}
for i = 1, #pairs_read, 2 do
  local field, entry = pairs_read[i], cjson.decode(pairs_read[i + 1])
  if not entry.ProcessedResult and not (entry.Locked and now - entry.LockedTime < 15) then
    entry.Locked, entry.LockedTime = true, now
    local value = cjson.encode(entry)
    redis.call('HSET', KEYS[1], field, value)
    claimed[#claimed + 1] = field
    claimed[#claimed + 1] = value
  end
end
return claimed
