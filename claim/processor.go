package claim

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/work"
)

// Processor is one replica's worker pool. Start as many as you like on the same hashes.
type Processor struct {
	rdb     redis.UniversalClient
	config  Config
	rules   rules.Rules
	handler Handler

	graceSkipped chan struct{}
	skipGrace    sync.Once
}

// New checks the configuration; its error is then a [*ConfigError]. It does not touch Redis.
// rdb can have its default options, and must stay open until the processor has stopped.
func New(rdb redis.UniversalClient, config Config, handler Handler) (*Processor, error) {
	if rdb == nil || handler == nil {
		return nil, errors.New("claim.New needs a Redis client and a handler")
	}
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	limits, err := newRules(config.Marks, config.Members, config.Lease, config.MaxSize)
	if err != nil {
		return nil, err
	}
	limits.KeepDone, limits.Every = config.OnChange == OnChangeKeep, config.Every
	return &Processor{rdb: rdb, config: config, rules: limits, handler: handler, graceSkipped: make(chan struct{})}, nil
}

// Run processes entries until ctx ends or [Config.Limit] is reached, and returns nil once its last
// handler has returned. When ctx ends it stops claiming, lets running handlers go on for
// [Config.Grace], then cancels them and gives their entries back.
//
// It fails at start-up if Redis cannot be reached or a hash cannot be worked on. Later it waits
// out such faults and logs them, and fails only if the client is closed.
func (p *Processor) Run(ctx context.Context) error {
	r, err := p.start(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Being cancelled is how a run ends.
		}
		return err
	}
	return r.work(ctx)
}

// Summary is what a drain did, and how it left the hashes.
type Summary struct {
	// Drained is false if the drain ended early: cancelled, with an error, or at its limit with
	// work left.
	Drained bool
	// Hashes is what the closing pass counted, in those hashes that it got through.
	Hashes []Status

	// These count this replica's events of each kind.
	Done, Retried, Failed, Dropped, Lost int

	Elapsed time.Duration
}

// Drain is like [Processor.Run], but also ends once a complete pass of its own finds no entry
// pending, claimed or waiting. Failed and invalid entries are no error: the summary counts them.
//
// If ctx ends first, Drain returns its error. If a hash can no longer be worked on, Drain finishes
// the others and returns that hash's error.
func (p *Processor) Drain(ctx context.Context) (Summary, error) {
	if err := check(p.config.Every == 0, "Every", "cannot go with a drain: rounds never end"); err != nil {
		return Summary{}, err
	}
	began := time.Now()
	r, err := p.start(ctx)
	if err != nil {
		return Summary{}, err
	}

	var summary Summary
	var drainErr error
	var draining sync.WaitGroup
	draining.Go(func() {
		drained, err := r.scanner.Drain(r.claiming, r.pool.waitEmpty)
		if errors.Is(err, context.Canceled) { // By the caller, or by the limit.
			drainErr = ctx.Err()
			return
		}
		r.stopClaiming()
		summary.Drained, summary.Hashes, drainErr = err == nil, statusesOf(drained), err
	})
	err = r.work(ctx)
	draining.Wait()

	if err == nil && r.limit.reached() && ctx.Err() == nil {
		drained, isDrained := r.scanner.Count(ctx)
		summary.Drained, summary.Hashes = isDrained, statusesOf(drained)
	}

	r.addCounts(&summary)
	summary.Elapsed = time.Since(began)
	if err != nil {
		return summary, err
	}
	return summary, drainErr
}

func statusesOf(drained []work.Drained) (statuses []Status) {
	for _, d := range drained {
		statuses = append(statuses, newStatus(d.Hash, d.Tally))
	}
	return statuses
}

// SkipGrace sets the grace to none, for good: one that has begun ends at once. It is for a second
// signal to stop.
func (p *Processor) SkipGrace() {
	p.skipGrace.Do(func() { close(p.graceSkipped) })
}
