package scanner

import (
	"context"
	"slices"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/nodes"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
)

// What it costs Redis to keep an eye on many hashes. Each kind of look is paced like a sweep.
const (
	costOfClaimCall = 80 * time.Microsecond
	costOfPulse     = 3 * time.Microsecond
	costOfScanStep  = nodes.ScanStep * 500 * time.Nanosecond

	pulsesAtOnce = 500
)

// add starts a feed for each hash that has none.
func (s *Scanner) add(hashes []string, matched bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range hashes {
		if s.byName[name] == nil {
			f := &feed{Scanner: s, hash: s.Open(name), matched: matched, queued: map[string]*rules.Verdict{}}
			f.hasWork, f.hurry, f.tidyCursor = true, true, "0"
			s.feeds, s.byName[name] = append(s.feeds, f), f
			signal(s.nudged)
		}
	}
}

// remove ends the feed of a matched hash that is gone. The caller holds the lock.
func (s *Scanner) remove(f *feed) {
	s.feeds = slices.DeleteFunc(s.feeds, func(other *feed) bool { return other == f })
	delete(s.byName, f.hash.Name)
	s.Observer.Forget(f.hash.Name)
}

func (s *Scanner) allFeeds() []*feed {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.feeds)
}

// discover adds the matching hashes, and rests this long after each page.
func (s *Scanner) discover(ctx context.Context, rest time.Duration) error {
	return store.Discover(ctx, s.rdb, s.Match, func(hashes []string) {
		s.add(hashes, true)
		backoff.Sleep(ctx, rest)
	})
}

func (s *Scanner) keepDiscovering() {
	for backoff.Sleep(s.ctx, jitter(s.Poll)) {
		if err := s.discover(s.ctx, idleRest*costOfScanStep); err != nil {
			s.Observer.CallFailed("", err)
		}
	}
}

// hear takes a published wake-up. Redis has matched its channel, so an unknown hash is one for us.
func (s *Scanner) hear(hash, field string) {
	if !store.IsOurs(hash) {
		s.add([]string{hash}, true)
	}
	s.wake(hash, field)
}

// lap is how long one claim call on every hash should take while they are idle. Once that is
// longer than the usual rest, idle hashes doze between their calls. The caller holds the lock.
func (s *Scanner) lap() time.Duration {
	return time.Duration(len(s.feeds)) * costOfClaimCall * idleRest
}

// doze puts off the calls on a hash that has nothing to do. The caller holds the lock.
func (f *feed) doze(now time.Time, reply *store.ClaimReply) {
	if lap := f.lap(); lap > f.usualRest() && len(f.feeds) > 1 {
		f.dozing, f.pulse = true, store.Pulse{Length: reply.Length, NextDue: reply.NextDue}
		f.readyAt = now.Add(jitter(max(lap, f.Poll)))
		f.readyWhenDue(now, reply)
	}
}

// keepTakingPulses wakes a dozing hash that has another length or next due time, or has a
// lease. An overwritten field shows no such sign, and waits for its hash's next call.
func (s *Scanner) keepTakingPulses() {
	for rest := time.Duration(0); backoff.Sleep(s.ctx, max(rest, jitter(s.usualRest()))); {
		s.mu.Lock()
		dozing := slices.DeleteFunc(slices.Clone(s.feeds), func(f *feed) bool { return !f.dozing })
		s.mu.Unlock()
		for some := range slices.Chunk(dozing, pulsesAtOnce) {
			s.takePulses(some)
		}
		rest = time.Duration(len(dozing)) * costOfPulse * idleRest
	}
}

func (s *Scanner) takePulses(feeds []*feed) {
	hashes := make([]*store.Hash, len(feeds))
	for i, f := range feeds {
		hashes[i] = f.hash
	}
	pulses, err := store.Pulses(s.ctx, hashes)
	if err != nil {
		s.Observer.CallFailed("", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, pulse := range pulses {
		if f := feeds[i]; f.dozing && pulse != f.pulse {
			f.readyAt, f.pollAt, f.hurry = time.Time{}, time.Time{}, f.hurry || pulse.Length != f.pulse.Length
			signal(s.nudged)
		}
	}
}
