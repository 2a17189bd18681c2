package call

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestBudgetFollowsTheLink(t *testing.T) {
	var b Budget
	// use makes full calls over a link, and returns how long the last has taken.
	use := func(roundTrip time.Duration, bytesASecond int) (took time.Duration) {
		for range 10 {
			took = roundTrip + time.Duration(b.ToReceive())*time.Second/time.Duration(bytesASecond)
			b.Note(200, b.ToReceive(), took)
		}
		return took
	}
	for range 100 {
		b.Note(200, 200, time.Millisecond)
	}
	assert.Equal(t, firstBytes, b.ToReceive(), "small calls say nothing of the link")

	use(300*time.Millisecond, 100<<20)
	assert.Equal(t, MostBytes, b.ToReceive(), "a link that is only long")
	assert.InDelta(t, 0.8, use(10*time.Millisecond, 200<<10).Seconds(), 0.25, "one that has turned slow")
	use(time.Minute, 1)
	assert.Equal(t, leastBytes, b.ToReceive(), "an outage")
	use(0, 1<<30)
	assert.Equal(t, MostBytes, b.ToReceive())
	assert.Equal(t, leastBytes, b.ToSend(), "it may be slow in one direction only")
}
