package lock

import (
	"hash/crc32"
	"strconv"
)

// Shards spreads any number of ids over a fixed number of locks.
type Shards struct {
	// Name starts the locks' names.
	Name string
	// Count is how many there are, 16 unless it is positive. All users must agree on it.
	Count int
}

// For names the lock for an id: Name, ":shard:", then the id's CRC-32 (IEEE) modulo Count, in
// decimal. This will not change, so other languages can do the same.
func (s Shards) For(id string) string {
	count := uint64(16)
	if s.Count > 0 {
		count = uint64(s.Count)
	}
	return s.Name + ":shard:" + strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(id)))%count, 10)
}
