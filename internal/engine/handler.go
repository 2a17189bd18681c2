package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// The causes for which a handler's context ends.
var (
	ErrTimeout   = errors.New("the handler timed out")
	ErrLeaseLost = errors.New("the lease is lost, or could not be renewed in time")
	ErrShutdown  = errors.New("the replica is shutting down")
	ErrChanged   = errors.New("a producer has changed or deleted the entry")
	ErrCancelled = state.ErrCancelled
)

// concernsEntryAlone reports whether a cause is nothing to the other entries of a batch.
func concernsEntryAlone(cause error) bool {
	return errors.Is(cause, ErrChanged) || errors.Is(cause, ErrCancelled)
}

var errGoexit = errors.New("the handler ended its goroutine without returning")

// PermanentError fails its entry at once.
type PermanentError struct{ Err error }

func (e PermanentError) Error() string { return e.Err.Error() }
func (e PermanentError) Unwrap() error { return e.Err }

// RetryError asks for a later run, and spends no attempt.
type RetryError struct {
	Err   error
	After time.Duration
}

func (e RetryError) Error() string { return e.Err.Error() }
func (e RetryError) Unwrap() error { return e.Err }

// Answer is what the handler says of one entry.
type Answer struct {
	Output state.Output
	Err    error
}

// Runner runs the user's handler.
type Runner struct {
	// Handler sets an answer for each entry, or returns an error that stands for them all.
	Handler func(ctx context.Context, entries []model.Entry, answers []Answer) error
	Timeout time.Duration // none unless it is positive
	// RetryDelay, if set, gives the back-off after an error, or a negative one to leave that to the rules.
	RetryDelay func(attempt int, err error) time.Duration
	Logger     *slog.Logger

	reports reportWriter
}

// Preview makes one call for entries that are not claimed.
func (r Runner) Preview(ctx context.Context, hash *store.Hash, claims []state.Claim) ([]state.Outcome, error) {
	jobs, outcomes := make([]*job, len(claims)), make([]state.Outcome, len(claims))
	for i, claim := range claims {
		jobs[i] = &job{lease: &lease{hash: hash}, field: claim.Field(), claim: claim, ctx: ctx}
		if _, err := jobs[i].readInputs(ctx); err != nil {
			return nil, err
		}
	}
	r.call(ctx, jobs, newErrorLog(r.Logger), new(bool))
	for i, j := range jobs {
		outcomes[i] = j.outcome
	}
	return outcomes, nil
}

// call sets the jobs' outcomes, and whether the call has failed as a whole, however the handler ends:
// even by runtime.Goexit, after which call does not return.
func (r Runner) call(ctx context.Context, jobs []*job, log *errorLog, failed *bool) {
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.Timeout, ErrTimeout)
		defer cancel()
	}
	entries, answers := make([]model.Entry, len(jobs)), make([]Answer, len(jobs))
	for i, j := range jobs {
		entries[i] = j.claim.Entry()
		entries[i].Fence, entries[i].After = j.lease.fence, maps.Clone(j.after)
		if report := j.report.Load(); report != nil {
			entries[i].Checkpoint = report.lastCheckpoint()
		}
	}
	ctx = context.WithValue(ctx, callKey{}, &Call{jobs, entries[0].Attempt, r.Logger, r.reports})
	hash, field, began, err := entries[0].Hash, entries[0].Field, time.Now(), errGoexit
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
			log.write(slog.LevelError, "the handler panicked", hash, field, err.Error(), slog.String("stack", string(debug.Stack())))
		}
		*failed = err != nil
		took, jitter := time.Since(began), rand.Float64()
		for i, j := range jobs {
			j.took += took
			if err := cmp.Or(err, answers[i].Err); err != nil {
				j.outcome = r.classify(usable(err), cmp.Or(context.Cause(ctx), context.Cause(j.ctx)))
				j.outcome.Jitter, j.outcome.Backoff = jitter, r.backoff(j, log)
			} else { // A success counts even if the context has ended: the work is done.
				j.outcome = j.claim.Succeed(answers[i].Output)
			}
			j.outcome.InBatch = len(jobs) > 1
		}
	}()
	defer r.warnIfIgnored(ctx, hash, field)()
	err = r.Handler(ctx, entries, answers)
}

// overstay is how long a cancelled handler may run on before the log says so.
const overstay = 500 * time.Millisecond

// warnIfIgnored has the log say so if a handler runs on after its context has ended, and again every hour.
func (r Runner) warnIfIgnored(ctx context.Context, hash, field string) (returned func()) {
	running, end := context.WithCancel(context.Background())
	stop := context.AfterFunc(ctx, func() {
		for wait := overstay; backoff.Sleep(running, wait); wait = time.Hour {
			r.Logger.Warn("the handler ignores its cancellation; its worker and lease stay taken until it returns",
				"hash", hash, "field", shortField(field), "cause", context.Cause(ctx))
		}
	})
	return func() {
		stop()
		end()
	}
}

// backoff is what the user's policy makes of a job's error, or nil.
func (r Runner) backoff(j *job, log *errorLog) *time.Duration {
	if r.RetryDelay == nil || j.outcome.Kind != state.Erred {
		return nil
	}
	defer func() {
		if value := recover(); value != nil {
			log.write(slog.LevelError, "Config.RetryDelay panicked, so the usual back-off applies", j.lease.hash.Name, j.field, fmt.Sprint(value))
		}
	}()
	if delay := r.RetryDelay(j.claim.Attempt(), j.outcome.Err); delay >= 0 {
		return &delay
	}
	return nil
}

// usable is err, unless its methods panic, as those of a nil pointer may. We and the event hook call them.
func usable(err error) (safe error) {
	defer func() {
		if recover() != nil {
			safe = fmt.Errorf("the handler returned an error of type %T that cannot be read, perhaps a nil pointer: %v", err, err) //nolint:errorlint // It must not be unwrapped.
		}
	}()
	_, _, _ = err.Error(), errors.Is(err, errGoexit), errors.As(err, new(unusedError))
	return err
}

// unusedError is in no chain, so that a search for it calls every method along one.
type unusedError struct{ error }

// classify reads a handler's error. cause is why its context ended, if it did.
func (r Runner) classify(err, cause error) state.Outcome {
	retry, isRetry := errors.AsType[RetryError](err)
	switch {
	case errors.Is(cause, ErrShutdown):
		return state.Outcome{Kind: state.Stopped, Err: err}
	case errors.Is(cause, ErrLeaseLost):
		if !errors.Is(err, ErrLeaseLost) {
			err = fmt.Errorf("%w: %w", ErrLeaseLost, err)
		}
		return state.Outcome{Kind: state.LeaseUncertain, Err: err}
	case concernsEntryAlone(cause):
		return state.Outcome{Kind: state.Interrupted, Err: err}
	case errors.As(err, new(PermanentError)):
		return state.Outcome{Kind: state.FailedForGood, Err: err}
	case isRetry:
		return state.Outcome{Kind: state.Postponed, Err: err, After: retry.After}
	case errors.Is(cause, ErrTimeout) && !errors.Is(err, ErrTimeout):
		err = fmt.Errorf("%w after %v: %w", ErrTimeout, r.Timeout, err)
	}
	return state.Outcome{Kind: state.Erred, Err: err}
}
