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
	beside := func(kind string) string { return slot.BesideLock(prefix, kind, name) }
	return bid{name, token, []string{slot.LockKey(prefix, name), beside("receipt:" + token), beside("queue"), beside("alive"), beside("fence")}}
}

// channels starts the name of every locker's channel.
func channels(prefix string) string { return prefix + "lock_wake:" }
