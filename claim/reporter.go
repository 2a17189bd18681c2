package claim

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
)

const (
	// errorLogGap is the least time between two lines about one fault.
	errorLogGap = 10 * time.Second
	// mostInvalidLogged is how many of a hash's invalid entries a run names.
	mostInvalidLogged = 10
	// rerunsBeforeWarning is how many outcomes of one entry are dropped in a row before the log warns.
	rerunsBeforeWarning = 3
)

// reporter tells the log and the event hook what a run does, and keeps count.
type reporter struct {
	log      *slog.Logger
	hook     func(Event)
	onClosed func()

	mu      sync.Mutex
	counts  map[EventKind]int
	outage  time.Time            // when a passing error was last logged, or zero if it is over
	broken  map[string]time.Time // the same for each hash's lasting errors
	invalid map[string]map[string]bool
	closed  error
}

func newReporter(config Config, onClosed func()) *reporter {
	return &reporter{
		log: config.Logger, hook: config.OnEvent, onClosed: onClosed,
		counts: map[EventKind]int{}, broken: map[string]time.Time{}, invalid: map[string]map[string]bool{},
	}
}

func (r *reporter) report(e Event) {
	if e.Kind != EventStarted {
		r.mu.Lock()
		r.counts[e.Kind]++
		r.mu.Unlock()
	}
	if r.hook != nil {
		r.hook(e)
	}
}

func (r *reporter) addCounts(s *Summary) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.Done, s.Retried, s.Failed = r.counts[EventDone], r.counts[EventRetry], r.counts[EventFailed]
	s.Dropped, s.Lost = r.counts[EventDropped], r.counts[EventLost]
}

func (r *reporter) logOutcome(e Event, change *store.Change) {
	if e.Kind == EventDone && !r.log.Enabled(context.Background(), slog.LevelDebug) {
		return
	}
	log := r.log.With("hash", e.Hash, "field", e.Field, "attempt", e.Attempt)
	switch {
	case e.Kind == EventDone:
		log.Debug("done", "took", e.Duration)
	case e.Kind == EventRetry:
		log.Warn("the entry will be retried", "in", change.Delay, "error", change.Record.Error)
	case e.Kind == EventFailed:
		log.Error("the entry has failed", "error", change.Record.Error)
	case e.Kind == EventReleased:
		log.Debug("gave the entry back")
	case e.Kind == EventLost && e.Err != nil:
		log.Error("the outcome could not be delivered; the entry runs again when its lease ends", "error", e.Err)
	case e.Kind == EventLost:
		log.Warn("the result was refused: the lease was lost, and the entry is another's now", "fence", e.Fence)
	case change.Record == nil || change.Record.State == store.RecordDone:
		log.Info("the outcome was dropped: a producer deleted the entry, finished it or made it invalid")
	case change.Record.Reruns >= rerunsBeforeWarning:
		log.Warn("a producer keeps changing the entry while it is processed; --on-change keep would store the result anyway",
			"reruns", change.Record.Reruns)
	default:
		log.Info("the outcome was dropped: a producer changed the entry, so the new value is processed")
	}
}

// SawInvalid implements work.Observer.
func (r *reporter) SawInvalid(hash string, v rules.Verdict) {
	r.mu.Lock()
	if r.invalid[hash] == nil {
		r.invalid[hash] = map[string]bool{}
	}
	named := r.invalid[hash]
	news := len(named) < mostInvalidLogged && !named[v.Entry.Field]
	if news {
		named[v.Entry.Field] = true
	}
	last := len(named) == mostInvalidLogged
	r.mu.Unlock()

	if news {
		r.log.Warn("the entry is invalid, and is left alone", "hash", hash, "field", v.Entry.Field, "reason", v.History.Error)
	}
	if news && last {
		r.log.Warn("further invalid entries are not logged; `hashclaim ls --state invalid` lists them all", "hash", hash)
	}
}

// SawPause implements work.Observer.
func (r *reporter) SawPause(hash string, paused bool) {
	if paused {
		r.log.Warn("the hash is paused, so nothing is claimed from it", "hash", hash)
	} else {
		r.log.Info("the hash is no longer paused", "hash", hash)
	}
}

// FailedEntry implements work.Observer.
func (r *reporter) FailedEntry(hash string, v rules.Verdict) {
	e := Event{Kind: EventFailed, Hash: hash, Field: v.Entry.Field, Attempt: v.History.Attempts, Err: errors.New(v.History.Error)}
	r.logOutcome(e, &store.Change{Record: &store.Record{History: v.History}})
	r.report(e)
}

// CallFailed implements work.Observer.
func (r *reporter) CallFailed(hash string, err error) {
	if errors.Is(err, context.Canceled) {
		return // The run is ending.
	}
	lasting, closed := store.IsLasting(err), errors.Is(err, redis.ErrClosed)
	r.mu.Lock()
	last := &r.outage // It meets every hash alike, and is told once for all.
	if lasting {
		last = new(r.broken[hash])
	}
	news := time.Since(*last) >= errorLogGap
	if news {
		*last = time.Now()
	}
	if lasting {
		r.broken[hash] = *last
	}
	if closed {
		r.closed = err
	}
	r.mu.Unlock()

	switch {
	case closed:
		r.onClosed()
	case news && lasting:
		r.log.Error("the hash cannot be worked on until this is mended", "error", err)
	case news:
		r.log.Warn("a call to Redis failed; trying again", "error", err)
	}
	r.report(Event{Kind: EventRedisError, Hash: hash, Err: err})
}

// CallWorked implements work.Observer.
func (r *reporter) CallWorked(hash string) {
	r.mu.Lock()
	news := !r.outage.IsZero() || !r.broken[hash].IsZero()
	r.outage = time.Time{}
	delete(r.broken, hash)
	r.mu.Unlock()
	if news {
		r.log.Info("calls to Redis work again", "hash", hash)
	}
}

func (r *reporter) forget(hash string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.broken, hash)
	delete(r.invalid, hash)
}

// fatal is the error that ended the run, if one did.
func (r *reporter) fatal() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.closed
}
