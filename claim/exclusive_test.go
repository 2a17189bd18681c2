package claim_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/testkit/await"
	"github.com/hashclaim/hashclaim/internal/testkit/redistest"
	"github.com/hashclaim/hashclaim/lock"
	"github.com/hashclaim/hashclaim/model"
)

func newExclusiveWorld(t *testing.T) *world { return modes["exclusive"].newWorld(t) }

func TestExclusiveReplicasNeverOverlap(t *testing.T) {
	w := newExclusiveWorld(t)
	written := w.fill(hash, 2000, `{"Id":%d}`)
	var handled counter
	var mu sync.Mutex
	running := map[int]int{}
	step := func(replica, by int) {
		mu.Lock()
		defer mu.Unlock()
		if running[replica] += by; running[replica] == 0 {
			delete(running, replica)
		}
		assert.LessOrEqual(t, len(running), 1)
	}

	var replicas sync.WaitGroup
	for i := range 3 {
		r := w.replica(claim.Config{}, func(ctx context.Context, e model.Entry) (claim.Result, error) {
			step(i, 1)
			defer step(i, -1)
			assert.EqualValues(t, 1, w.rdb.Exists(ctx, "lock:orders").Val())
			return handled.handle(ctx, e)
		})
		replicas.Go(func() {
			_, err := r.tryDrain()
			assert.NoError(t, err)
		})
	}
	replicas.Wait()
	handled.requireOnce(t, written)
	assert.Zero(t, w.rdb.Exists(t.Context(), "lock:orders").Val())
}

func TestLockedHashIsSkippedAndAnIdleOneIsLetGo(t *testing.T) {
	w, g := newExclusiveWorld(t), newGate()
	w.fill(hash, 1, `{"Id":%d}`)
	w.fill("other", 1, `{"Id":%d}`)
	w.rdb.SetNX(t.Context(), "lock:orders", "backup", forever)
	w.replica(claim.Config{Hashes: []string{hash, "other"}}, g.handle).run()
	assert.Equal(t, "other", g.next(t).Hash)
	w.waitLooks(5)
	assert.Empty(t, g)

	w.rdb.Del(t.Context(), "lock:orders")
	g.next(t).succeed("")
	ctx, cancel := context.WithTimeout(t.Context(), await.Limit)
	defer cancel()
	require.NoError(t, lock.New(w.rdb, lock.Config{}).Do(ctx, hash, func(context.Context) error { return nil }))
}

func TestLosingTheLockCancelsThePass(t *testing.T) {
	w := newExclusiveWorld(t)
	r, g, c := w.holdOne(claim.Config{Lease: keptLease})
	w.rdb.Set(t.Context(), "lock:orders", "another", forever)
	r.next(claim.EventReleased)
	require.ErrorIs(t, context.Cause(c.ctx), claim.ErrLeaseLost)
	assert.Equal(t, "another", w.rdb.Get(t.Context(), "lock:orders").Val())

	w.rdb.Del(t.Context(), "lock:orders")
	assert.Equal(t, 2, g.next(t).Attempt)
}

func TestLockIsTakenThoughThatTakesAThirdOfTheLease(t *testing.T) {
	const lease = keptLease
	w := newWorld(t)
	w.put("a", `{"v":1}`)
	rdb := w.clientWith(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		if cmd.Name() == "evalsha" && isCall(cmd, "lock_fence") {
			time.Sleep(lease/3 + lease/60) // as a slow link would
		}
		return send()
	}))
	assert.Equal(t, 1, w.replicaOn(rdb, claim.Config{Exclusive: true, Lease: lease}, succeed).drain().Done)
}

func TestDeniedLockIsAnErrorAtStartup(t *testing.T) {
	w := newExclusiveWorld(t)
	require.NoError(t, w.rdb.ACLSetUser(t.Context(), "app", "on", ">pw", "~orders", "~locked_*", "+@all").Err())
	rdb := redis.NewClient(&redis.Options{Addr: w.server.Addr, Username: "app", Password: "pw"})
	defer func() { _ = rdb.Close() }()
	_, err := w.replicaOn(rdb, claim.Config{}, succeed).tryDrain()
	require.ErrorContains(t, err, "~lock*")
}

func TestLockThatCanNeverBeHadEndsADrain(t *testing.T) {
	w := newExclusiveWorld(t)
	w.fill("other", 1, `{"Id":%d}`)
	w.put("a", `{"v":1}`)
	require.NoError(t, w.rdb.ACLSetUser(t.Context(), "app", "on", ">pw", "~orders", "~locked_*", "~*other*", "allchannels", "+@all").Err())
	rdb := redis.NewClient(&redis.Options{Addr: w.server.Addr, Username: "app", Password: "pw"})
	defer func() { _ = rdb.Close() }()
	summary, err := w.replicaOn(rdb, claim.Config{Hashes: []string{"other", hash}}, succeed).tryDrain()
	require.ErrorContains(t, err, `hash "orders": its lock is denied`)
	assert.Equal(t, 1, summary.Done)
}

func TestFinishedHashIsLetGoWhileTheWorkersAreBusyElsewhere(t *testing.T) {
	w, g := newExclusiveWorld(t), newGate()
	w.put("a", `{"v":1}`)
	w.fill("other", 1, `{"Id":%d}`)
	w.replica(claim.Config{Hashes: []string{hash, "other"}, Workers: 1}, g.handle).run()
	first := g.next(t)
	first.succeed("")
	g.next(t)
	await.Until(t, "the release", func() bool { return w.rdb.Exists(t.Context(), "lock:"+first.Hash).Val() == 0 })
}
