package claim_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/testkit/await"
	"github.com/hashclaim/hashclaim/internal/testkit/redistest"
	"github.com/hashclaim/hashclaim/model"
)

var errDown = errors.New("the service is down")

// service is a handler that fails until it is up.
type service struct {
	up    atomic.Bool
	calls atomic.Int64
}

func (s *service) handle(context.Context, model.Entry) (claim.Result, error) {
	if s.calls.Add(1); !s.up.Load() {
		return claim.Result{}, errDown
	}
	return claim.Result{}, nil
}

// spending is handle, but only the first n errors spend an attempt. So no entry runs out of them, however long the outage.
func (s *service) spending(n int64) claim.Handler {
	return func(ctx context.Context, e model.Entry) (claim.Result, error) {
		result, err := s.handle(ctx, e)
		if err != nil && s.calls.Load() > n {
			err = claim.RetryAfter(0, err)
		}
		return result, err
	}
}

func (w *world) attempts() (sum int) {
	for info, err := range w.client.List(w.Context(), hash, claim.ListOptions{}) {
		require.NoError(w, err)
		sum += info.Attempts
	}
	return sum
}

func TestOpenBreakerRunsTrialsOnTheEntriesThatHaveFailedLeast(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w, s := m.newWorld(t), &service{}
		w.fill(hash, 100, `{"Id":%d}`)
		r := w.replica(claim.Config{Breaker: 5, Workers: 2, Backoff: time.Millisecond, MaxBackoff: 2 * time.Millisecond, MaxAttempts: 5}, s.spending(60)).run()
		r.next(claim.EventBreakerOpened)
		await.Until(t, "trials", func() bool { return s.calls.Load() >= 40 })
		await.Until(t, "the breaker in the status", func() bool { return w.status().Breaker != nil })
		assert.Equal(t, errDown.Error(), w.status().Breaker.Error)
		s.up.Store(true)
		r.next(claim.EventBreakerClosed)
		await.Until(t, "all done", func() bool { return w.status().Done == 100 })
		await.Until(t, "a status without it", func() bool { return w.status().Breaker == nil })
		assert.Contains(t, r.log.String(), "the breaker is open")
	})
}

func TestOnlyTrialsSpendAttemptsAndOneRunsAtATime(t *testing.T) {
	w, g := newWorld(t), newGate()
	w.fill(hash, 8, `{"Id":%d}`)
	r := w.replica(claim.Config{Breaker: 1, Workers: 4, MaxActive: 4, Backoff: time.Millisecond}, g.handle).run()
	first := []*call{g.next(t), g.next(t), g.next(t), g.next(t)}
	first[0].finish(claim.Result{}, errDown)
	r.next(claim.EventBreakerOpened)
	for _, c := range first[1:] {
		c.finish(claim.Result{}, errDown)
	}
	trial := g.next(t)
	await.Until(t, "the outcomes", func() bool { return w.status().Claimed == 1 })
	assert.Equal(t, 2, w.attempts(), "the first failure and the trial; those that were under way when it opened spent none")

	for range 3 {
		w.waitLooks(5)
		assert.Empty(t, g)
		trial.finish(claim.Result{}, errDown)
		trial = g.next(t)
		assert.Equal(t, 1, trial.Attempt, "another has failed less")
	}
	trial.succeed("up")
	for range 4 {
		g.next(t)
	}
}

func TestEntriesThatAlwaysFailStillEndUnderABreaker(t *testing.T) {
	withEitherMarks(t, func(t *testing.T, w *world) {
		w.fill(hash, 12, `{"Id":%d}`)
		config := claim.Config{Breaker: 3, Backoff: time.Millisecond, MaxBackoff: time.Millisecond, MaxAttempts: 3}
		r := w.replica(config, (&service{}).handle)
		assert.Equal(t, 12, r.drain().Failed)
		r.next(claim.EventBreakerOpened)
		r.next(claim.EventBreakerClosed)
	})
}

