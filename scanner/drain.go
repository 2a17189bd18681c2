package scanner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/internal/work"
)

const longestWaitForOthers = 500 * time.Millisecond

var watchPause = backoff.Policy{First: 5 * time.Millisecond, Max: 250 * time.Millisecond}

// Drain returns once a complete pass over every hash has found nothing open, with what that pass
// counted. A hash with a lasting error is left out, and its error is returned. waitQuiet blocks
// until the replica holds nothing.
func (s *Scanner) Drain(ctx context.Context, waitQuiet func(context.Context)) ([]work.Drained, error) {
	for {
		s.waitRested(ctx, waitQuiet)
		s.awaitOthers(ctx)
		claims := s.waitRested(ctx, waitQuiet)
		if err := s.persist(ctx, "", func() error { return s.discover(ctx, 0) }); err != nil {
			return nil, err
		}
		var passes []census
		drained := true
		for _, f := range s.allFeeds() {
			pass := f.takeCensus(ctx)
			passes, drained = append(passes, pass), drained && len(pass.open) == 0
		}
		if drained = s.waitRested(ctx, waitQuiet) == claims && drained; ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if drained {
			return summarize(passes)
		}
		for _, pass := range passes {
			pass.watch(ctx, pass.open)
		}
	}
}

// awaitOthers gives other replicas a moment to finish. A pass that finds them at work has to be repeated.
func (s *Scanner) awaitOthers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, longestWaitForOthers)
	defer cancel()
	_, hashes, _ := s.pick(func(f *feed) bool { return f.pulse.Length > store.BatchSize })
	for _, hash := range hashes {
		for ok := true; ok; ok = backoff.Sleep(ctx, watchPause.First) {
			if pulses, err := store.Pulses(ctx, []*store.Hash{hash}, []store.Pulse{{}}); err != nil || !pulses[0].Busy {
				break
			}
		}
		if ctx.Err() != nil {
			return
		}
	}
}

func summarize(passes []census) (drained []work.Drained, err error) {
	for _, pass := range passes {
		switch gone := len(pass.tally) == 0 && (pass.err == nil || store.IsWrongType(pass.err)); {
		case pass.matched && gone:
		case pass.err != nil:
			err = errors.Join(err, pass.err)
		default:
			drained = append(drained, work.Drained{Hash: pass.hash.Name, Tally: pass.tally})
		}
	}
	return drained, err
}

// Count is Drain's closing pass alone, for a scanner that is closed. It writes nothing, and gives
// up at the first open entry or error.
func (s *Scanner) Count(ctx context.Context) (drained []work.Drained, isDrained bool) {
	for _, f := range s.allFeeds() {
		tally := work.Tally{}
		for v, err := range s.Rules.Each(ctx, f.hash) {
			if err != nil || v.Open() {
				return nil, false
			}
			tally[v.State]++
		}
		drained = append(drained, work.Drained{Hash: f.hash.Name, Tally: tally})
	}
	return drained, true
}

// persist tries until it succeeds, meets a lasting error or ctx ends.
func (s *Scanner) persist(ctx context.Context, hash string, try func() error) error {
	for failures := 1; ; failures++ {
		err := try()
		if err == nil || store.IsLasting(err) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		s.Observer.CallFailed(hash, err)
		backoff.Sleep(ctx, backoff.Redis.Delay(failures))
	}
}

// waitRested waits until the replica holds nothing and has nothing to claim, and returns how many
// entries it has claimed so far.
func (s *Scanner) waitRested(ctx context.Context, waitQuiet func(context.Context)) int {
	for before := -1; ctx.Err() == nil; {
		waitQuiet(ctx)
		s.mu.Lock()
		rested := !s.handing && !slices.ContainsFunc(s.feeds, func(f *feed) bool { return f.hasWork })
		claims := s.claims
		s.mu.Unlock()
		switch {
		case rested && claims == before:
			return claims
		case rested:
			before = claims // Its last batch may have come in after waitQuiet returned.
		default:
			select {
			case <-s.rested:
			case <-ctx.Done():
			}
		}
	}
	return 0
}
