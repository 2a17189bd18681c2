package call

import (
	"cmp"
	"sync/atomic"
	"time"
)

// MostBytes keeps a script to a few milliseconds of Redis's time.
const MostBytes = 1 << 20

const (
	firstBytes, leastBytes = 128 << 10, 16 << 10
	// longestCall is well within go-redis's default timeouts, and within the time between two renewals of a lease.
	longestCall = time.Second
)

// Budget is how many bytes of entries one call may carry. It follows what the link has carried in time, since a
// call that is too large for its timeout fails again and again. It is safe for concurrent use.
type Budget struct{ bytes atomic.Int64 }

// Bytes is the present budget. One entry that is larger goes alone.
func (b *Budget) Bytes() int { return int(cmp.Or(b.bytes.Load(), firstBytes)) }

// Note follows each call, with the bytes that it has sent and received. Of two notes at once, one may be lost.
func (b *Budget) Note(bytes int, took time.Duration) {
	next := b.Bytes() / 2
	if took < longestCall { // A link may allow short bursts, so one call shows no more than four times its size.
		next = max(b.Bytes(), int(float64(bytes)*min(longestCall.Seconds()/max(took, 1).Seconds(), 4)))
	}
	b.bytes.Store(int64(min(max(next, leastBytes), MostBytes)))
}
