package claim_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/testkit/await"
	"github.com/hashclaim/hashclaim/internal/testkit/queuetest"
	"github.com/hashclaim/hashclaim/internal/testkit/redistest"
	"github.com/hashclaim/hashclaim/model"
)

// proxied returns a client whose link to the server can be made to fail.
func (w *world) proxied() (*redis.Client, *redistest.Proxy) {
	proxy := redistest.NewProxy(w, w.server.Addr)
	return redistest.NewClient(w, proxy.Addr), proxy
}

// cutOffForGood silences the link of the only holder, and ends its leases and its lock as time would.
func (w *world) cutOffForGood(proxy *redistest.Proxy) {
	w.Helper()
	proxy.Silence()
	require.NoError(w, w.rdb.ClientKillByFilter(w.Context(), "TYPE", "normal").Err()) // A renewal may be on its way.
	queuetest.EndLeases(w, w.rdb, hash)
	require.NoError(w, w.rdb.Del(w.Context(), "lock:orders").Err())
}

// The modes share one test, since it takes a minute.
func TestHandlerRunsForTenLeases(t *testing.T) {
	t.Parallel()
	var ends []func()
	var w *world
	for _, m := range modes {
		each := m.startWorld(t)
		r, g, c := each.holdOne(claim.Config{Lease: keptLease, Poll: time.Second})
		each.replica(claim.Config{Lease: shortLease / 9, Poll: time.Second}, g.handle).run()
		w, ends = each, append(ends, func() {
			require.NoError(t, c.ctx.Err())
			c.succeed("once")
			r.next(claim.EventDone)
			each.requireDone("a", `{"v":1}`, `"once"`)
			assert.Empty(t, g)
		})
	}
	w.waitRenewals(30)
	for _, end := range ends {
		end()
	}
}

func TestSilenceCancelsTheHandlerAndItsLateResultIsRefused(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w, g := m.newWorld(t), newGate()
		w.put("a", `{"v":1}`)
		rdb, proxy := w.proxied()
		cutOff := w.replicaOn(rdb, claim.Config{Lease: keptLease}, g.deaf(t)).run()
		old := g.next(t)
		proxy.Silence()
		await.Until(t, "the lease to run out", func() bool { return w.show("a").State != model.Claimed })
		require.ErrorIs(t, context.Cause(old.ctx), claim.ErrLeaseLost, "cancelled by then")

		heir := w.replica(claim.Config{}, g.handle).run()
		fresh := g.next(t)
		assert.Equal(t, 2, fresh.Attempt)
		assert.Greater(t, fresh.Fence, old.Fence)
		assert.Equal(t, old.IdempotencyKey, fresh.IdempotencyKey)

		proxy.Restore()
		old.succeed("late")
		cutOff.next(claim.EventLost)
		assert.Contains(t, cutOff.log.String(), "refused")
		assert.Equal(t, model.Claimed, w.show("a").State)

		fresh.succeed("new")
		heir.next(claim.EventDone)
		w.requireDone("a", `{"v":1}`, `"new"`)
	})
}

func TestLateHolderIsRefusedThoughItsMarksWereWrittenBack(t *testing.T) {
	w, g := newWorld(t), newGate()
	w.put("a", `{"v":1}`)
	rdb, proxy := w.proxied()
	cutOff := w.replicaOn(rdb, claim.Config{Lease: shortLease, Workers: 1}, g.deaf(t)).run()
	old := g.next(t)
	proxy.Silence()
	await.Next(t, old.ctx.Done())
	copied := w.get("a")
	require.Equal(t, 1, w.replica(claim.Config{}, succeed).drain().Done)

	w.put("a", copied)
	old.succeed("late")
	proxy.Restore()
	cutOff.next(claim.EventLost)
	g.next(t).succeed("")
}

func TestLateResultCountsIfNobodyHasClaimedTheEntry(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w, g := m.newWorld(t), newGate()
		w.put("a", `{"v":1}`)
		rdb, proxy := w.proxied()
		r := w.replicaOn(rdb, claim.Config{Lease: shortLease}, g.deaf(t)).run()
		c := g.next(t)
		proxy.Silence()
		c.succeed("late")
		await.Until(t, "the lease to end", func() bool { return w.show("a").State == model.Pending })
		// A scanner that has yet to notice the outage would take the entry over. Its probes name no hash.
		for probes := 0; probes < 2; {
			if e := await.Next(t, r.events); e.Kind == claim.EventRedisError && e.Hash == "" {
				probes++
			}
		}
		proxy.Restore()
		r.next(claim.EventDone)
		w.requireDone("a", `{"v":1}`, `"late"`)
		assert.Empty(t, g)
	})
}

func TestRenewalGoesOnPastALostReply(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w, g := m.newWorld(t), newGate()
		w.put("a", `{"v":1}`)
		rdb, proxy := w.proxied()
		w.replicaOn(rdb, claim.Config{Workers: 1, Lease: keptLease}, g.handle).run()
		c := g.next(t)
		swallowed := proxy.SwallowReply(renewCall)
		w.askRenewal() // An early one leaves the next try most of the lease.
		await.Next(t, swallowed)
		w.waitRenewals(4)
		require.NoError(t, c.ctx.Err())
	})
}

