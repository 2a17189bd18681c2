package claim

import (
	"context"
	"time"

	"github.com/hashclaim/hashclaim/internal/causes"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// RetryOptions picks entries for [Client.Retry]. Its zero value picks all failed ones.
type RetryOptions struct {
	// Fields are retried whether they are failed, waiting or done, and no others are.
	Fields []string
	// Error picks, among the failed or the named entries, those whose last error has this text.
	// In it, * stands for a word and ** for any text.
	Error string
	// Done adds the done entries, and those that wait for their next round.
	Done bool
	// Progress is told now and then how much of the hash has been read, unless Fields are given.
	Progress func(read, total int)
}

const (
	// mostMadeDue is how many retried entries go in the due set. The replicas' sweeps find the rest.
	mostMadeDue = 1000
	// wakeGap is the pause between two calls for such a sweep.
	wakeGap = time.Second
)

// Retry makes entries pending, with fresh attempts, and wakes the replicas. A done entry loses its
// result, except in rounds. It works in small steps, and leaves alone an entry that has a live lease.
func (c *Client) Retry(ctx context.Context, hash string, options RetryOptions) (Report, error) {
	a, err := c.newAmender(ctx, hash)
	if err != nil {
		return Report{}, err
	}
	hasError := causes.Matcher(options.Error)
	wanted := func(v *rules.Verdict) bool { return options.Done && v.Finished() || hasError(v.History.Error) }

	planned, woken := 0, mostMadeDue
	a.achieved = func(v *rules.Verdict) bool { return v.State == model.Pending }
	a.plan = func(v *rules.Verdict, _ int64) (store.Change, Reason) {
		switch {
		case v.State == model.Pending:
			return store.Change{}, LeftPending
		case !wanted(v):
			return store.Change{}, LeftOtherError
		}
		change := a.rules.Retry(hash, v)
		planned++
		change.Due = planned <= mostMadeDue
		return change, ""
	}
	var wokenAt time.Time
	wake := func(after time.Duration) {
		if planned > woken && time.Since(wokenAt) >= after {
			a.WakeAll(ctx)
			woken, wokenAt = planned, time.Now()
		}
	}
	defer wake(0)

	if len(options.Fields) > 0 {
		err = a.amendNamed(ctx, options.Fields)
		return a.Report, err
	}
	progress := a.progress(options.Progress)
	err = a.amendPicked(ctx, func(v *rules.Verdict) bool {
		return (v.State == model.Failed || options.Done && v.Finished()) && wanted(v)
	}, func(read int) {
		progress(read)
		wake(wakeGap)
	})
	return a.Report, err
}

// SkipOptions picks entries for [Client.Skip].
type SkipOptions struct {
	Fields []string
}

// Skip finishes pending, waiting and failed entries with the result "skipped", and runs no
// handler. It leaves alone an entry that is done or has a live lease.
//
// On a hash from which nothing has been claimed, it stores the marks as a first claim would: the
// client's if any are set, or else those of a live replica, or else the default ones.
func (c *Client) Skip(ctx context.Context, hash string, options SkipOptions) (Report, error) {
	a, err := c.newAmender(ctx, hash)
	if err != nil {
		return Report{}, err
	}
	a.adopts, a.achieved = a.stored.Marks == "", (*rules.Verdict).Finished
	a.plan = func(v *rules.Verdict, now int64) (store.Change, Reason) {
		if v.Finished() {
			return store.Change{}, LeftDone
		}
		return a.rules.Skip(hash, v, now), ""
	}
	err = a.amendNamed(ctx, options.Fields)
	return a.Report, err
}
