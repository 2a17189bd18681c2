-- Every script on a named lock takes the same keys, and the caller's token as its first argument.
-- RECEIPT is the token's own, and exists for a while after the token has been given up.
local LOCK, RECEIPT, FENCE, QUEUE, ALIVE = unpack(KEYS)
local TOKEN = ARGV[1]

-- Our values are "hashclaim FENCE TOKEN HOLDER". Any other value is another program's lock.
local value = redis.call('GET', LOCK)
local held_fence, owner = string.match(value or '', '^hashclaim (%d+) (%S+) ')
local ours = owner == TOKEN
