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

	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/internal/work"
)

// Scanner finds work in several hashes, which take turns. One goroutine calls Wait and Claim.
type Scanner struct {
	work.Search
	feeds  []*feed
	byName map[string]*feed
	turn   int // the feed that is asked first

	ctx        context.Context // of sweeps, tidying and the subscription
	stop       context.CancelFunc
	background sync.WaitGroup

	nudged chan struct{} // wakes Wait
	rested chan struct{} // wakes Drain when Wait has nothing to do

	mu      sync.Mutex // also guards each feed's schedule
	waiting bool
	claims  int
}

// New starts listening for wake-ups. Close ends that.
func New(ctx context.Context, rdb redis.UniversalClient, search work.Search) *Scanner {
	s := &Scanner{Search: search, byName: map[string]*feed{}, nudged: make(chan struct{}, 1), rested: make(chan struct{}, 1)}
	s.ctx, s.stop = context.WithCancel(ctx)
	names := make([]string, len(search.Hashes))
	for i, hash := range search.Hashes {
		f := &feed{Scanner: s, hash: hash, queued: map[string]*rules.Verdict{}, schedule: schedule{hurry: true, tidyCursor: "0"}}
		s.feeds, s.byName[hash.Name], names[i] = append(s.feeds, f), f, hash.Name
	}
	// Not waited for: go-redis cannot end a subscription while it is dialling.
	go store.Listen(s.ctx, rdb, search.Prefix, names, s.wake)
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
			f.hints = append(f.hints, field)
		}
		f.readyAt = time.Time{}
	})
}

// Expect says that something in the hash comes due after this delay.
func (s *Scanner) Expect(hash string, delay time.Duration) {
	s.reschedule(hash, func(f *feed) { f.readyBy(time.Now().Add(delay)) })
}

func (s *Scanner) reschedule(hash string, change func(*feed)) {
	if f := s.byName[hash]; f != nil {
		s.mu.Lock()
		change(f)
		s.mu.Unlock()
		signal(s.nudged)
	}
}

// next is the place of the feed whose turn it is, or -1 and how long until one is ready.
// A feed with an entry that must run alone keeps the turn until that is settled.
func (s *Scanner) next() (int, time.Duration) {
	now := time.Now()
	found, soonest := -1, longestRest
	for i := range s.feeds {
		at := (s.turn + i) % len(s.feeds)
		wait := s.feeds[at].readyIn(now)
		switch {
		case wait > 0:
			soonest = min(soonest, wait)
		case s.feeds[at].needsQuiet:
			return at, 0
		case found < 0:
			found = at
		}
	}
	return found, soonest
}

// Wait blocks until a hash is worth a call or ctx ends. It reports whether that call is for an
// entry that must run alone, so that the replica should first let its other work end.
func (s *Scanner) Wait(ctx context.Context) (needsQuiet bool) {
	for ctx.Err() == nil {
		s.mu.Lock()
		at, wait := s.next()
		s.waiting = at < 0
		s.mu.Unlock()
		if at >= 0 {
			s.turn = at
			return s.feeds[at].needsQuiet
		}
		signal(s.rested)
		timer := time.NewTimer(wait)
		select {
		case <-timer.C:
		case <-s.nudged:
		case <-ctx.Done():
		}
		timer.Stop()
	}
	return false
}

// Claim makes the call that Wait found, for up to room entries. quiet says that the replica holds nothing.
func (s *Scanner) Claim(ctx context.Context, room int, quiet bool) work.Batch {
	batch := s.feeds[s.turn].claim(ctx, min(room, store.BatchSize), quiet)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turn = (s.turn + 1) % len(s.feeds)
	s.claims += len(batch.Claims)
	return batch
}

// Close stops looking. It returns what calls that got no answer turn out to have claimed.
func (s *Scanner) Close(ctx context.Context) []work.Batch {
	s.stop()
	s.background.Wait()
	var batches []work.Batch
	for _, f := range s.feeds {
		if f.unanswered != nil {
			f.unanswered.Want = 0
			batches = append(batches, f.claim(ctx, 0, true))
		}
	}
	return batches
}
