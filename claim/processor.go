package claim

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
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
	// Drained is false if the drain ended early: at its limit, cancelled, or with an error.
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
		tallies, err := r.scanner.Drain(r.claiming, r.pool.waitEmpty)
		if tallies == nil {
			drainErr = ctx.Err()
			return
		}
		r.stopClaiming()
		summary.Drained, drainErr = err == nil, err
		for i, tally := range tallies {
			if tally != nil {
				summary.Hashes = append(summary.Hashes, newStatus(p.config.Hashes[i], tally))
			}
		}
	})
	err = r.work(ctx)
	draining.Wait()

	r.addCounts(&summary)
	summary.Elapsed = time.Since(began)
	if err != nil {
		return summary, err
	}
	return summary, drainErr
}

// SkipGrace makes the grace end at once, whether it has begun or begins later. It is for a second
// signal to stop.
func (p *Processor) SkipGrace() {
	p.skipGrace.Do(func() { close(p.graceSkipped) })
}

func (p *Processor) start(ctx context.Context) (*run, error) {
	hashes, err := p.open(ctx, true)
	if err != nil {
		return nil, err
	}
	return newRun(ctx, p, hashes), nil
}

// startupPatience is how long a server may take to answer before it counts as unreachable.
const startupPatience = 4 * time.Second

// open checks that every hash can be read or, with forWork, processed.
func (p *Processor) open(ctx context.Context, forWork bool) ([]*store.Hash, error) {
	options := store.Options{
		Prefix: p.config.Prefix, Caller: newCallerID(), Marks: string(p.config.Marks), Members: p.rules.Names.String(),
		Lease: p.config.Lease, MaxSize: p.config.MaxSize, OnChange: string(p.config.OnChange), Every: p.config.Every,
		FreesMemory: p.config.OnDone == OnDoneDelete,
	}
	hashes := make([]*store.Hash, len(p.config.Hashes))
	for i, name := range p.config.Hashes {
		hashes[i] = store.Open(p.rdb, name, options)
		description, err := p.describe(ctx, hashes[i], forWork)
		switch {
		case err != nil && !store.IsLasting(err):
			return nil, fmt.Errorf("cannot use Redis%s: %w", call.Address(p.rdb), err)
		case err != nil:
			return nil, err
		case description.Length == 0:
			p.config.Logger.Warn("the hash does not exist, so it counts as empty; check its name", "hash", name)
		}
	}
	return hashes, nil
}

// describe waits for a server that is there but not ready, such as one that is loading its data.
func (p *Processor) describe(ctx context.Context, hash *store.Hash, forWork bool) (store.Description, error) {
	for failures := 1; ; failures++ {
		try, cancel := context.WithTimeout(ctx, startupPatience)
		description, err := hash.Describe(try, forWork)
		cancel()
		if !call.IsNotReady(err) {
			return description, err
		}
		if failures == 1 {
			p.config.Logger.Warn("waiting for Redis to be ready", "error", err)
		}
		backoff.Sleep(ctx, backoff.Redis.Delay(failures))
	}
}

var unfitForID = regexp.MustCompile(`[^\w-]`)

// newCallerID names one run. Its host and process are for operators; its random part makes it unique.
func newCallerID() string {
	host, _ := os.Hostname() // It is only a hint.
	host, _, _ = strings.Cut(host, ".")
	return fmt.Sprintf("%s:%d:%s", unfitForID.ReplaceAllString(host, "_"), os.Getpid(), strings.ToLower(rand.Text()[:12]))
}
