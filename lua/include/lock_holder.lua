-- Our values are "hashclaim FENCE TOKEN HOLDER". A token is random, so no other value has it.
local value = redis.call('GET', LOCK)
local ours = value and string.find(value, ' ' .. TOKEN .. ' ', 1, true)
