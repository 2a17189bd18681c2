package store

import (
	"errors"
	"strconv"
	"strings"
	"sync"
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
	key := func(kind string) string { return keyFor(prefix, kind, hash) }
	return []string{hash, key("status"), key("due"), key("leases"), key("meta"), key("receipt:" + caller)}
}

func keyFor(prefix, kind, hash string) string {
	return prefix + "locked_" + kind + ":" + slotSuffix(hash)
}

// Places in keysFor.
const dueKey, leasesKey, receiptKey = 2, 3, 5

// slotSuffix names the hash so that a key which ends with it lies in the hash's Cluster slot.
func slotSuffix(hash string) string {
	if hash != "" && !strings.Contains(hash, "}") {
		return "{" + hash + "}"
	}
	return "{" + tagOf(hash) + "}:" + hash
}

// tagOf is the key's own hash tag, or else the smallest number in its slot.
func tagOf(key string) string {
	_, rest, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
		return tag
	}
	return strconv.Itoa(int(smallestInSlot()[slotOf(key)]))
}

const slots = 16384

var smallestInSlot = sync.OnceValue(func() *[slots]int32 {
	var smallest [slots]int32
	var found [slots]bool
	for n, left := int32(0), slots; left > 0; n++ {
		if slot := slotOf(strconv.Itoa(int(n))); !found[slot] {
			smallest[slot], found[slot] = n, true
			left--
		}
	}
	return &smallest
})

// slotOf is the Cluster slot of a key without a tag: CRC-16/XMODEM, which go-redis keeps internal.
func slotOf(key string) uint16 {
	var crc uint16
	for i := range len(key) {
		crc ^= uint16(key[i]) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
	}
	return crc % slots
}
