package claim_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/internal/testkit/await"
	"github.com/hashclaim/hashclaim/internal/testkit/entrytest"
	"github.com/hashclaim/hashclaim/model"
)

func newSidecarWorld(t *testing.T) *world { return modes["sidecar"].newWorld(t) }

func TestSidecarTakesAnyBytesAndWritesNone(t *testing.T) {
	w := newSidecarWorld(t)
	written := map[string]string{}
	for _, c := range entrytest.Cases(t, time.Now()) {
		written[c.Name] = c.Value
	}
	require.NoError(t, w.rdb.HSet(t.Context(), hash, written).Err())
	// WATCH makes the transaction fail if anything has written to the hash, even the same bytes.
	watcher := w.rdb.Conn()
	require.NoError(t, watcher.Do(t.Context(), "WATCH", hash).Err())

	var handled counter
	summary := w.replica(claim.Config{}, handled.handle).drain()
	handled.requireOnce(t, written)
	assert.Equal(t, []claim.Status{{Hash: hash, Total: len(written), Done: len(written)}}, summary.Hashes)
	require.NoError(t, watcher.Do(t.Context(), "MULTI").Err())
	require.NoError(t, watcher.Do(t.Context(), "EXEC").Err())
}

func TestSidecarNoticesNewBytesUnlessToldToKeep(t *testing.T) {
	for onChange, reruns := range map[claim.OnChange]int{claim.OnChangeRerun: 1, claim.OnChangeKeep: 0} {
		t.Run(string(onChange), func(t *testing.T) {
			w := newSidecarWorld(t)
			w.put("same", "one")
			w.put("changed", "one")
			r := w.replica(claim.Config{OnChange: onChange}, succeed)
			r.drain()
			w.put("same", "one")
			w.put("changed", "two")
			assert.Equal(t, reruns, w.status().Pending)
			assert.Equal(t, reruns, r.drain().Done)
		})
	}
}

func TestSidecarReplacementIsNoChange(t *testing.T) {
	w := newSidecarWorld(t)
	w.put("a", "x")
	r := w.replica(claim.Config{}, func(_ context.Context, e model.Entry) (claim.Result, error) {
		return claim.Replace(append(e.Value, 0xff)), nil
	})
	r.drain()
	r.drain()
	w.requireDone("a", "x\xff", `"ok"`)
}

func TestSidecarResultsAreListedAndProtected(t *testing.T) {
	w := newSidecarWorld(t)
	written := w.fill(hash, 30, "value %d")
	padding := strings.Repeat("x", 200<<10)
	w.replica(claim.Config{}, func(_ context.Context, e model.Entry) (claim.Result, error) {
		return claim.Text(e.Field + padding), nil
	}).drain()

	_, err := w.replica(claim.Config{Marks: claim.MarksInline}, succeed).tryDrain()
	require.ErrorContains(t, err, "processed with sidecar marks, not inline marks")
	require.ErrorContains(t, w.client.Reset(t.Context(), hash, claim.ResetOptions{}), "--force")
	assert.Equal(t, 30, w.replica(claim.Config{MaxSize: 1}, succeed).drain().Hashes[0].Invalid)
	assert.Zero(t, w.replica(claim.Config{}, succeed).drain().Done, "under the earlier limit they have their results again")

	unaware, err := claim.NewClient(w.rdb, claim.ClientConfig{})
	require.NoError(t, err)
	listed := map[string]string{}
	for info, err := range unaware.List(t.Context(), hash, claim.ListOptions{States: []model.State{model.Done}}) {
		require.NoError(t, err)
		require.Equal(t, `"`+info.Field+padding+`"`, string(info.Result))
		listed[info.Field] = string(info.Value)
	}
	assert.Equal(t, written, listed)

	require.NoError(t, w.client.Reset(t.Context(), hash, claim.ResetOptions{Force: true}))
	assert.Equal(t, []string{hash}, w.rdb.Keys(t.Context(), "*").Val())
}

func TestResetTakesNoLongErrorsForResults(t *testing.T) {
	w := newSidecarWorld(t)
	w.fill(hash, 200, `{"Id":%d}`)
	w.replica(claim.Config{}, func(context.Context, model.Entry) (claim.Result, error) {
		return claim.Result{}, claim.Permanent(errors.New(strings.Repeat("e", 800)))
	}).drain()
	assert.NoError(t, w.client.Reset(t.Context(), hash, claim.ResetOptions{}))
}

func TestSidecarHolderIsToldWhenOurKeysAreLost(t *testing.T) {
	w := newSidecarWorld(t)
	r, g, c := w.holdOne(claim.Config{Workers: 1})
	w.rdb.Del(t.Context(), "locked_status:{orders}")
	await.Until(t, "a renewal to find that out", func() bool {
		w.askRenewal()
		return c.ctx.Err() != nil
	})
	r.next(claim.EventLost)
	require.ErrorIs(t, context.Cause(c.ctx), claim.ErrLeaseLost)
	assert.Greater(t, g.next(t).Fence, c.Fence)
}

func TestDeletedFieldsLoseRecordAndResultTogether(t *testing.T) {
	w := newSidecarWorld(t)
	written := w.fill(hash, 2000, "value %d")
	r := w.replica(claim.Config{Workers: 128, OnChange: claim.OnChangeKeep}, func(context.Context, model.Entry) (claim.Result, error) {
		return claim.Text(longResult), nil
	})
	r.drain()
	deleted := make([]string, 200)
	for i := range deleted {
		deleted[i] = fmt.Sprint(i)
	}
	w.rdb.HDel(t.Context(), hash, deleted...)

	step, err := store.New(w.rdb, "", nil).Open(hash).Tidy(t.Context(), store.NewTidying())
	require.NoError(t, err)
	require.Positive(t, step.Removed)
	for _, field := range deleted {
		has := func(name string) bool { return w.rdb.HExists(t.Context(), "locked_status:{orders}", name).Val() }
		require.Equal(t, has(":"+field), has("="+field))
	}

	r.drain()
	require.NoError(t, w.rdb.HSet(t.Context(), hash, written).Err())
	assert.Equal(t, len(deleted), r.drain().Done, "one pass has forgotten every deleted field")
}
