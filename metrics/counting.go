package metrics

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/nodes"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

const (
	// restFactor keeps counting to 1% of the time. Redis runs one command at a time, so it spends
	// less on a count than the count takes.
	restFactor = 99

	// hashesAtOnce keeps the round trips to many small hashes from adding up to a long rest.
	hashesAtOnce = 8

	// turnLength is how long the others wait for a replica that has died while counting.
	turnLength = 15 * time.Second

	// countLife is how long a count stays in Redis once the next is overdue.
	countLife = 10 * time.Minute
)

// Run keeps the count fresh until ctx ends or the client is closed, and logs and waits out faults.
//
// Counting reads every hash whole. So one replica counts, and the others get its figures through
// Redis. Then all of them rest for 99 times as long as that took, and at least the Interval.
func (e *Entries) Run(ctx context.Context) {
	for failing := false; ; {
		err := e.refresh(ctx)
		if ctx.Err() != nil || errors.Is(err, redis.ErrClosed) {
			return
		}
		if err != nil && !failing {
			e.config.Logger.Warn("the entries cannot be counted for the metrics; trying again", "error", err)
		}
		failing = err != nil
		backoff.Sleep(ctx, e.config.Interval/2)
	}
}

// refresh fetches the last count, and makes the next if it is due.
func (e *Entries) refresh(ctx context.Context) error {
	// The turn is kept through the rest. With a new name each time, that binds this replica too.
	turn := store.CountRequest{Caller: rand.Text(), Hold: turnLength}
	if ours, err := e.exchange(ctx, turn); !ours {
		return err
	}
	began := time.Now()
	tallies, err := e.countInTurn(ctx, turn)
	c := count{Tallies: tallies, Took: time.Since(began)}

	turn.Hold = max(e.config.Interval, rest(c.Took, e.last.Load(), err == nil))
	if err == nil {
		var text []byte
		text, err = json.Marshal(c)
		turn.Count, turn.Keep = string(text), turn.Hold+countLife
	}
	_, failure := e.exchange(ctx, turn)
	return cmp.Or(err, failure)
}

// rest goes by the quicker of two counts, so that one stall of Redis does not cost a hundred times its length.
func rest(took time.Duration, last *count, complete bool) time.Duration {
	switch {
	case last != nil:
		took = min(took, last.Took)
	case !complete:
		took = min(took, time.Second)
	}
	return restFactor * took
}

// exchange asks for the turn, and takes in the count that comes with the answer.
func (e *Entries) exchange(ctx context.Context, request store.CountRequest) (ours bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, nodes.Patience)
	defer cancel()
	reply, err := e.shared.Exchange(ctx, request)
	if err != nil {
		return false, err
	}
	if c := (&count{ended: time.Now().Add(-reply.Age)}); json.Unmarshal([]byte(reply.Count), c) == nil {
		e.last.Store(c)
	}
	return reply.Ours, nil
}

var errTurnLost = errors.New("another replica has taken over the count")

// countInTurn keeps the turn for as long as it counts.
func (e *Entries) countInTurn(ctx context.Context, turn store.CountRequest) (map[string]tally, error) {
	var keeping sync.WaitGroup
	defer keeping.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	keeping.Go(func() {
		// A renewal is seen through, or it could land after the call that sets the rest, and cut that short.
		for backoff.Sleep(ctx, turnLength/3) {
			if ours, err := e.exchange(context.WithoutCancel(ctx), turn); err == nil && !ours {
				cancel(errTurnLost)
			}
		}
	})
	tallies, err := e.count(ctx)
	return tallies, cmp.Or(context.Cause(ctx), err)
}

func (e *Entries) count(ctx context.Context) (map[string]tally, error) {
	matched, err := e.client.Match(ctx, e.config.Match...)
	if err != nil {
		return nil, err
	}
	tallies := map[string]tally{}
	for _, label := range e.labels.matched { // A glob that matches nothing has no entries.
		tallies[label] = tally{}
	}
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	var mu sync.Mutex
	var reading sync.WaitGroup
	slots := make(chan struct{}, hashesAtOnce)
	for _, hash := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.config.Hashes, matched)))) {
		if slots <- struct{}{}; ctx.Err() != nil {
			break
		}
		reading.Go(func() {
			defer func() { <-slots }()
			status, err := e.client.Status(ctx, hash)
			mu.Lock()
			defer mu.Unlock()
			label := e.labels.of(hash)
			t := tallies[label]
			switch {
			case err == nil:
				t.add(status)
			case store.IsLasting(err): // One such hash must not hide the others.
				t.Unreadable++
			default:
				abandon(err)
			}
			tallies[label] = t
		})
	}
	reading.Wait()
	return tallies, context.Cause(ctx)
}

func (t *tally) add(s claim.Status) {
	if t.Entries == nil {
		t.Entries = map[model.State]int{}
	}
	t.Entries[model.Pending] += s.Pending
	t.Entries[model.Claimed] += s.Claimed
	t.Entries[model.Waiting] += s.Waiting
	t.Entries[model.Done] += s.Done
	t.Entries[model.Failed] += s.Failed
	t.Entries[model.Invalid] += s.Invalid
	if s.Paused {
		t.Paused++
	} else {
		t.Active++
	}
}
