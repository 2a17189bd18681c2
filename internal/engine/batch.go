package engine

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/state"
)

// failuresPerSuccess is how many calls may fail, after one that has worked, before the cause may be an outage again.
const failuresPerSuccess = 3

// batchRun is a batch in its worker. A call that fails as a whole does not say whose fault that is, so it
// is split in halves until the cause is alone. In an outage that would only multiply the calls. So an
// error that may pass is split only while other calls work, and a call for one entry finds out whether they do.
type batchRun struct {
	*pool
	task *task

	failed       [][]*job // the calls that have failed as a whole, and had several entries
	failuresLeft int      // see failuresPerSuccess
	isOutage     bool     // an entry that was tried alone has failed too
}

func (p *pool) runBatch(t *task, jobs []*job) {
	b := &batchRun{pool: p, task: t}
	if b.call(jobs) && len(jobs) > 1 && jobs[0].outcome.Kind != state.FailedForGood {
		p.breakers.noteCall(t, jobs)
	}
	for len(b.failed) > 0 {
		jobs, b.failed = b.failed[0], b.failed[1:]
		if b.failuresLeft > 0 || slices.ContainsFunc(jobs, hasOutcome(state.FailedForGood)) {
			half := (len(jobs) + 1) / 2
			b.callAgain(jobs[:half])
			b.callAgain(jobs[half:])
		} else if at := b.pickAlone(jobs); at >= 0 {
			b.isOutage = b.callAgain(jobs[at : at+1])
			b.failed = append(b.failed, slices.Delete(slices.Clone(jobs), at, at+1))
		}
	}
}

func hasOutcome(kind state.OutcomeKind) func(*job) bool {
	return func(j *job) bool { return j.outcome.Kind == kind }
}

// pickAlone is the entry of a failed call to try by itself, or -1 if they should all wait for their next attempt.
func (b *batchRun) pickAlone(jobs []*job) int {
	if at := slices.IndexFunc(jobs, func(j *job) bool { return j.claim.IsLastAttempt() }); at >= 0 {
		return at
	}
	if b.isOutage || !slices.ContainsFunc(jobs, func(j *job) bool { return j.claim.Errors() > 0 }) {
		return -1
	}
	return rand.N(len(jobs))
}

// callAgain calls the handler for some entries of a failed call. If it may not, they are given back with no attempt spent.
func (b *batchRun) callAgain(jobs []*job) (failed bool) {
	for _, j := range jobs {
		j.outcome = state.Outcome{Kind: state.Stopped, Err: j.outcome.Err}
	}
	if len(uncancelled(jobs)) == 0 || !b.waitForRate() {
		return true
	}
	jobs = uncancelled(jobs)
	return len(jobs) == 0 || b.call(jobs)
}

// waitForRate counts one more call towards the rate, and reports whether it may be made.
func (b *batchRun) waitForRate() bool {
	hash := b.task.hash()
	for wait := time.Duration(0); backoff.Sleep(b.stopping, min(wait, time.Second)) && b.mayCall(b.task); {
		if !hash.View().IsLimited() {
			return true
		}
		var paused bool
		err := b.store.Persist(b.stopping, b.reporter, hash.Name, func(ctx context.Context, _ int) (err error) {
			wait, paused, err = hash.SpendRate(ctx, b.task.group)
			return err
		})
		if err != nil || paused || wait == 0 {
			return err == nil && !paused
		}
	}
	return false
}

// call reports whether the call has failed as a whole.
func (b *batchRun) call(jobs []*job) (failed bool) {
	ctx, end := batchContext(jobs)
	defer end()
	var calling sync.WaitGroup // The handler may end its goroutine.
	calling.Go(func() { b.runner.call(ctx, jobs, b.reporter.errors, &failed) })
	calling.Wait()

	if b.failuresLeft--; !failed {
		b.failuresLeft = failuresPerSuccess
	}
	if failed && len(jobs) > 1 {
		blamed := slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool {
			return j.outcome.Kind != state.Erred && j.outcome.Kind != state.FailedForGood
		})
		if len(blamed) > 0 {
			b.failed = append(b.failed, blamed)
		}
		return true
	}
	b.breakers.note(b.task, jobs)
	for _, j := range jobs {
		if j != b.task.jobs[0] { // That one has the batch's place among the active entries.
			b.finisher.Finish(j)
		}
	}
	return failed
}

// batchContext ends when any of the jobs may be another replica's, or the replica shuts down. A
// producer's change or a request to cancel ends it only once all have had one.
func batchContext(jobs []*job) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(jobs[0].ctx))
	var ended atomic.Int64
	stops := make([]func() bool, len(jobs))
	for i, j := range jobs {
		stops[i] = context.AfterFunc(j.ctx, func() {
			if cause := context.Cause(j.ctx); !concernsEntryAlone(cause) || int(ended.Add(1)) == len(jobs) {
				cancel(cause)
			}
		})
	}
	return ctx, func() {
		for _, stop := range stops {
			stop()
		}
		cancel(nil)
	}
}
