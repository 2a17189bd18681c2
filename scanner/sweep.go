package scanner

import (
	"cmp"
	"context"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// A sweep rests in proportion to what its last page cost Redis, going by the round trip. That
// counts up to mostOverEstimate times these estimates: beyond, it says more about the network.
const (
	costOfCall   = 20 * time.Microsecond
	costOfEntry  = time.Microsecond
	costOfRecord = time.Microsecond
	costOfTidy   = 400 * time.Microsecond
	costOfByte   = 2 * time.Nanosecond

	mostOverEstimate = 3

	idleRest    = 32 // 3% of Redis's time
	hurriedRest = 3  // a quarter
	// creditOfFind lets a sweep that finds work go faster.
	creditOfFind = time.Millisecond

	// mostSweeps is how many hashes a replica sweeps at once. They share the one pace.
	mostSweeps = 16

	// sweepsToSeek is the sweep that is under way when a field is added, and a whole one.
	sweepsToSeek = 2

	// turnSlack is how long a sweeper that dies keeps the others from sweeping.
	turnSlack = 2 * time.Second
)

// A page with this many pending entries, which are at least one in backlogRatio, starts a backlog.
const backlogFinds, backlogRatio = 16, 8

// pacer is called after each step of a sweep, with what it cost Redis and how much work it found.
// It returns whether to go on.
type pacer func(cost time.Duration, found int) bool

// sweep reads the whole hash and shares the pending entries with every replica: a few through the
// due set, and many by starting a backlog, which ends the sweep. If it gets through, and our keys
// hold more than its entries account for, it removes what deleted fields have left.
func (f *feed) sweep(ctx context.Context, visit func(*rules.Verdict), pace pacer) error {
	stored, accounted := 0, 0
	for page, err := range f.Rules.Survey(ctx, f.hash) {
		if err != nil {
			return err
		}
		stored = cmp.Or(page.Stored, stored)
		var chores chores
		var pending []string
		for i := range page.Verdicts {
			v := &page.Verdicts[i]
			visit(v)
			accounted += v.Entry.Stored()
			switch {
			case v.Takeover && v.Entry.Record.Ended == 0 && v.Entry.Deadline != 0:
				// The next claim call moves an expired lease's entries to the head of the due set.
			case f.isHeldHere(v):
			case v.State == model.Pending:
				pending = append(pending, v.Entry.Field)
			default:
				f.addChore(&chores, *v, page.Now, false)
			}
		}
		if err := f.doChores(ctx, chores); err != nil {
			return err
		}
		backlog := len(pending) >= backlogFinds && len(pending)*backlogRatio >= len(page.Verdicts)
		if err := f.share(ctx, page.Cursor, pending, backlog); err != nil {
			return err
		}
		if backlog || !pace(costOf(page), len(pending)) {
			return nil
		}
	}
	for cursor := "0"; stored > accounted; {
		var removed int
		var err error
		if cursor, removed, err = f.hash.Tidy(ctx, cursor); err != nil || cursor == "0" || !pace(costOfTidy, removed) {
			return err
		}
	}
	return nil
}

func (f *feed) share(ctx context.Context, cursor uint64, pending []string, backlog bool) error {
	if len(pending) == 0 {
		return nil
	}
	defer f.Expect(f.hash.Name, 0)
	if backlog {
		return f.hash.StartBacklog(ctx, cursor, pending[0])
	}
	return f.hash.MakeDue(ctx, pending)
}

// startSweep starts a paced sweep, unless this replica is sweeping already. The caller holds the lock.
func (f *feed) startSweep() {
	if f.endSweep != nil || f.inCensus || f.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(f.ctx)
	hurried := f.hurry
	f.endSweep, f.hurry = cancel, false
	f.background.Go(func() {
		defer cancel()
		if err := f.sweepInTurn(ctx, hurried); err != nil && ctx.Err() == nil {
			f.Observer.CallFailed(f.hash.Name, err)
		}
		f.reschedule(f.hash.Name, func(f *feed) {
			f.endSweep, f.pollAt = nil, time.Now().Add(jitter(f.Poll))
			if f.seekingSweeps = max(f.seekingSweeps-1, 0); f.seekingSweeps == 0 {
				f.sought = 0
			}
			if f.isInHurry() {
				f.pollNow()
			}
			if f.Exclusive { // The next call ends an exclusive pass.
				f.readyAt = time.Time{}
			}
		})
	})
}

func (f *feed) sweepInTurn(ctx context.Context, hurried bool) error {
	select {
	case f.sweeps <- struct{}{}:
		defer func() { <-f.sweeps }()
	case <-ctx.Done():
		return nil
	}
	if ours, err := f.holdTurn(ctx, turnSlack); !ours {
		return err
	}
	defer func() { _, _ = f.holdTurn(ctx, 0) }() // It expires anyway.

	renewAt := time.Now().Add(turnSlack / 2)
	return f.sweep(ctx, func(*rules.Verdict) {}, func(cost time.Duration, found int) bool {
		f.mu.Lock()
		f.sought -= max(found-1, 0) // The first comes back in our own wake-up, and counts then.
		rest := restAfter(cost, found, hurried || f.isInHurry()) * time.Duration(len(f.sweeps))
		f.mu.Unlock()
		if restEnds := time.Now().Add(rest); restEnds.After(renewAt) {
			if ours, _ := f.holdTurn(ctx, rest+turnSlack); !ours {
				return false
			}
			renewAt = restEnds.Add(turnSlack / 2)
		}
		return backoff.Sleep(ctx, rest)
	})
}

func (s *schedule) isInHurry() bool { return s.hurry || s.sought > 0 }

// holdTurn outlives ctx by a little. A call that was left in flight could take the turn after we have given it up.
func (f *feed) holdTurn(ctx context.Context, hold time.Duration) (ours bool, err error) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(turnSlack/4, cancel) })()
	return f.hash.TakeTurn(lingering, store.ToSweep, hold)
}

func costOf(page rules.Page) time.Duration {
	estimate := costOfCall + time.Duration(len(page.Verdicts))*costOfEntry +
		time.Duration(page.Records)*costOfRecord + time.Duration(page.Bytes)*costOfByte
	return min(max(page.Took, estimate), mostOverEstimate*estimate)
}

func restAfter(cost time.Duration, found int, hurried bool) time.Duration {
	if hurried {
		cost *= hurriedRest
	} else {
		cost *= idleRest
	}
	return max(cost-time.Duration(found)*creditOfFind, 0)
}
