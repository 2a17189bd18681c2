package store

import "github.com/hashclaim/hashclaim/internal/slot"

// keysFor lists the keys that every script takes, in the order of lua/include/context.lua.
func keysFor(prefix, hash, caller string) []string {
	key := func(kind string) string { return keyFor(prefix, kind, hash) }
	return []string{hash, key("status"), key("due"), key("leases"), key("meta"), key("receipt:" + caller), key("active")}
}

func keyFor(prefix, kind, hash string) string {
	return prefix + "locked_" + kind + ":" + slot.Suffix(hash)
}

// quietKey is the place of the claim script's last key.
const quietKey = 8

// Places in keysFor.
const statusKey, dueKey, leasesKey, receiptKey = 1, 2, 3, 5
