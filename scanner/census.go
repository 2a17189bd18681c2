package scanner

import (
	"context"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/work"
	"github.com/hashclaim/hashclaim/model"
)

// Between two passes a drain watches some of the open entries, a few at a time.
const mostWatched, watchedAtOnce = 1024, 32

// mostRecounts bounds the passes over a hash that keeps growing by entries that are not open.
const mostRecounts = 3

// census is what one pass found in one hash.
type census struct {
	*feed
	tally work.Tally
	total int64
	open  []string
	err   error // lasting
}

// takeCensus is an unpaced sweep that waits out errors. One that a backlog cut short has open entries.
func (f *feed) takeCensus(ctx context.Context) census {
	f.setInCensus(true)
	defer f.setInCensus(false)

	var c census
	err := f.persist(ctx, f.hash.Name, func() (err error) {
		for range mostRecounts {
			if c, err = f.count(ctx); err != nil || len(c.open) > 0 {
				return err
			}
			// A cursor means nothing to another server, so a pass across a failover can miss entries.
			description, err := f.hash.Describe(ctx, false)
			if err != nil || description.Length <= c.total {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return census{feed: f, err: err}
	}
	return c
}

func (f *feed) count(ctx context.Context) (census, error) {
	c := census{feed: f, tally: work.Tally{}}
	if err := f.brokenBy(); err != nil {
		return c, err
	}
	err := f.sweep(ctx, func(v *rules.Verdict) {
		c.total++
		if c.tally[v.State]++; v.Open() && len(c.open) < mostWatched {
			c.open = append(c.open, v.Entry.Field)
		}
	}, func(time.Duration, int) bool { return true })
	return c, err
}

func (f *feed) setInCensus(in bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.inCensus = in; in && f.endSweep != nil {
		f.endSweep()
	}
	if !in && f.Exclusive { // The next call ends an exclusive pass.
		f.readyAt = time.Time{}
		signal(f.nudged)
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
			if v.State == model.Pending || v.Fails {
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
