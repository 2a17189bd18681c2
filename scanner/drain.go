package scanner

import (
	"context"
	"errors"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/internal/work"
	"github.com/hashclaim/hashclaim/model"
)

// Between two passes a drain watches some of the open entries, a few at a time.
const mostWatched, watchedAtOnce = 1024, 32

var watchPause = backoff.Policy{First: 5 * time.Millisecond, Max: 250 * time.Millisecond}

// census is what one pass found in one hash.
type census struct {
	tally work.Tally
	open  []string
	err   error // lasting
}

// Drain returns once a complete pass over every hash has found nothing open, with what that pass
// counted. A hash with a lasting error is passed over: its tally is nil, and its error is
// returned. waitQuiet blocks until the replica holds nothing.
func (s *Scanner) Drain(ctx context.Context, waitQuiet func(context.Context)) ([]work.Tally, error) {
	for {
		claims := s.waitRested(ctx, waitQuiet)
		passes := make([]census, len(s.feeds))
		drained := true
		for i, f := range s.feeds {
			passes[i] = f.takeCensus(ctx)
			drained = drained && len(passes[i].open) == 0
		}
		if drained = s.waitRested(ctx, waitQuiet) == claims && drained; ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if drained {
			return summarize(passes)
		}
		for i, f := range s.feeds {
			f.watch(ctx, passes[i].open)
		}
	}
}

func summarize(passes []census) ([]work.Tally, error) {
	tallies, errs := make([]work.Tally, len(passes)), make([]error, len(passes))
	for i, pass := range passes {
		tallies[i], errs[i] = pass.tally, pass.err
	}
	return tallies, errors.Join(errs...)
}

// waitRested waits until the replica holds nothing and has nothing to claim, and returns how many
// entries it has claimed so far.
func (s *Scanner) waitRested(ctx context.Context, waitQuiet func(context.Context)) int {
	for before := -1; ctx.Err() == nil; {
		waitQuiet(ctx)
		s.mu.Lock()
		at, _ := s.next()
		rested, claims := s.waiting && at < 0, s.claims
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

// takeCensus is an unpaced sweep that waits out errors. One that a backlog cut short has open entries.
func (f *feed) takeCensus(ctx context.Context) census {
	f.setInCensus(true)
	defer f.setInCensus(false)

	for failures := 1; ; failures++ {
		if err := f.brokenBy(); err != nil {
			return census{err: err}
		}
		c := census{tally: work.Tally{}}
		err := f.sweep(ctx, func(page rules.Page, _ int) bool {
			for i := range page.Verdicts {
				v := &page.Verdicts[i]
				if c.tally[v.State]++; v.Open() && len(c.open) < mostWatched {
					c.open = append(c.open, v.Entry.Field)
				}
			}
			return true
		})
		if err == nil {
			return c
		}
		if store.IsLasting(err) || ctx.Err() != nil {
			return census{err: err}
		}
		f.Observer.CallFailed(f.hash.Name, err)
		backoff.Sleep(ctx, backoff.Redis.Delay(failures))
	}
}

func (f *feed) setInCensus(in bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.inCensus = in; in && f.endSweep != nil {
		f.endSweep()
	}
}

func (f *feed) brokenBy() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.broken
}

// watch returns when none of the fields is open any more, which is far cheaper to ask than
// another pass. It leaves errors for that pass to deal with.
func (f *feed) watch(ctx context.Context, fields []string) {
	for looks := 0; len(fields) > 0 && f.brokenBy() == nil; {
		view, err := f.hash.Look(ctx, fields[:min(len(fields), watchedAtOnce)])
		if err != nil {
			return
		}
		var open []string
		for i := range view.Entries {
			v := f.Rules.Judge(f.hash.Name, &view.Entries[i], view.Now)
			if v.Open() {
				open = append(open, v.Entry.Field)
			}
			if v.State == model.Pending {
				f.wake(f.hash.Name, v.Entry.Field)
			}
		}
		fields = fields[len(view.Entries)-len(open):]
		if copy(fields, open); len(open) == len(view.Entries) {
			looks++
			backoff.Sleep(ctx, watchPause.Delay(looks))
		}
	}
}
