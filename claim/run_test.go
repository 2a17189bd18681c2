package claim_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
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

func TestReplicasHandleEachEntryOnce(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		for _, size := range []int{1, 100, 400, 5000} {
			t.Run(fmt.Sprint(size), func(t *testing.T) {
				w := m.newWorld(t)
				written := w.fill(hash, size, `{"Id":%d}`)
				var handled counter
				var replicas sync.WaitGroup
				for range 3 {
					r := w.replica(claim.Config{Workers: 16}, handled.handle)
					replicas.Go(func() {
						summary, err := r.tryDrain()
						assert.NoError(t, err)
						assert.Equal(t, []claim.Status{{Hash: hash, Total: size, Done: size}}, summary.Hashes)
					})
				}
				replicas.Wait()
				handled.requireOnce(t, written)
			})
		}
	})
}

func TestShutdown(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w, g := m.newWorld(t), newGate()
		written := w.fill(hash, 5, `{"Id":%d}`)
		r := w.replica(claim.Config{Workers: 2, Grace: forever, MaxAttempts: 1}, g.handle).run()
		quick, slow := g.next(t), g.next(t)
		r.cancel()
		r.log.WaitFor(t, "stopping")
		require.NoError(t, quick.ctx.Err())
		quick.succeed("in time")
		r.next(claim.EventDone)

		r.SkipGrace()
		require.NoError(t, await.Next(t, r.ended))
		require.ErrorIs(t, context.Cause(slow.ctx), claim.ErrShutdown)
		assert.Empty(t, g, "nothing more was started")
		assert.Equal(t, written[slow.Field], w.get(slow.Field))

		delete(written, quick.Field)
		var handled counter
		w.replica(claim.Config{}, handled.handle).drain()
		handled.requireOnce(t, written)
	})
}

func TestGraceEndsByItself(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w := m.newWorld(t)
		r, _, _ := w.holdOne(claim.Config{Grace: 10 * time.Millisecond})
		r.stop()
		assert.Equal(t, claim.Status{Hash: hash, Total: 1, Pending: 1}, w.status())
	})
}

func TestShutdownEndsThoughRedisIsSilent(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w, g := m.newWorld(t), newGate()
		w.put("a", `{"v":1}`)
		rdb, proxy := w.proxied()
		r := w.replicaOn(rdb, claim.Config{Grace: -1}, g.handle).run()
		g.next(t)
		proxy.Silence()
		r.stop()
		assert.Contains(t, r.log.String(), "could not be delivered")
	})
}

func TestCancelledDrainSaysSo(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w := m.newWorld(t)
		w.put("a", `{"v":1}`)
		ctx, cancel := context.WithCancel(t.Context())
		summary, err := w.replica(claim.Config{Backoff: forever}, func(context.Context, model.Entry) (claim.Result, error) {
			cancel()
			return claim.Result{}, errors.New("later")
		}).Drain(ctx)
		require.ErrorIs(t, err, context.Canceled)
		assert.False(t, summary.Drained)
		assert.Equal(t, 1, summary.Retried)
	})
}

func TestLimit(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w := m.newWorld(t)
		w.fill(hash, 300, `{"Id":%d}`)
		summary := w.replica(claim.Config{Limit: 13}, succeed).drain()
		assert.False(t, summary.Drained)
		require.NoError(t, w.replica(claim.Config{Limit: 2}, succeed).Run(t.Context()))
		assert.Equal(t, claim.Status{Hash: hash, Total: 300, Done: 15, Pending: 285}, w.status())
		assert.Equal(t, 285, w.replica(claim.Config{Limit: 1000}, succeed).drain().Done)
		w.put("last", `{"v":1}`)
		assert.True(t, w.replica(claim.Config{Limit: 1}, succeed).drain().Drained, "the limit left nothing open")
	})
}

func TestLimitLeavesOutAnEntryThatIsGivenBackUnstarted(t *testing.T) {
	w := newWorld(t)
	w.fill(hash, 5, `{"Locked":false,"Id":%d}`) // A handler waits for marks that the claim script cannot write.
	rdb := w.clientWith(afterReply(`"unmarked":`, func() { w.rdb.HDel(t.Context(), hash, "0") }))
	assert.Equal(t, 2, w.replicaOn(rdb, claim.Config{Limit: 2}, succeed).drain().Done)
}

func TestReplicaDoesNotHoard(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		for _, size := range []int{4, 2000} {
			t.Run(fmt.Sprint(size), func(t *testing.T) {
				w, g := m.newWorld(t), newGate()
				w.fill(hash, size, `{"Id":%d} `)
				w.replica(claim.Config{Workers: 2}, g.handle).run()
				g.next(t)
				g.next(t)
				assert.Equal(t, 2, w.status().Claimed)

				w.exclusive = false // An exclusive replica would wait for the first one's pass.
				other := w.replica(claim.Config{}, succeed).run()
				for range size - 2 {
					other.next(claim.EventDone)
				}
			})
		}
	})
}

func TestHashesTakeTurns(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w, g := m.newWorld(t), newGate()
		w.fill("busy", 5000, `{"Id":%d}`)
		w.fill(hash, 5, `{"Id":%d}`)
		r := w.replica(claim.Config{Hashes: []string{"busy", hash, "busy"}, Workers: 1, Limit: 20}, g.handle).run()
		first := g.next(t)
		// Each hash is scanned by itself, and has no turn before that.
		await.Until(t, "both queues", func() bool { return w.queued() > 0 && w.rdb.Exists(t.Context(), "locked_ready:{busy}").Val() == 1 })
		w.waitLooks(3)
		first.succeed("")
		for range 19 {
			g.next(t).succeed("")
		}
		require.NoError(t, await.Next(t, r.ended))
		assert.Equal(t, 5, w.status().Done)
	})
}

