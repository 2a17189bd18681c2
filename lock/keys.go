package lock

import "github.com/hashclaim/hashclaim/internal/slot"

// bid is one try at holding a lock, from asking for it to giving it up. Its token is never reused.
type bid struct {
	name  string
	token string
	keys  []string // in the order of lua/include/lock_context.lua
}

// How many of a bid's keys the shorter scripts take. Passing one into Lua has a cost, used or not.
const renewKeys, releaseKeys = 2, 3

func newBid(prefix, name, token string) bid {
	key := lockKeys(prefix) + name
	suffix := slot.Suffix(key)
	return bid{name, token, []string{
		key,
		prefix + "lock_receipt:" + token + ":" + suffix,
		prefix + "lock_queue:" + suffix,
		prefix + "lock_alive:" + suffix,
		prefix + "lock_fence:" + suffix,
	}}
}

// lockKeys starts the key of every lock, and no other key.
func lockKeys(prefix string) string { return prefix + "lock:" }

// channels starts the name of every locker's channel.
func channels(prefix string) string { return prefix + "lock_wake:" }
