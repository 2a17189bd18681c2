-- A script on a named lock takes as many of these keys as it needs, and the caller's token as its
-- first argument. RECEIPT is the token's own, and exists for a while after the token has been given up.
local LOCK, RECEIPT, QUEUE, ALIVE, FENCE = unpack(KEYS)
local TOKEN = ARGV[1]