func TestWhatCountsTowardsTheBreaker(t *testing.T) {
	t.Parallel()
	bad, later := claim.Permanent(errDown), claim.RetryAfter(forever, errDown)
	for name, c := range map[string]struct {
		outcomes []error
		opens    bool
	}{
		"errors":                  {[]error{errDown, errDown, errDown}, true},
		"requests to come later":  {[]error{later, later, later}, true},
		"errors around a bad one": {[]error{errDown, bad, errDown, errDown}, true},
		"bad entries":             {[]error{bad, bad, bad, bad}, false},
		"errors around a success": {[]error{errDown, errDown, nil, errDown, errDown}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.fill(hash, len(c.outcomes), `{"Id":%d}`)
			var calls atomic.Int64
			r := w.replica(claim.Config{Breaker: 3, Workers: 1, Backoff: forever, Limit: len(c.outcomes)}, func(context.Context, model.Entry) (claim.Result, error) {
				return claim.Result{}, c.outcomes[calls.Add(1)-1]
			})
			r.drain()
			assert.Equal(t, c.opens, strings.Contains(r.log.String(), "the breaker is open"))
		})
	}
	t.Run("one entry, again and again", func(t *testing.T) {
		w := newWorld(t)
		w.put("a", `{}`)
		r := w.replica(claim.Config{Breaker: 2, Backoff: time.Millisecond, MaxAttempts: 5}, (&service{}).handle)
		r.drain()
		assert.NotContains(t, r.log.String(), "breaker")
	})
}

func TestBreakerHoldsBackOneHashAlone(t *testing.T) {
	w := newWorld(t)
	w.fill(hash, 50, `{"Id":%d}`)
	var others atomic.Int64
	config := claim.Config{Hashes: []string{hash, "other"}, Breaker: 2, Backoff: forever}
	r := w.replica(config, func(_ context.Context, e model.Entry) (claim.Result, error) {
		if e.Hash == hash {
			return claim.Result{}, errDown
		}
		others.Add(1)
		return claim.Result{}, nil
	}).run()
	r.next(claim.EventBreakerOpened)
	w.fill("other", 50, `{"Id":%d}`)
	await.Until(t, "the other hash", func() bool { return others.Load() == 50 })
	assert.NotContains(t, r.log.String(), "the breaker is closed")
}

func TestBatchesAreFullAgainOnceTheBreakerCloses(t *testing.T) {
	w := newWorld(t)
	w.fill(hash, 401, `{"Id":%d}`)
	var up atomic.Bool
	b := &batches{fail: func([]model.Entry) error {
		if up.Load() {
			return nil
		}
		return errDown
	}}
	config := claim.Config{Batch: 20, BatchWait: forever, Workers: 1, Breaker: 3, Backoff: time.Millisecond, MaxBackoff: 5 * time.Millisecond}
	r := w.batchReplica(config, b.handle).run()
	r.next(claim.EventBreakerOpened)
	await.Until(t, "trials", func() bool { return len(b.sizes()) > 10 })
	assert.Equal(t, []int{1, 1, 1, 1}, b.sizes()[6:10])
	up.Store(true)
	await.Until(t, "all done", func() bool { return w.status().Done == 401 }) // A trial, and 20 full calls.
}

func TestErrorsOfOneCauseAreLoggedAFewTimesAndThenCounted(t *testing.T) {
	w := newWorld(t)
	w.fill(hash, 50, `{"Id":%d}`)
	r := w.replica(claim.Config{MaxAttempts: 1}, func(_ context.Context, e model.Entry) (claim.Result, error) {
		if e.Field == "49" {
			return claim.Result{}, errors.New("another cause")
		}
		return claim.Result{}, fmt.Errorf("request %s was refused", e.IdempotencyKey)
	})
	r.drain()
	log := r.log.String()
	assert.Contains(t, log, "another cause")
	counted := 0
	for line := range strings.Lines(log) {
		if _, after, found := strings.Cut(line, "more_times="); found {
			var n int
			_, err := fmt.Sscan(after, &n)
			require.NoError(t, err)
			counted += n
		}
	}
	assert.Equal(t, 49-5, counted)
}

