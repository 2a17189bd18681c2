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

// Budget is how many bytes of entries one call may carry each way. It follows what the link has carried in time, since a
// call that is too large for its timeout fails again and again. One entry that is larger goes alone. It is safe for concurrent use.
type Budget struct{ out, in atomic.Int64 }

// ToSend is the budget of a request.
func (b *Budget) ToSend() int { return int(cmp.Or(b.out.Load(), firstBytes)) }

// ToReceive is that of a reply.
func (b *Budget) ToReceive() int { return int(cmp.Or(b.in.Load(), firstBytes)) }

// Note follows each call, with the bytes that it is known to have carried. Of two notes at once, one may be lost.
func (b *Budget) Note(sent, received int, took time.Duration) {
	b.out.Store(nextBudget(b.ToSend(), sent, took))
	b.in.Store(nextBudget(b.ToReceive(), received, took))
}

func nextBudget(budget, carried int, took time.Duration) int64 {
	next := budget / 2
	if took < longestCall { // A link may allow short bursts, so one call shows no more than four times its size.
		next = max(budget, int(float64(carried)*min(longestCall.Seconds()/max(took, 1).Seconds(), 4)))
	}
	return int64(min(max(next, leastBytes), MostBytes))
}