func TestLostReplies(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		for name, lose := range map[string]func(*redistest.Proxy) <-chan struct{}{
			"claim, cut":          func(p *redistest.Proxy) <-chan struct{} { return p.CutReply(claimCall) },
			"claim, swallowed":    func(p *redistest.Proxy) <-chan struct{} { return p.SwallowReply(claimCall) },
			"finalize, cut":       func(p *redistest.Proxy) <-chan struct{} { return p.CutReply(finalizeCall) },
			"finalize, swallowed": func(p *redistest.Proxy) <-chan struct{} { return p.SwallowReply(finalizeCall) },
		} {
			// With the long lease go-redis resends the call; with the short one our own patience ends first.
			for resender, config := range map[string]claim.Config{"go-redis": {}, "we": {Lease: keptLease}} {
				t.Run(name+", "+resender, func(t *testing.T) {
					w := m.newWorld(t)
					written := w.fill(hash, 20, `{"Id":%d}`)
					rdb, proxy := w.proxied()
					lost := lose(proxy)
					var handled counter
					summary := w.replicaOn(rdb, config, handled.handle).drain()
					await.Next(t, lost)
					handled.requireOnce(t, written)
					assert.Equal(t, 20, summary.Done)
					assert.Zero(t, summary.Lost+summary.Dropped)
				})
			}
		}
	})
}

func TestEveryCallSentTwice(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		for name, format := range map[string]string{"plain": `{"Id":%d}`, "referred": `{"Id":%d} `} {
			t.Run(name, func(t *testing.T) {
				w := m.newWorld(t)
				written := w.fill(hash, 700, format)
				rdb := w.server.Client()
				rdb.AddHook(redistest.SendTwice)
				var handled counter
				var retried atomic.Bool
				summary := w.replicaOn(rdb, claim.Config{}, func(ctx context.Context, e model.Entry) (claim.Result, error) {
					if retried.CompareAndSwap(false, true) {
						return claim.Result{}, claim.RetryAfter(0, nil)
					}
					return handled.handle(ctx, e)
				}).drain()
				handled.requireOnce(t, written)
				assert.Equal(t, 700, summary.Done)
				assert.Zero(t, summary.Lost+summary.Dropped)
			})
		}
	})
}

func TestProducerWritesBetweenAClaimAndItsResend(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w := m.newWorld(t)
		w.put("a", `{"v":1}`)
		rdb := w.server.Client()
		var done atomic.Bool
		rdb.AddHook(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
			err := send()
			if err == nil && isCall(cmd, claimCall) && done.CompareAndSwap(false, true) {
				w.put("a", `{"v":2}`)
				return send()
			}
			return err
		}))
		var handled counter
		w.replicaOn(rdb, claim.Config{}, handled.handle).drain()
		handled.requireOnce(t, map[string]string{"a": `{"v":2}`})
	})
}

func TestOurKeysAreDeletedUnderAHandler(t *testing.T) {
	w := newWorld(t)
	r, g, c := w.holdOne(claim.Config{Lease: keptLease})
	w.replica(claim.Config{Lease: keptLease}, g.handle).run()
	require.NoError(t, w.rdb.Del(t.Context(), w.rdb.Keys(t.Context(), "locked_*").Val()...).Err())
	w.waitLooks(20)
	w.askRenewal() // This one only restores the record, and an early one leaves the next most of the lease.
	w.waitRenewals(4)
	require.NoError(t, c.ctx.Err())
	assert.Empty(t, g)

	require.NoError(t, w.rdb.Del(t.Context(), w.rdb.Keys(t.Context(), "locked_*").Val()...).Err())
	c.finish(claim.Result{}, claim.RetryAfter(0, errors.New("again")))
	r.next(claim.EventRetry)
	assert.Greater(t, g.next(t).Fence, c.Fence)
}

func TestLeaseIsTakenOverThoughCallsFailNowAndThen(t *testing.T) {
	w, g := newWorld(t), newGate()
	w.put("a", `{"v":1}`)
	link := redistest.NewProxy(t, w.server.Addr)
	w.replicaOn(redistest.NewClient(t, link.Addr), claim.Config{}, g.handle).run()
	g.next(t)
	link.Silence()
	queuetest.EndLeases(t, w.rdb, hash)

	var looks atomic.Int32
	rdb := w.clientWith(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		if isCall(cmd, `"spare_leases":`) && looks.Add(1)%5 == 1 {
			return errLink
		}
		return send()
	}))
	assert.Equal(t, 1, w.replicaOn(rdb, claim.Config{Poll: forever}, succeed).drain().Done)
}

func TestResultWaitsForARestart(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w := m.newWorld(t, "--appendonly", "yes", "--appendfsync", "always")
		r, g, c := w.holdOne(claim.Config{})
		w.server.Kill()
		c.succeed("kept")
		r.next(claim.EventRedisError)
		w.server.Restart()
		r.next(claim.EventDone)
		w.requireDone("a", `{"v":1}`, `"kept"`)
		assert.Empty(t, g)
	})
}

func TestMaxmemory(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w := m.newWorld(t)
		written := w.fill(hash, 600, `{"Id":%d}`)
		require.NoError(t, w.rdb.ConfigSet(t.Context(), "maxmemory", "1").Err())
		r := w.replica(claim.Config{}, succeed).run()
		r.log.WaitFor(t, "maxmemory")
		assert.Equal(t, written, w.all())
		r.stop()

		assert.Equal(t, 600, w.replica(claim.Config{OnDone: claim.OnDoneDelete}, succeed).drain().Done)
	})
}

func TestFiguresCountTheEntriesOfExpiredLeasesAsPending(t *testing.T) {
	w, g := newWorld(t), newGate()
	w.put("a", `{}`)
	rdb, proxy := w.proxied()
	w.replicaOn(rdb, claim.Config{Lease: shortLease}, g.handle).run()
	g.next(t)
	proxy.Silence()
	await.Until(t, "the lease to end", func() bool { return w.figures().Status == claim.Status{Hash: hash, Total: 1, Pending: 1} })
	proxy.Restore()
}