func TestPlainWriteToALargeDoneHashIsPickedUp(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w, g := m.newWorld(t), newGate()
		w.fill(hash, 3000, `{"Id":%d}`)
		w.replica(claim.Config{Workers: 128}, succeed).drain()
		w.replica(claim.Config{}, g.handle).run()
		for _, field := range []string{"new", "7"} {
			w.put(field, `{"v":2}`)
			assert.Equal(t, field, g.next(t).Field)
		}
	})
}

func TestPublishWakesAReplica(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w, g := m.newWorld(t), newGate()
		w.replica(claim.Config{Poll: forever, Prefix: "test:"}, g.handle).run()
		const channel = "test:locked_wake:orders"
		await.Until(t, "the subscription", func() bool { return w.rdb.PubSubNumSub(t.Context(), channel).Val()[channel] == 1 })
		w.waitLooks(1)
		for field, message := range map[string]string{"named": "named", "unnamed": ""} {
			w.put(field, `{"v":1}`)
			w.rdb.Publish(t.Context(), channel, message)
			assert.Equal(t, field, g.next(t).Field)
		}
		for _, key := range w.rdb.Keys(t.Context(), "*").Val() {
			assert.True(t, key == hash || strings.HasPrefix(key, "test:lock"), key)
		}
	})
}

// smallCalls checks that no script takes or returns much more than its budget.
func smallCalls(t *testing.T) redis.Hook {
	return redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		err := send()
		if reply, isScript := cmd.(*redis.Cmd); isScript && err == nil {
			assert.Less(t, len(fmt.Sprint(reply.Val())), 3<<20, "reply")
			assert.Less(t, len(fmt.Sprint(cmd.Args()...)), 3<<20, "arguments")
		}
		return err
	})
}

func TestNoScriptReadsMuchMoreThanAMebibyte(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w := m.newWorld(t)
		const size = 100 << 10 // HSCAN gives a bucket whole, and Valkey's can hold over ten entries.
		written := w.fill(hash, 120, `{"Id":%d,"Pad":"`+strings.Repeat("x", size)+`"}`)
		rdb := w.server.Client()
		rdb.AddHook(smallCalls(t))
		var handled counter
		w.replicaOn(rdb, claim.Config{Workers: 64}, handled.handle).drain()
		handled.requireOnce(t, written)
		assert.Zero(t, w.calls("hgetall"))
	})
}

func TestNamesOfAnyShape(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w := m.newWorld(t)
		names := []string{"", "a}b", "{t1}:orders", "{}x", "a{b", "\x00\xff *?[", "名"}
		for _, name := range names {
			for _, field := range names {
				require.NoError(t, w.rdb.HSet(t.Context(), name, field, `{"v":1}`).Err())
			}
		}
		rdb := w.server.Client()
		rdb.AddHook(redistest.SendTwice)
		summary := w.replicaOn(rdb, claim.Config{Hashes: names}, succeed).drain()
		assert.Equal(t, len(names)*len(names), summary.Done)
	})
}

func TestStartupErrors(t *testing.T) {
	w := newWorld(t)
	start := func(rdb redis.UniversalClient) error {
		return w.replicaOn(rdb, claim.Config{}, succeed).Run(t.Context())
	}
	as := func(user, password string) redis.UniversalClient {
		rdb := redis.NewClient(&redis.Options{Addr: w.server.Addr, Username: user, Password: password})
		t.Cleanup(func() { _ = rdb.Close() })
		return rdb
	}

	silent, proxy := w.proxied()
	proxy.Silence()
	require.ErrorContains(t, start(silent), proxy.Addr)

	require.NoError(t, w.rdb.ACLSetUser(t.Context(), "timeless", "on", ">s3cret", "~*", "+@all", "-time").Err())
	require.NoError(t, w.rdb.ACLSetUser(t.Context(), "narrow", "on", ">s3cret", "~orders", "+@all").Err())
	require.ErrorContains(t, start(as("timeless", "s3cret")), "TIME")
	require.ErrorContains(t, start(as("narrow", "s3cret")), "~locked_*")
	err := start(as("narrow", "wr0ng"))
	require.ErrorContains(t, err, w.server.Addr)
	assert.NotContains(t, err.Error(), "wr0ng")

	w.rdb.RPush(t.Context(), hash, "x")
	require.ErrorContains(t, start(w.rdb), `hash "orders": the key holds a list, not a hash`)
	assert.Equal(t, []string{hash}, w.rdb.Keys(t.Context(), "*").Val())
}

func TestConfigErrorsNameTheField(t *testing.T) {
	rdb := redis.NewClient(&redis.Options{}) // It is never used.
	for field, config := range map[string]claim.Config{
		"Workers": {Workers: -1}, "Lease": {Lease: time.Millisecond}, "Prefix": {Prefix: "{a}"}, "Members": {Members: []string{"A"}},
		"OnChange": {OnChange: claim.OnChangeKeep, OnDone: claim.OnDoneDelete}, "OnDone": {OnDone: "drop"}, "MaxSize": {MaxSize: -1},
		"Marks": {Marks: "outside"}, "Every": {Every: time.Second, OnDone: claim.OnDoneDelete},
	} {
		config.Hashes = []string{hash}
		_, err := claim.New(rdb, config, succeed)
		problem, isConfig := errors.AsType[*claim.ConfigError](err)
		require.True(t, isConfig, field)
		assert.Equal(t, field, problem.Field)
	}
}
