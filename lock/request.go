package lock

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
)

const (
	// placeLife is how long a waiter that has died keeps its place.
	placeLife = 2 * time.Second
	// longestPause lets a live waiter miss two calls.
	longestPause = placeLife * 3 / 10
	// A waiter polls after one step, and one more for each waiter ahead. With pub/sub that is only
	// for what publishes nothing, such as another program's release.
	listeningStep, pollingStep = 100 * time.Millisecond, 10 * time.Millisecond
)

const mostVotes = 5

var redlockPauses = backoff.Policy{First: 10 * time.Millisecond, Max: 250 * time.Millisecond}

// request is one acquiring call.
type request struct {
	*Locker
	name      string
	obstacle  error // why the last attempt failed
	contended bool
	warned    bool
}

// grant is a bid that has won.
type grant struct {
	bid
	fence int64
	sent  time.Time
}

// attempt asks once. Unless it returns ErrHeld from a single node, a failed bid may have the key.
func (r *request) attempt(ctx context.Context, b bid, p *place) (grant, error) {
	g := grant{bid: b, sent: time.Now()}
	timely, cancel := context.WithDeadline(ctx, g.sent.Add(r.config.validity()))
	defer cancel()
	life := max(r.config.TTL, r.config.Hold)
	var err error
	if g.fence, err = r.servers.obtain(timely, b, life, p); err == nil && r.config.Replicas > 0 {
		if err = r.servers.renew(timely, b, life); errors.Is(err, ErrLost) {
			err = fmt.Errorf("%w: the primary has lost it", ErrNotReplicated)
		}
	}
	switch {
	case ctx.Err() != nil:
		return g, interrupted(ctx, r.obstacle)
	case err == nil && time.Since(g.sent) >= r.config.validity():
		err = errNoAnswer
	case errors.Is(err, ErrHeld) && !r.contended:
		r.contended = true
		r.config.emit(Event{Kind: EventContended, Name: r.name})
	}
	r.obstacle = err
	return g, err
}

// try repeats a split Redlock vote, or else callers that came together could all find a free lock held.
func (r *request) try(ctx context.Context) (grant, error) {
	for votes := 1; ; votes++ {
		g, err := r.attempt(ctx, r.newBid(r.name), nil)
		if isRedlock := r.waker == nil; err != nil && (isRedlock || ctx.Err() != nil || !errors.Is(err, ErrHeld)) {
			r.abandon(ctx, g.bid, err)
		}
		if !errors.Is(err, errSplit) || votes == mostVotes || !backoff.Sleep(ctx, rand.N(redlockPauses.Delay(votes))) {
			return g, err
		}
	}
}

func (r *request) retry(ctx context.Context, attempts int, pauses backoff.Policy) (grant, error) {
	for n := 1; ; n++ {
		g, err := r.try(ctx)
		if n == attempts || r.isOver(ctx, err) {
			return g, err
		}
		if !backoff.Sleep(ctx, pauses.Delay(n)) {
			return g, interrupted(ctx, err)
		}
	}
}

// isOver reports whether another attempt is pointless. It logs the first failure that is waited out.
func (r *request) isOver(ctx context.Context, err error) bool {
	if err == nil || ctx.Err() != nil || isLasting(err) {
		return true
	}
	if !errors.Is(err, ErrHeld) && !r.warned {
		r.warned = true
		r.config.Logger.Warn("a lock cannot be acquired just now; trying again", "lock", r.name, "error", err)
	}
	return false
}

func (r *request) wait(ctx context.Context) (grant, error) {
	if r.waker == nil {
		return r.retry(ctx, math.MaxInt, redlockPauses)
	}
	b := r.newBid(r.name)
	woken := r.waker.add(b.token)
	defer r.waker.remove(b.token)
	g, err := r.queue(ctx, b, woken)
	if err != nil {
		r.abandon(ctx, b, err)
	}
	return g, err
}

// queue repeats one bid, so a call that took the lock but lost its reply is made good by the next.
func (r *request) queue(ctx context.Context, b bid, woken <-chan struct{}) (grant, error) {
	var p place
	for failures := 0; ; {
		g, err := r.attempt(ctx, b, &p)
		if r.isOver(ctx, err) {
			return g, err
		}
		var pause time.Duration
		if errors.Is(err, ErrHeld) {
			failures, pause = 0, p.pause(r.waker.listen())
		} else {
			failures++
			pause = backoff.Redis.Delay(failures)
		}
		select {
		case <-woken:
		case <-time.After(pause):
		case <-ctx.Done():
			return g, interrupted(ctx, err)
		}
	}
}

func (p place) pause(listening bool) time.Duration {
	step := pollingStep
	if listening {
		step = listeningStep
	}
	if p.ahead == 0 && p.expiry > 0 {
		return min(step, p.expiry+time.Millisecond)
	}
	return min(step*time.Duration(p.ahead+1), longestPause)
}
