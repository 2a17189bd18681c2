package call

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// linger is how long a runner's goroutine waits for another call, at least.
const linger = 50 * time.Millisecond

// Runner calls scripts as Script.Run does, but reuses its goroutines: a new one spends longer on
// growing its stack for go-redis than a short script takes. It needs no closing.
type Runner struct {
	idle chan func()
}

// NewRunner starts no goroutine.
func NewRunner() *Runner { return &Runner{idle: make(chan func())} }

// Run is Script.Run.
func (r *Runner) Run(ctx context.Context, s Script, rdb redis.Scripter, keys []string, args Args) (*Reply, error) {
	done := make(chan *redis.Cmd, 1)
	r.start(func() { done <- s.script.Run(ctx, rdb, keys, args...) })
	var value any
	var err error
	select {
	case cmd := <-done:
		value, err = cmd.Result()
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		suspectFailover(ctx, rdb, err)
		return nil, err
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	return &Reply{items: items, err: new(error)}, nil
}

// start never waits, so a call that hangs holds up no other.
func (r *Runner) start(f func()) {
	select {
	case r.idle <- f:
	default:
		go r.serve(f)
	}
}

func (r *Runner) serve(f func()) {
	f()
	ticks := time.NewTicker(linger)
	defer ticks.Stop()
	for wasUsed := false; ; {
		select {
		case f := <-r.idle:
			f()
			wasUsed = true
		case <-ticks.C:
			if !wasUsed {
				return
			}
			wasUsed = false
		}
	}
}
