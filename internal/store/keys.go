package store

import (
	"errors"
	"strings"

	"github.com/hashclaim/hashclaim/internal/slot"
)

// CheckPrefix refuses a prefix that would move our keys to another Cluster slot.
func CheckPrefix(prefix string) error {
	if strings.ContainsAny(prefix, "{}") {
		return errors.New("must have no braces, which would put our keys in another Cluster slot than the hash")
	}
	return nil
}

// keysFor lists the keys that every script takes, in the order of lua/include/context.lua.
func keysFor(prefix, hash, caller string) []string {
	suffix := slot.Suffix(hash)
	key := func(kind string) string { return prefix + "locked_" + kind + ":" + suffix }
	return []string{hash, key("status"), key("due"), key("leases"), key("meta"), key("receipt:" + caller), key("turn")}
}

const receiptKey = 5 // its place in keysFor
