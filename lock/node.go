package lock

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/call"
)

var (
	obtainScript  = call.Load("lock_obtain")
	renewScript   = call.Load("lock_renew")
	releaseScript = call.Load("lock_release")
)

// node makes the script calls on one server. They return ErrHeld or ErrLost if it says no.
type node struct {
	rdb      redis.UniversalClient
	label    string
	holder   string
	channels string
	config   *Config
}

// address is where a client connects, or "" if that is not known.
func address(rdb redis.UniversalClient) string {
	if address := strings.TrimPrefix(call.Address(rdb), " at "); address != "FailoverClient" {
		return address
	}
	return ""
}

// place is a waiter's standing in the queue.
type place struct {
	ticket int64
	ahead  int64
	expiry time.Duration // of the lock; not positive if it is free or has none
}

// obtain returns the fence. Given a place, it joins the queue or stays in it, and updates the place.
func (n *node) obtain(ctx context.Context, b bid, life time.Duration, p *place) (int64, error) {
	var stay time.Duration
	var ticket int64
	if p != nil {
		stay, ticket = placeLife, p.ticket
	}
	reply, err := n.run(ctx, obtainScript, b, b.keys, call.Args{b.token, n.holder, millis(life), n.channels, millis(stay), ticket})
	if err != nil {
		return 0, err
	}
	if reply.Len() == 1 {
		return reply.Int(), reply.Err()
	}
	if p != nil {
		*p = place{reply.Int(), reply.Int(), time.Duration(reply.Int()) * time.Millisecond}
	}
	if reply.Err() != nil {
		return 0, reply.Err()
	}
	return 0, ErrHeld
}

func (n *node) renew(ctx context.Context, b bid, life time.Duration) error {
	keys, args := b.keys[:renewKeys], call.Args{b.token, millis(life)}
	want := n.config.Replicas
	if want == 0 {
		return stillOurs(n.run(ctx, renewScript, b, keys, args))
	}
	sent := time.Now()
	got, err := renewScript.RunAndWait(ctx, n.rdb, keys, args, want, min(n.config.TTL/3, time.Second))
	switch err = n.report(b, sent, err); {
	case err != nil:
		return err
	case got.Value == 0:
		return ErrLost
	case got.Replicas < int64(want):
		return fmt.Errorf("%w: %d of %d; check the replicas of %s", ErrNotReplicated, got.Replicas, want, n.label)
	}
	return nil
}

// parting is how a bid is given up.
type parting struct {
	stay    time.Duration // how long the key must yet stay
	receipt time.Duration // how long late and repeated calls are recognised
}

func (n *node) release(ctx context.Context, b bid, p parting) error {
	return stillOurs(n.run(ctx, releaseScript, b, b.keys[:releaseKeys], call.Args{b.token, millis(p.stay), millis(p.receipt), n.channels}))
}

func stillOurs(reply *call.Reply, err error) error {
	if err != nil {
		return err
	}
	if reply.Flag() || reply.Err() != nil {
		return reply.Err()
	}
	return ErrLost
}

func (n *node) run(ctx context.Context, script call.Script, b bid, keys []string, args call.Args) (*call.Reply, error) {
	sent := time.Now()
	reply, err := script.Run(ctx, n.rdb, keys, args)
	return reply, n.report(b, sent, err)
}

// errNoAnswer stands for our own deadlines, which callers must not take for theirs.
var errNoAnswer = errors.New("no answer in time")

// report sends the event for a call, and puts the server's name in its error.
func (n *node) report(b bid, sent time.Time, err error) error {
	switch {
	case err == nil:
	case errors.Is(err, context.Canceled):
		return err // That says nothing of the server.
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("redis at %s: %w", n.label, errNoAnswer)
	case strings.Contains(err.Error(), "WRONGTYPE"):
		err = fmt.Errorf("key %q holds something other than a lock; use another name or prefix: %w", b.keys[0], err)
	default:
		err = fmt.Errorf("redis at %s: %w", n.label, err)
	}
	n.config.emit(Event{Kind: EventNode, Name: b.name, Node: n.label, Duration: time.Since(sent), Err: err})
	return err
}

// millis rounds up, so that a key never ends sooner than was asked.
func millis(d time.Duration) int64 { return (max(d, 0) + time.Millisecond - 1).Milliseconds() }
