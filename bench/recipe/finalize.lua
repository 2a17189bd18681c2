-- Takes a field and its result. Stores the result, and unlocks the entry.
local entry = cjson.decode(redis.call('HGET', KEYS[1], ARGV[1]))
entry.Locked, entry.ProcessedResult = false, ARGV[2]
return redis.call('HSET', KEYS[1], ARGV[1], cjson.encode(entry))