func TestPauseThatATrialAsksForHoldsThoughACallFails(t *testing.T) {
	w := newWorld(t)
	w.fill(hash, 5, `{"Id":%d}`)
	var hasFailed atomic.Bool
	var trials atomic.Int32
	rdb := w.clientWith(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		if isCall(cmd, `"event":"failed"`) && hasFailed.CompareAndSwap(false, true) {
			return errLink
		}
		return send()
	}))
	isOpen := func() bool { return w.rdb.Exists(t.Context(), "locked_breakers:{orders}").Val() == 1 }
	w.replicaOn(rdb, claim.Config{Breaker: 2, Workers: 1, Backoff: time.Millisecond}, func(context.Context, model.Entry) (claim.Result, error) {
		if !isOpen() {
			return claim.Result{}, errDown
		}
		trials.Add(1)
		return claim.Result{}, claim.RetryAfter(forever, errDown)
	}).run()
	await.Until(t, "the trial's verdict", func() bool { return strings.Contains(w.stored("locked_breakers:{orders}")[""], `"trials":1`) })
	assert.EqualValues(t, 1, trials.Load())
}

func TestOperatorCanCloseTheBreaker(t *testing.T) {
	t.Parallel()
	for name, act := range map[string]func(*world){
		"retry": func(w *world) { w.retry(claim.RetryOptions{Waiting: true}) },
		"resume": func(w *world) {
			_, err := w.client.Resume(w.Context(), hash)
			require.NoError(w, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, g := newWorld(t), newGate()
			w.fill(hash, 2, `{"Id":%d}`)
			r := w.replica(claim.Config{Breaker: 1, Workers: 1}, g.handle).run()
			g.next(t).finish(claim.Result{}, claim.RetryAfter(forever, errDown))
			await.Until(t, "the breaker", func() bool { s := w.status(); return s.Breaker != nil && s.Waiting == 1 })
			act(w)
			r.next(claim.EventBreakerClosed)
			g.next(t)
		})
	}
}

func TestBreakerIsOneForAllReplicas(t *testing.T) {
	w, g := newWorld(t), newGate()
	w.fill(hash, 10, `{"Id":%d}`)
	opener := w.replica(claim.Config{Breaker: 1, Workers: 1, Backoff: time.Millisecond}, g.handle).run()
	g.next(t).finish(claim.Result{}, errDown)
	trial := g.next(t)
	other := w.replica(claim.Config{}, g.handle).run()
	other.next(claim.EventBreakerOpened)
	w.waitLooks(10)
	require.Empty(t, g, "a replica without the setting keeps to the one trial too")

	trial.succeed("")
	opener.next(claim.EventBreakerClosed)
	other.next(claim.EventBreakerClosed)
	for range 9 {
		g.next(t)
	}
}

func TestSuccessThatBeganBeforeTheBreakerOpenedDoesNotCloseIt(t *testing.T) {
	w, g := newWorld(t), newGate()
	w.fill(hash, 10, `{"Id":%d}`)
	r := w.replica(claim.Config{Breaker: 1, Workers: 2, Backoff: forever}, g.handle).run()
	failing, early := g.next(t), g.next(t)
	failing.finish(claim.Result{}, claim.RetryAfter(forever, errDown))
	r.next(claim.EventBreakerOpened)
	early.succeed("")
	r.next(claim.EventDone)
	w.waitLooks(10)
	assert.NotNil(t, w.status().Breaker)
	assert.Empty(t, g)
}

func TestBreakerTriesWithinTenSecondsHoweverLongTheBackoff(t *testing.T) {
	w, g := newWorld(t), newGate()
	w.fill(hash, 10, `{"Id":%d}`)
	r := w.replica(claim.Config{Breaker: 1, Workers: 1, Backoff: forever}, g.handle).run()
	g.next(t).finish(claim.Result{}, errDown)
	r.next(claim.EventBreakerOpened)
	var breaker struct {
		Since   int64
		TrialAt int64 `json:"trial_at"`
	}
	require.NoError(t, json.Unmarshal([]byte(w.rdb.HGet(t.Context(), "locked_breakers:{orders}", "").Val()), &breaker))
	assert.Less(t, breaker.TrialAt-breaker.Since, int64(10_000))
}
