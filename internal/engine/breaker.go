package engine

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/store"
)

const (
	// longestTrialPause has work back within ten seconds of an outage's end.
	longestTrialPause = 8 * time.Second
	// longestTelling is how long a worker tries to tell Redis of a breaker's event.
	longestTelling = 5 * time.Second
	// mostScopes bounds the hashes and groups whose failures are being counted.
	mostScopes = 10_000
)

// scope is what one breaker is for: a hash, or with a group just that.
type scope struct {
	hash  *store.Hash
	group state.GroupID
}

// failures are those of a scope since its last success.
type failures struct {
	names map[string]bool // the fields or, for a hash with groups, the groups
	// openedAt is when the replica knew that Redis has the breaker open. What was claimed before must not start.
	openedAt time.Time
}

// breakers tell an outage from bad entries. A replica counts failures by itself, but an open breaker is kept in
// Redis, where the claim hands out its trials. So it holds for all replicas. They are safe for concurrent use.
type breakers struct {
	threshold int // 0 for a replica that opens none
	hasGroups bool
	pauses    backoff.Policy
	store     *store.Store
	reporter  *Reporter
	calls     context.Context

	mu     sync.Mutex
	scopes map[scope]*failures
	open   map[*store.Hash]time.Time // the hashes whose breaker was reported as open, and since when
	closed time.Time                 // when this replica last closed one
}

func newBreakers(calls context.Context, config *Config, reporter *Reporter) *breakers {
	retries := config.Policy.Backoff
	return &breakers{
		threshold: config.Breaker, hasGroups: config.Store.Replica.Settings.GroupBy != "",
		pauses: backoff.Policy{First: retries.First, Max: min(retries.Max, longestTrialPause)},
		store:  config.Store, reporter: reporter, calls: calls, scopes: map[scope]*failures{}, open: map[*store.Hash]time.Time{},
	}
}

func (b *breakers) isOpen(hash *store.Hash) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.open[hash].IsZero()
}

// see takes in what a call that was sent at the given time has shown of a hash's breaker: its last error, or nil if it is closed.
func (b *breakers) see(hash *store.Hash, lastError *string, sent time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch since, wasOpen := b.open[hash]; {
	case lastError != nil && !wasOpen && sent.After(b.closed):
		b.open[hash], b.of(scope{hash: hash}).openedAt = time.Now(), sent
		b.reporter.breakerOpened(hash.Name, errors.New(*lastError))
	case lastError == nil && wasOpen && !sent.Before(since):
		delete(b.open, hash)
		delete(b.scopes, scope{hash: hash})
		b.reporter.breakerClosed(hash.Name, time.Since(since), true)
	}
}

// end reports the breakers that are still open as closed, for this run.
func (b *breakers) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for hash, since := range b.open {
		b.reporter.breakerClosed(hash.Name, time.Since(since), false)
	}
}

func (b *breakers) of(s scope) *failures {
	if b.scopes[s] == nil {
		if len(b.scopes) >= mostScopes {
			clear(b.scopes)
		}
		b.scopes[s] = &failures{names: map[string]bool{}}
	}
	return b.scopes[s]
}

// openedSince reports whether a scope's breaker has opened since a task was claimed.
func (b *breakers) openedSince(s scope, t *task) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	f := b.scopes[s]
	return f != nil && f.openedAt.After(t.takenAt)
}

// holdsBack reports whether a task must not start.
func (b *breakers) holdsBack(t *task) bool {
	return !t.trial && b.openedSince(scope{hash: t.hash()}, t) || b.hasGroups && !t.groupTrial && b.openedSince(scope{t.hash(), t.group}, t)
}

// note takes in the outcomes of a call that has answered for each entry, or had only one.
func (b *breakers) note(t *task, jobs []*job) {
	switch {
	case b.threshold == 0 && !t.trial && !t.groupTrial:
	case slices.ContainsFunc(jobs, hasOutcome(state.Succeeded)):
		if b.worked(scope{hash: t.hash()}, t, t.trial) {
			b.closedHash(t.hash())
		}
		if b.hasGroups && b.worked(scope{t.hash(), t.group}, t, t.groupTrial) {
			b.reporter.log.Info("the group's breaker is closed", "hash", t.hash().Name, "group", shortField(jobs[0].claim.Group()))
		}
	default:
		for _, j := range jobs {
			b.noteCall(t, []*job{j})
		}
	}
}

