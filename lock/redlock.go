package lock

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/call"
)

// NewRedlock returns a locker whose locks count once a majority of these independent servers has
// them. They have no fence, and their waiters no order, since the servers cannot agree on either.
// A bad Config, or a server that is given twice, is reported as it is by [New].
func NewRedlock(nodes []redis.UniversalClient, config Config) *Locker {
	l := newLocker(nodes, config)
	r := &redlock{nodes: l.nodes, config: &l.config, known: map[*node]string{}}
	l.servers = r
	if l.err == nil {
		l.err = r.validate()
	}
	return l
}

// stragglerPatience is how long the other nodes are waited for once the vote is decided.
const stragglerPatience = 100 * time.Millisecond

// errSplit means that we had some nodes. Those who had the rest may have missed a majority too.
var errSplit = fmt.Errorf("%w, on some nodes", ErrHeld)

// redlock makes each call on all nodes at once, and goes by the majority.
type redlock struct {
	nodes  []*node
	config *Config
	asked  atomic.Bool
	splits atomic.Int32 // undecided votes in a row

	mu    sync.Mutex
	known map[*node]string // each node's run id, or "" if it will not tell
	twice error
}

func (r *redlock) validate() error {
	if r.config.Replicas > 0 {
		return &ConfigError{"Replicas", "cannot be used with Redlock, whose nodes stand alone"}
	}
	seen := map[string]*node{}
	for _, n := range r.nodes {
		if other := seen[n.label]; other != nil {
			return givenTwice(other, n)
		}
		seen[n.label] = n
	}
	return nil
}

func givenTwice(a, b *node) error {
	return &ConfigError{"Redlock", fmt.Sprintf("has the same server twice (%s and %s); give independent servers", a.label, b.label)}
}

// identify finds one server behind two addresses, before it can vote twice.
func (r *redlock) identify(ctx context.Context, n *node, b bid) error {
	r.mu.Lock()
	_, isKnown := r.known[n]
	r.mu.Unlock()
	if isKnown {
		return r.refusal()
	}
	sent := time.Now()
	info, err := call.Do(ctx, func() (string, error) { return n.rdb.Info(ctx, "server").Result() })
	if err != nil && !isLasting(err) { // INFO may be denied.
		return n.report(b, sent, err)
	}
	_, id, _ := strings.Cut(info, "\nrun_id:")
	id, _, _ = strings.Cut(id, "\r")

	r.mu.Lock()
	defer r.mu.Unlock()
	for other, otherID := range r.known {
		if other != n && id != "" && id == otherID {
			r.twice = givenTwice(other, n)
		}
	}
	r.known[n] = id
	return r.twice
}

func (r *redlock) refusal() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.twice
}

func (r *redlock) obtain(ctx context.Context, b bid, life time.Duration, _ *place) (int64, error) {
	// The first time, the stragglers too are heard, in case one is a server that has answered already.
	hasty := r.asked.Swap(true)
	// Callers that have split the nodes should give up soon, but the deciding node may just be slow.
	t := r.ask(ctx, hasty, stragglerPatience<<min(r.splits.Load(), 5), func(ctx context.Context, n *node) error { return r.obtainOn(ctx, n, b, life) })
	if r.isDecided(t) {
		r.splits.Store(0)
	} else {
		r.splits.Add(1)
	}
	switch err := r.refusal(); {
	case err != nil:
		return 0, err
	case len(t.agreed) >= r.majority():
		return 0, nil
	case len(t.agreed)+t.refused < r.majority():
		return 0, r.noMajority(t)
	case len(t.agreed) > 0:
		return 0, errSplit
	}
	return 0, ErrHeld
}

func (r *redlock) obtainOn(ctx context.Context, n *node, b bid, life time.Duration) error {
	err := r.identify(ctx, n, b)
	if err == nil {
		_, err = n.obtain(ctx, b, life, nil)
	}
	return err
}

// renew also takes the nodes that lack the lock, but only once a majority has shown that it was
// ours throughout: otherwise somebody may have held it in between.
func (r *redlock) renew(ctx context.Context, b bid, life time.Duration) error {
	t := r.ask(ctx, false, r.config.TTL, func(ctx context.Context, n *node) error { return n.renew(ctx, b, life) })
	switch {
	case r.isOutvoted(t):
		return ErrLost
	case len(t.agreed) < r.majority():
		return r.noMajority(t)
	case t.refused > 0:
		r.ask(ctx, true, stragglerPatience, func(ctx context.Context, n *node) error {
			if t.agreed[n] {
				return nil
			}
			return r.obtainOn(ctx, n, b, life)
		})
	}
	return nil
}

func (r *redlock) release(ctx context.Context, b bid, p parting) error {
	t := r.ask(ctx, false, r.config.TTL, func(ctx context.Context, n *node) error { return n.release(ctx, b, p) })
	switch {
	case r.isOutvoted(t):
		return ErrLost
	case len(t.agreed)+t.refused < r.majority():
		return r.noMajority(t)
	}
	return nil
}

// tally is the nodes' answers to one call.
type tally struct {
	agreed   map[*node]bool
	refused  int
	failures []error
}

func (r *redlock) majority() int { return len(r.nodes)/2 + 1 }

func (r *redlock) isOutvoted(t tally) bool { return t.refused > len(r.nodes)-r.majority() }

func (r *redlock) isDecided(t tally) bool { return len(t.agreed) >= r.majority() || r.isOutvoted(t) }

// ask returns soon after the vote is decided; if hasty, as soon as a majority has agreed. If a
// majority has answered without deciding it, the rest get so much patience. The calls that are
// then in flight go on until their own deadline.
func (r *redlock) ask(ctx context.Context, hasty bool, patience time.Duration, f func(context.Context, *node) error) tally {
	type answer struct {
		node *node
		err  error
	}
	answers := make(chan answer, len(r.nodes))
	for _, n := range r.nodes {
		go func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(r.config.TTL/2, 2*time.Second))
			defer cancel()
			answers <- answer{n, f(ctx, n)}
		}()
	}
	t := tally{agreed: map[*node]bool{}}
	var enough, tooLong <-chan time.Time
	for range r.nodes {
		select {
		case a := <-answers:
			switch {
			case a.err == nil:
				t.agreed[a.node] = true
			case errors.Is(a.err, ErrHeld) || errors.Is(a.err, ErrLost):
				t.refused++
			default:
				t.failures = append(t.failures, a.err)
			}
		case <-tooLong:
			return t
		case <-enough:
			return t
		case <-ctx.Done():
			return t
		}
		if hasty && len(t.agreed) >= r.majority() {
			break
		}
		if tooLong == nil && len(t.agreed)+t.refused >= r.majority() {
			tooLong = time.After(patience)
		}
		if enough == nil && r.isDecided(t) {
			enough = time.After(min(stragglerPatience, r.config.TTL/10))
		}
	}
	return t
}

// noMajority wraps a lasting failure only if there are so many that waiting cannot help.
func (r *redlock) noMajority(t tally) error {
	cause := errNoAnswer
	var lasting []error
	for _, err := range t.failures {
		if isLasting(err) {
			lasting = append(lasting, err)
		} else {
			cause = err
		}
	}
	if len(lasting) > len(r.nodes)-r.majority() {
		cause = lasting[0]
	}
	return fmt.Errorf("only %d of %d Redlock nodes agreed, and %d must: %w", len(t.agreed), len(r.nodes), r.majority(), cause)
}
