// Package demo shows three replicas sharing a hash on an embedded Redis while one is killed.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/model"
)

const (
	hash     = "orders"
	entries  = 240
	workers  = 4
	workTime = 50 * time.Millisecond
	lease    = time.Second

	victim    = "B"
	killAfter = 30 // entries that the victim starts
)

var replicas = []string{"A", victim, "C"}

type demo struct {
	address string
	began   time.Time

	mu        sync.Mutex
	out       io.Writer
	started   map[string]int      // by replica
	finishers map[string][]string // by field: the replicas whose result was accepted
}

// Run runs the demo, and fails if the hash does not end as it should.
func Run(ctx context.Context, out io.Writer) error {
	server, err := miniredis.Run()
	if err != nil {
		return fmt.Errorf("cannot start the embedded Redis: %w", err)
	}
	defer server.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	go func() { // miniredis expires keys only when it is told that time has passed.
		for backoff.Sleep(ctx, workTime) {
			server.FastForward(workTime)
		}
	}()

	d := &demo{
		address: server.Addr(), began: time.Now(), out: out,
		started: map[string]int{}, finishers: map[string][]string{},
	}
	rdb := redis.NewClient(&redis.Options{Addr: d.address})
	defer func() { _ = rdb.Close() }()
	orders := map[string]string{}
	for n := 1; n <= entries; n++ {
		orders[fmt.Sprintf("order:%d", n)] = fmt.Sprintf(`{"Id":%d,"Total":19.90,"Tags":[]}`, 9007199254740992+int64(n))
	}
	if err := rdb.HSet(ctx, hash, orders).Err(); err != nil {
		return err
	}
	fmt.Fprintf(out, "Wrote %d entries to the hash %q on an embedded Redis, such as\n  %s\n", entries, hash, orders[sample])
	fmt.Fprintf(out, "Starting replicas %v, each with %d workers and a lease of %v.\n\n", replicas, workers, lease)

	errs := make([]error, len(replicas))
	var group sync.WaitGroup
	for i, name := range replicas {
		group.Go(func() { errs[i] = d.replica(ctx, name) })
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	stored, err := rdb.HGetAll(ctx, hash).Result()
	if err != nil {
		return err
	}
	return d.audit(orders, stored)
}

func (d *demo) replica(ctx context.Context, name string) error {
	rdb := redis.NewClient(&redis.Options{Addr: d.address})
	defer func() { _ = rdb.Close() }()
	config := claim.Config{
		Hashes: []string{hash}, Workers: workers, Lease: lease, Logger: slog.New(slog.DiscardHandler),
		OnEvent: func(e claim.Event) { d.observe(name, e, rdb) },
	}
	p, err := claim.New(rdb, config, func(ctx context.Context, _ model.Entry) (claim.Result, error) {
		if !backoff.Sleep(ctx, workTime) {
			return claim.Result{}, context.Cause(ctx)
		}
		return claim.Text(resultOf(name)), nil
	})
	if err != nil {
		return err
	}
	summary, err := p.Drain(ctx)
	if name == victim && errors.Is(err, redis.ErrClosed) {
		return nil
	}
	if err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.say("%s finds nothing left, and ends with %d done", name, summary.Done)
	}
	return err
}

func resultOf(replica string) string { return "shipped by " + replica }

func (d *demo) observe(name string, e claim.Event, rdb *redis.Client) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch e.Kind {
	case claim.EventStarted:
		d.started[name]++
		if e.Attempt > 1 {
			d.say("%s takes over %s (attempt %d)", name, e.Field, e.Attempt)
		}
		if name == victim && d.started[name] == killAfter {
			// To Redis this is kill -9: the connections drop, and nothing is given back.
			_ = rdb.Close()
			d.say("%s is killed with work in hand; its lease runs out in %v", name, lease)
		}
	case claim.EventDone:
		d.finishers[e.Field] = append(d.finishers[e.Field], name)
		if len(d.finishers)%(entries/4) == 0 {
			d.say("%d of %d done", len(d.finishers), entries)
		}
	}
}

func (d *demo) say(format string, args ...any) {
	fmt.Fprintf(d.out, "%5.1fs  %s\n", time.Since(d.began).Seconds(), fmt.Sprintf(format, args...))
}
