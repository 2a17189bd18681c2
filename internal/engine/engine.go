// Package engine works through the queues that Redis holds. Every entry goes through the same stages:
//
//	claimer → pool → finalizer
//	    ↘ renewer ↗
//
// Each stage owns its state, and knows its neighbours only by what it sends them. The engine holds no entry that it
// has not claimed, and finds none: the scanner fills the queues.
package engine

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/store"
)

// The defaults of claim.Config, and of the flags that set it.
const (
	DefaultWorkers     = 8
	DefaultLease       = 15 * time.Second
	DefaultTimeout     = 30 * time.Minute
	DefaultBackoff     = time.Second
	DefaultMaxBackoff  = 10 * time.Minute
	DefaultMaxAttempts = 15
	DefaultGrace       = 25 * time.Second
	DefaultPoll        = time.Second
	DefaultMaxSize     = 8 << 20
	DefaultScanShare   = 0.25
	DefaultBatch       = 100
	DefaultBatchWait   = 100 * time.Millisecond
)

// Config is a checked claim.Config, with its defaults filled in.
type Config struct {
	Store  *store.Store
	Policy state.Policy
	Poll   time.Duration

	Runner  Runner
	Workers int
	Limit   int
	// Batch is the most entries in one call of the handler, and at least 1.
	Batch     int
	BatchWait time.Duration
	Breaker   int
	Grace     time.Duration
	// GraceSkipped ends the grace when it is closed.
	GraceSkipped <-chan struct{}
	// TryLock is nil unless the replica is exclusive. It returns no lock and no error if another has the hash's.
	TryLock func(ctx context.Context, hash string) (Lock, error)
	Then    Then

	Logger  *slog.Logger
	OnEvent func(Event)
	// OnIdle hears that the replica holds nothing of a hash, and has found nothing more to claim. OnBroken hears
	// of a claim's lasting error. Neither may block.
	OnIdle   func(hash string)
	OnBroken func(hash string, err error)
}

// lastWords is how long each closing step may wait for a Redis that is away.
const lastWords = 2 * time.Second

// stages are the contexts of a run. They end in this order.
type stages struct {
	claims   context.Context // ends when no more is to be claimed
	handlers context.Context
	calls    context.Context // ends when the run gives up on Redis
}

// Engine is one call of Run or Drain.
type Engine struct {
	*Reporter
	config *Config

	claimer   *claimer
	pool      *pool
	renewer   *renewer
	finalizer *finalizer
	breakers  *breakers
	locks     *locks

	stages
	run                   context.Context
	stopClaims, stopCalls context.CancelFunc
	stopHandlers          context.CancelCauseFunc
}

// New connects the stages. The engine stops when ctx ends.
func New(ctx context.Context, config *Config) *Engine {
	e := &Engine{config: config, run: ctx}
	e.claims, e.stopClaims = context.WithCancel(ctx)
	e.handlers, e.stopHandlers = context.WithCancelCause(context.WithoutCancel(ctx))
	e.calls, e.stopCalls = context.WithCancel(context.WithoutCancel(ctx))
	e.Reporter = newReporter(config.Logger, config.OnEvent, func() {
		e.stopClaims()
		e.stopHandlers(ErrLeaseLost)
	})

	e.finalizer = newFinalizer(e.calls, config, e.Reporter)
	config.Runner.reports = e.finalizer
	e.renewer = newRenewer(e.calls, config.Store.Replica.Terms.Lease, e.finalizer, e.Reporter)
	e.breakers = newBreakers(e.calls, config, e.Reporter)
	e.locks = &locks{Engine: e, turns: map[string]*lockTurn{}}
	e.pool = newPool(ctx, config, e.breakers, e.finalizer, e.Reporter)
	e.claimer = newClaimer(e)
	e.pool.onRoom, e.pool.onStart = e.claimer.dispatch, e.claimer.Started
	e.finalizer.onSettled = func(s settlement) {
		if s.isLast {
			e.renewer.Remove(s.lease)
		}
		e.claimer.Settled(s)
	}
	return e
}

// Claiming ends once the engine claims no more: when it is stopped, or has reached its limit.
func (e *Engine) Claiming() context.Context { return e.claims }

// Stop has the engine claim no more. Its handlers go on.
func (e *Engine) Stop() { e.stopClaims() }

// Run works until the engine claims no more and holds nothing. It fails only if the client is closed.
func (e *Engine) Run() error {
	var running sync.WaitGroup
	running.Go(func() { e.pool.Run(e.calls) })
	running.Go(e.enforceGrace)

	e.claimer.Wait()
	e.stopHandlers(ErrShutdown)
	e.stopCalls()
	running.Wait()
	e.renewer.calls.Wait()
	e.breakers.end()
	e.errors.flush()
	return e.fatal()
}

// Running is how many handlers are.
func (e *Engine) Running() int { return e.pool.Running() }

// ReachedLimit reports whether the engine has started as many entries as Config.Limit allows. It is for after Run.
func (e *Engine) ReachedLimit() bool { return e.claimer.limit.left() <= 0 }

// Queued says that about so many entries are in a hash's queue.
func (e *Engine) Queued(hash *store.Hash, entries int) { e.claimer.Queued(hash, entries) }

// Release gives back what was claimed from a hash that is now paused, and has not started.
func (e *Engine) Release(hash *store.Hash) { e.pool.Release(hash) }

// Written has held entries checked for a producer's change, under state.Restart. With no fields, any of the hash's may have been written.
func (e *Engine) Written(hash string, fields []string) { e.claimer.Written(hash, fields) }

// CancelAsked has the holders learn soon which of their entries are to be cancelled.
func (e *Engine) CancelAsked() { e.renewer.RenewSoon() }

// enforceGrace cancels the handlers some time after the run has ended, and then gives up on a Redis that is away.
func (e *Engine) enforceGrace() {
	select {
	case <-e.run.Done():
	case <-e.calls.Done():
		return
	}
	e.pool.Release(nil)
	if running := e.pool.Running(); running > 0 {
		e.config.Logger.Info("stopping; running handlers may finish", "running", running, "grace", max(e.config.Grace, 0))
	}
	grace := time.NewTimer(e.config.Grace)
	defer grace.Stop()
	select {
	case <-grace.C:
	case <-e.config.GraceSkipped:
	case <-e.handlers.Done():
	}
	e.stopHandlers(ErrShutdown)

	for e.pool.Running() > 0 && backoff.Sleep(e.calls, poolTick) {
	}
	backoff.Sleep(e.calls, lastWords)
	e.stopCalls()
}
