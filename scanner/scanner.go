// Package scanner decides where and when a replica looks for work, and claims what it finds.
//
// It serves package claim. Its functions take the module's internal types, so no other module can
// use it, and it is not part of the API.
package scanner

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/internal/work"
)

// Scanner finds work in several hashes, which take turns. One goroutine calls Wait and Claim.
type Scanner struct {
	work.Search
	rdb     redis.UniversalClient
	current *feed // the one that Wait found

	ctx        context.Context // of sweeps, tidying and the subscription
	stop       context.CancelFunc
	background sync.WaitGroup

	nudged chan struct{} // wakes Wait
	rested chan struct{} // wakes Drain when a feed may have run out of work
	sweeps chan struct{} // has a token for each running sweep

	mu      sync.Mutex // also guards each feed's schedule
	feeds   []*feed
	byName  map[string]*feed
	turn    int  // the place of the feed that is asked first
	handing bool // entries may be on their way to the replica
	claims  int
}

// New starts listening for wake-ups and looking for hashes. Close ends that.
func New(ctx context.Context, rdb redis.UniversalClient, search work.Search) *Scanner {
	s := &Scanner{
		Search: search, rdb: rdb, byName: map[string]*feed{},
		nudged: make(chan struct{}, 1), rested: make(chan struct{}, 1), sweeps: make(chan struct{}, mostSweeps),
	}
	s.ctx, s.stop = context.WithCancel(ctx)
	s.add(search.Hashes, false)
	s.add(search.Matched, true)
	if len(search.Match) > 0 {
		s.background.Go(s.keepDiscovering)
	}
	s.background.Go(s.keepTakingPulses)
	s.background.Go(s.keepComparing)
	s.background.Go(s.listen)
	return s
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// wake has a field looked at, or the whole hash if the field is empty.
func (s *Scanner) wake(hash, field string) {
	s.reschedule(hash, func(f *feed) {
		switch {
		case field == "":
			f.pollAt, f.hurry = time.Time{}, true
		case len(f.hints) < mostHints:
			f.hints, f.sought = append(f.hints, field), f.sought-1
		}
		f.readyAt, f.hasWork = time.Time{}, true
	})
}

// Expect says that something in the hash comes due after this delay.
func (s *Scanner) Expect(hash string, delay time.Duration) {
	s.reschedule(hash, func(f *feed) {
		f.readyBy(time.Now().Add(delay))
		f.hasWork = f.hasWork || delay <= 0
	})
}

// Freed says that the replica has let go of entries, so that there is room under a limit on active ones.
func (s *Scanner) Freed(hash string) {
	s.reschedule(hash, func(f *feed) { f.heldUntil, f.freed = time.Time{}, true })
}

func (s *Scanner) reschedule(hash string, change func(*feed)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.byName[hash]; f != nil {
		change(f)
		signal(s.nudged)
	}
}

// next is the feed whose turn it is, or nil and how long until one is ready. A feed with an entry
// that must run alone keeps the turn until that is settled.
func (s *Scanner) next() (*feed, time.Duration) {
	now := time.Now()
	if f := s.current; f != nil && f.needsQuiet && f.readyIn(now) <= 0 {
		return f, 0
	}
	soonest := longestRest
	for range s.feeds {
		f := s.feeds[s.turn%len(s.feeds)]
		s.turn = s.turn%len(s.feeds) + 1
		wait := f.readyIn(now)
		if wait <= 0 {
			return f, 0
		}
		soonest = min(soonest, wait)
	}
	// Looking through a crowd has its own cost, so their calls are made a few at a time.
	return nil, max(soonest, s.lap()/500)
}

// Wait blocks until a hash is worth a call, or ctx ends. Claim or Skip follows.
func (s *Scanner) Wait(ctx context.Context) work.Turn {
	for ctx.Err() == nil {
		s.mu.Lock()
		f, wait := s.next()
		s.handing = false
		signal(s.rested)
		if f != nil {
			defer s.mu.Unlock()
			s.current, s.handing = f, f.hasWork
			return work.Turn{Hash: f.hash, NeedsQuiet: f.needsQuiet}
		}
		s.mu.Unlock()
		timer := time.NewTimer(wait)
		select {
		case <-timer.C:
		case <-s.nudged:
		case <-ctx.Done():
		}
		timer.Stop()
	}
	return work.Turn{}
}

// Claim makes the call that Wait found, for up to room entries. quiet says that the replica holds nothing.
func (s *Scanner) Claim(ctx context.Context, room int, quiet bool) work.Batch {
	f := s.current
	batch := f.claim(ctx, min(room, store.BatchSize), quiet)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claims, s.handing = s.claims+len(batch.Claims), true
	batch.PassOver = !f.hasWork && f.endSweep == nil && !f.inCensus || s.byName[f.hash.Name] != f
	return batch
}

// Skip leaves the hash that Wait found alone until its next poll. If that is for an error, it
// backs off as if a claim call had taken this long and failed so.
func (s *Scanner) Skip(err error, took time.Duration) {
	if err != nil {
		s.current.fail(s.current.unanswered, err, took)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current.hasWork, s.current.broken = false, nil
	s.current.notBefore = time.Now().Add(jitter(max(s.usualRest(), s.lap())))
}

// Close stops looking. It returns what calls that got no answer turn out to have claimed.
func (s *Scanner) Close(ctx context.Context) []work.Batch {
	s.stop()
	s.background.Wait()
	var batches []work.Batch
	for _, f := range s.allFeeds() {
		if f.unanswered != nil {
			f.unanswered.Want = 0
			batches = append(batches, f.claim(ctx, 0, true))
		}
	}
	return batches
}
