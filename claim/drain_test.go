package claim_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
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

// afterReply is a hook that calls then once, before the first reply with this text is delivered.
func afterReply(text string, then func()) redistest.ScriptHook {
	var isUsed atomic.Bool
	return func(cmd redis.Cmder, send func() error) error {
		err := send()
		if strings.Contains(fmt.Sprint(cmd.(*redis.Cmd).Val()), text) && isUsed.CompareAndSwap(false, true) {
			then()
		}
		return err
	}
}

// probeHook calls before ahead of each read of the hashes' lengths, which fails with its error.
type probeHook struct {
	redistest.ScriptHook
	before func() error
}

func (h probeHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if cmds[0].Name() != "hlen" {
			return h.ScriptHook.ProcessPipelineHook(next)(ctx, cmds)
		}
		if err := h.before(); err != nil {
			return err
		}
		return next(ctx, cmds)
	}
}

func TestDrainFindsAnOverwriteThoughItsLastCheckFails(t *testing.T) {
	w := newSidecarWorld(t)
	w.put("a", `{"v":1}`)
	var failures atomic.Int32
	overwrite := afterReply(`"answered":1`, func() {
		failures.Store(2)
		w.put("a", `{"v":2}`)
	})
	rdb := w.clientWith(probeHook{overwrite, func() error {
		if failures.Add(-1) >= 0 {
			return io.ErrUnexpectedEOF
		}
		return nil
	}})
	assert.Equal(t, 2, w.replicaOn(rdb, claim.Config{Poll: forever}, succeed).drain().Done)
}

func TestDrainOfAPausedHashWaitsForAnOverwriteOnItsLastPage(t *testing.T) {
	w := newSidecarWorld(t)
	w.fill(hash, 2000, `{"Id":%d}`)
	w.replica(claim.Config{}, succeed).drain()
	_, err := w.client.Pause(t.Context(), hash)
	require.NoError(t, err)
	var fieldsAndValues []string
	for cursor := uint64(0); cursor != 0 || fieldsAndValues == nil; {
		var page []string
		page, cursor, err = w.rdb.HScan(t.Context(), hash, cursor, "", 100).Result()
		require.NoError(t, err)
		fieldsAndValues = append(fieldsAndValues, page...)
	}
	w.put(fieldsAndValues[len(fieldsAndValues)-2], `{"Id":"new"}`)

	resume := afterReply(`"queued":1`, func() {
		_, err := w.client.Resume(t.Context(), hash)
		assert.NoError(t, err)
	})
	assert.Equal(t, 1, w.replicaOn(w.clientWith(resume), claim.Config{Poll: forever}, succeed).drain().Done)
}

func TestStrictDrainGoesOnOnceTheFailureThatHeldItIsMended(t *testing.T) {
	w := newSidecarWorld(t)
	w.put("a", `{"n":1,"bad":true}`)
	w.put("b", `{"n":2}`)
	rdb := w.clientWith(afterReply(`"held_up":true`, func() { w.put("a", `{"n":1}`) }))
	summary := w.replicaOn(rdb, claim.Config{Poll: forever, OrderBy: "n", StrictOrder: true}, func(_ context.Context, e model.Entry) (claim.Result, error) {
		if strings.Contains(string(e.Value), "bad") {
			return claim.Result{}, claim.Permanent(assert.AnError)
		}
		return claim.Result{}, nil
	}).drain()
	assert.Equal(t, 2, summary.Done)
}

// isUpdate reports whether a call is of the script by which a scanner moves entries.
func isUpdate(cmd redis.Cmder) bool {
	return isCall(cmd, "locked_scanning") && isCall(cmd, "locked_awaited")
}