// worked reports whether a success has closed a breaker. Only a trial's does: any other began before it opened.
func (b *breakers) worked(s scope, t *task, isTrial bool) bool {
	if isTrial || !b.openedSince(s, t) {
		b.mu.Lock()
		delete(b.scopes, s)
		b.mu.Unlock()
	}
	return isTrial && b.tell(s, store.TrialWorked, state.Outcome{})
}

func (b *breakers) closedHash(hash *store.Hash) {
	b.mu.Lock()
	b.closed = time.Now()
	b.mu.Unlock()
	b.see(hash, nil, time.Now())
}

// noteCall counts jobs that have failed together as one failure. Under an open breaker it changes their outcomes.
func (b *breakers) noteCall(t *task, jobs []*job) {
	at := slices.IndexFunc(jobs, func(j *job) bool { return j.outcome.Kind == state.Erred || j.outcome.Kind == state.Postponed })
	if at < 0 {
		return
	}
	failed, failure, hash, group := jobs[at], jobs[at].outcome, scope{hash: t.hash()}, scope{t.hash(), t.group}
	if t.trial {
		b.tell(hash, store.TrialFailed, failure)
	}
	if t.groupTrial {
		b.tell(group, store.TrialFailed, failure)
	}
	if isTrial := t.trial || t.groupTrial; isTrial || b.holdsBack(t) {
		putOff(jobs, isTrial)
		return
	}

	name := failed.field
	if b.hasGroups {
		if name = string(t.group); b.opens(group, failed.field, failure) {
			b.reporter.errors.write(slog.LevelWarn, "the group's breaker is open: its entries keep failing, so they run one at a time, with pauses, until one succeeds",
				t.hash().Name, failed.field, state.ErrorText(failure.Err), slog.String("group", shortField(failed.claim.Group())))
		}
	}
	if b.opens(hash, name, failure) {
		putOff(jobs, true)
		b.see(t.hash(), new(state.ErrorText(failure.Err)), time.Now())
	}
}

// opens counts a failure, and reports whether that has opened the scope's breaker.
func (b *breakers) opens(s scope, name string, failure state.Outcome) (opened bool) {
	if b.threshold == 0 {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	f := b.of(s)
	if f.names[name] = true; len(f.names) < b.threshold {
		return false
	}
	f.names, f.openedAt = map[string]bool{}, time.Now().Add(longestTelling)
	b.mu.Unlock()
	opened = b.tell(s, store.KeepsFailing, failure)
	b.mu.Lock()
	f.openedAt = time.Now()
	return opened
}

// putOff sends jobs that have failed under an open breaker to the end of the queue, to run once it closes.
func putOff(jobs []*job, spendsAttempt bool) {
	for _, j := range jobs {
		if j.outcome.NoBackoff = true; j.outcome.Kind == state.Erred && !spendsAttempt {
			j.outcome.Kind = state.Postponed
		}
	}
}

// tell reports whether the event has opened or closed the breaker. If Redis does not hear of it
// soon, more failures or the next trial make up for that.
func (b *breakers) tell(s scope, event store.BreakerEvent, failure state.Outcome) (changed bool) {
	ctx, cancel := context.WithTimeout(b.calls, longestTelling)
	defer cancel()
	verdict := store.Verdict{Scope: s.group, Event: event, FirstMS: b.pauses.First.Milliseconds(), MostMS: b.pauses.Max.Milliseconds(), AfterMS: failure.After.Milliseconds()}
	if failure.Err != nil {
		verdict.Error = state.ErrorText(failure.Err)
	}
	_ = b.store.Persist(ctx, b.reporter, s.hash.Name, func(ctx context.Context, _ int) (err error) {
		changed, err = s.hash.TellBreaker(ctx, verdict)
		return err
	})
	return changed
}
