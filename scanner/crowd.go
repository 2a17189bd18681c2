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
	costOfScanStep  = nodes.ScanStep * 700 * time.Nanosecond

	lapRest   = 24
	crowdRest = 99 // a hundredth of Redis's time
)

// add starts a feed for each hash that has none.
func (s *Scanner) add(hashes []string, matched bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range hashes {
		if s.byName[name] == nil {
			f := &feed{Scanner: s, hash: s.Open(name), matched: matched, queued: map[string]*rules.Verdict{}}
			f.hasWork, f.hurry, f.tidyCursor, f.pulse = true, true, "0", store.Pulse{Length: -1}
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
		if err := s.discover(s.ctx, crowdRest*costOfScanStep); err != nil {
			s.Observer.CallFailed("", err)
		}
	}
}

// follow adds a hash that a message has named. Redis has matched its channel, so it is one for us.
func (s *Scanner) follow(hash string) {
	if !store.IsOurs(hash) {
		s.add([]string{hash}, true)
	}
}

// lap is how long one claim call on every hash should take while they are idle. Once that is
// longer than the usual rest, idle hashes doze between their calls. The caller holds the lock.
func (s *Scanner) lap() time.Duration {
	return time.Duration(len(s.feeds)) * costOfClaimCall * lapRest
}
