package scanner

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	// longestRest bounds the time between claim calls, whatever the poll, so that a lease taken
	// since the last call is noticed within a second of its end.
	longestRest = 900 * time.Millisecond

	// mostHints bounds the woken fields that wait for a look. A sweep finds the rest.
	mostHints = 4096
)

// schedule is the part of a feed that several goroutines touch, under the scanner's lock.
type schedule struct {
	readyAt   time.Time // when the next claim call is worth making
	notBefore time.Time // the back-off after an error, which no wake-up cuts short
	pollAt    time.Time // when to read the hash again
	hints     []string  // fields to look at
	// needsQuiet says that the next call is for an entry that must run alone.
	needsQuiet bool
	broken     error // the lasting error that the last call got

	endSweep context.CancelFunc // set while a background sweep runs
	inCensus bool               // Drain's own pass is running
	hurry    bool               // somebody is waiting for the next sweep

	tidying    bool
	tidyCursor string
}

func (s *schedule) readyIn(now time.Time) time.Duration {
	return max(s.readyAt.Sub(now), s.notBefore.Sub(now))
}

func (s *schedule) readyBy(at time.Time) {
	if at.Before(s.readyAt) {
		s.readyAt = at
	}
}

// jitter shortens d by up to a fifth, so that replicas do not poll in step.
func jitter(d time.Duration) time.Duration {
	return d - rand.N(d/5+1)
}