func TestDrainWaitsForAnEntryThatCameDueThoughItsMoveFails(t *testing.T) {
	w, failed := newSidecarWorld(t), make(chan struct{})
	w.put("a", `{}`)
	w.put("b", fmt.Sprintf(`{"At":%d}`, w.now().Add(time.Second).UnixMilli()))
	var hasFailed atomic.Bool
	rdb := w.clientWith(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		if isUpdate(cmd) && isCall(cmd, `"was_due":`) && hasFailed.CompareAndSwap(false, true) {
			close(failed)
			return errLink
		}
		return send()
	}))
	summary := w.replicaOn(rdb, claim.Config{Poll: forever, NotBefore: "At"}, func(context.Context, model.Entry) (claim.Result, error) {
		if w.counts()["scheduled"] > 0 { // On a slow machine its time may have come before the first pass.
			await.Next(t, failed)
		}
		return claim.Result{}, nil
	}).drain()
	assert.Equal(t, 2, summary.Done)
}

func TestEntriesWithNoRecordCountOnceThoughTheirPageIsJudgedTwice(t *testing.T) {
	w := newSidecarWorld(t)
	for i := range 20 {
		w.put(fmt.Sprint(strings.Repeat("x", 64<<10), i), `{}`)
	}
	var hasFailed atomic.Bool
	rdb := w.clientWith(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		if isUpdate(cmd) && isCall(cmd, `"unrecorded":`) && hasFailed.CompareAndSwap(false, true) {
			return errLink
		}
		return send()
	}))
	w.replicaOn(rdb, claim.Config{Poll: forever}, succeed).drain()
	require.True(t, hasFailed.Load())
	assert.JSONEq(t, `{"invalid":20}`, w.stored("locked_meta:{orders}")["unrecorded"])
}

func TestDrainEndsAtMaxmemoryThoughARecordCannotBeRewritten(t *testing.T) {
	w := newWorld(t)
	w.fill(hash, 300, `{"Id":%d}`)
	w.replica(claim.Config{}, succeed).drain()
	w.put("1", `not json`)
	require.NoError(t, w.rdb.ConfigSet(t.Context(), "maxmemory", "1").Err())
	assert.Equal(t, 300, w.replica(claim.Config{Poll: forever}, succeed).drain().Hashes[0].Total)
	assert.Empty(t, w.stored("locked_meta:{orders}")["unrecorded"])
}

func TestDrainEndsThoughTheCountsStayAboveTheLength(t *testing.T) {
	w := newSidecarWorld(t)
	w.fill(hash, 10, `{"Id":%d}`)
	rdb := w.clientWith(redistest.ScriptHook(func(_ redis.Cmder, send func() error) error {
		w.rdb.HSet(context.Background(), "locked_meta:{orders}", "unrecorded", `{"invalid":5}`)
		return send()
	}))
	assert.Equal(t, 10, w.replicaOn(rdb, claim.Config{Poll: forever}, succeed).drain().Done)
}

func TestDrainSeesAMatchedHashThatIsBackWhileItsKeysAreRemoved(t *testing.T) {
	w := newSidecarWorld(t)
	w.put("a", `{}`)
	w.fill("orders2", 1, `{"Id":%d}`)
	removed, checked := make(chan struct{}), make(chan struct{})
	var isBack atomic.Bool
	deliver := sync.OnceFunc(func() { close(checked) })
	holdRemoval := afterReply(`"is_gone":true`, func() {
		close(removed)
		await.Next(t, checked)
	})
	rdb := w.clientWith(probeHook{holdRemoval, func() error {
		if isBack.Load() {
			deliver()
		}
		return nil
	}})
	config := matching("ord*")
	config.Poll = forever
	summary := w.replicaOn(rdb, config, func(_ context.Context, e model.Entry) (claim.Result, error) {
		if e.Hash == "orders2" {
			await.Until(t, "the other hash's entry", func() bool { return w.counts()["done"] == 1 })
			w.rdb.Del(t.Context(), hash)
			await.Next(t, removed)
			w.put("b", `{}`)
			isBack.Store(true)
		}
		return claim.Result{}, nil
	}).drain()
	assert.Equal(t, 3, summary.Done)
}
