package claim_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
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

func (w *world) figures() claim.Figures {
	w.Helper()
	f, err := w.operator(claim.ClientConfig{}).Figures(w.Context(), hash)
	require.NoError(w, err)
	return f
}

func (w *world) size(kind string) int {
	return int(w.rdb.ZCard(w.Context(), "locked_"+kind+":{orders}").Val())
}

func (w *world) deleteAll(entries map[string]string) {
	w.Helper()
	var fields []string
	for field := range entries {
		fields = append(fields, field)
	}
	require.NoError(w, w.rdb.HDel(w.Context(), hash, fields...).Err())
}

func TestEntriesRunWhileTheirOrderKeepsChanging(t *testing.T) {
	withEitherMarks(t, func(t *testing.T, w *world) {
		const entries = 200
		var ts atomic.Int64
		rewrite := func() {
			values := map[string]string{}
			for i := range entries {
				values[fmt.Sprint(i)] = fmt.Sprintf(`{"ts":%d}`, ts.Add(1))
			}
			w.rdb.HSet(t.Context(), hash, values)
		}
		rewrite()
		rdb, claims := w.server.Client(), new(atomic.Int64)
		rdb.AddHook(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
			if isCall(cmd, claimCall) && claims.Add(1)%2 == 0 {
				rewrite()
			}
			return send()
		}))
		r := w.replicaOn(rdb, claim.Config{OrderBy: "ts"}, succeed).run()
		for range entries {
			r.next(claim.EventStarted)
			require.LessOrEqual(t, w.size("lanes"), entries, "an entry has one place")
		}
	})
}

func TestDeletedBacklogDoesNotHoldUpANewEntry(t *testing.T) {
	w, g := newWorld(t), newGate()
	backlog := w.fill(hash, 2000, `{"C":"a","Id":%d}`)
	rdb, claims := w.server.Client(), new(atomic.Int64)
	rdb.AddHook(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		if isCall(cmd, claimCall) {
			claims.Add(1)
		}
		return send()
	}))
	w.replicaOn(rdb, claim.Config{GroupBy: "C", GroupMaxActive: 1, Poll: forever}, g.handle).run()
	held := g.next(t)
	w.waitQueued(len(backlog) - 1)

	w.deleteAll(backlog)
	w.putAndWake("new", `{"C":"a"}`)
	claims.Store(0)
	held.succeed("")
	assert.Equal(t, "new", g.next(t).Field)
	assert.Less(t, claims.Load(), int64(100), "a claim passes over many deleted entries at once")
}

func TestDeletedEntriesLoseTheirStartTimes(t *testing.T) {
	w := newWorld(t)
	written := w.fill(hash, 3000, `{"At":"2999-01-01T00:00:00Z","Id":%d}`)
	w.put("stays", `{"At":"2999-01-01T00:00:00Z"}`)
	w.replica(claim.Config{NotBefore: "At"}, succeed).run()
	await.Until(t, "the due times", func() bool { return w.size("due") == 3001 })
	w.deleteAll(written)
	await.Until(t, "them to go", func() bool { return w.size("due") == 1 })
	assert.Equal(t, map[string]int{"scheduled": 1}, w.counts())
}

func TestBacklogIsNeverZeroWhileWorkIsKnown(t *testing.T) {
	t.Parallel()
	t.Run("a few pending in groups among many done", func(t *testing.T) {
		w, g := newWorld(t), newGate()
		w.fill(hash, 5000, `{"Id":%d,"ProcessedResult":1}`)
		w.fillGroup("a", 9)
		w.replica(claim.Config{GroupBy: "C", GroupMaxActive: 1}, g.handle).run()
		await.Until(t, "the scan", func() bool {
			backlog := w.figures().Backlog()
			require.GreaterOrEqual(t, backlog, 9)
			return backlog == 9
		})
	})
	t.Run("a new field among many done, with no replica", func(t *testing.T) {
		w := newWorld(t)
		w.fill(hash, 5000, `{"Id":%d}`)
		w.replica(claim.Config{}, succeed).drain()
		require.Zero(t, w.figures().Backlog())
		w.put("new", `{}`)
		assert.Equal(t, claim.Status{Hash: hash, Total: 5001, Done: 5000, Pending: 1}, w.figures().Status)
	})
	t.Run("a put in place of an entry that waited, with no replica", func(t *testing.T) {
		w := newWorld(t)
		w.settle("waits:1")
		w.rdb.HDel(t.Context(), hash, "waits:1")
		_, err := w.client.Put(t.Context(), hash, "new", []byte(`{}`))
		require.NoError(t, err)
		assert.Equal(t, claim.Status{Hash: hash, Total: 1, Pending: 1}, w.figures().Status)
	})
	t.Run("sidecar text, after a drain has emptied the hash", func(t *testing.T) {
		w := newSidecarWorld(t)
		w.put("a", "text")
		w.replica(claim.Config{OnDone: claim.OnDoneDelete}, succeed).drain()
		w.put("b", "more text")
		assert.Equal(t, 1, w.figures().Backlog())
		w.client = w.operator(claim.ClientConfig{})
		assert.Equal(t, claim.Status{Hash: hash, Total: 1, Pending: 1}, w.status())
	})
}

func TestFiguresFollowADrainInWhichMostFail(t *testing.T) {
	withEitherMarks(t, func(t *testing.T, w *world) {
		w.fill(hash, 2000, `{"Id":%d}`)
		g, started := newGate(), new(atomic.Int64)
		r := w.replica(claim.Config{Workers: 1}, func(ctx context.Context, e model.Entry) (claim.Result, error) {
			switch n := started.Add(1); {
			case n == 1001:
				return g.handle(ctx, e)
			case n%10 != 0:
				return claim.Result{}, claim.Permanent(errDown)
			}
			return claim.Result{}, nil
		}).run()
		c := g.next(t)
		for range 900 {
			r.next(claim.EventFailed)
		}
		await.Until(t, "the figures", func() bool { return w.figures().Finished == 1000 })
		r.cancel()
		c.succeed("")
		require.NoError(t, await.Next(t, r.ended))

		scans, f := w.scans(), w.figures()
		assert.Equal(t, scans, w.scans(), "they need no scan")
		assert.Equal(t, claim.Status{Hash: hash, Total: 2000, Done: 101, Failed: 900, Pending: 999}, f.Status)
		assert.Equal(t, f.Status, w.status())
		assert.Positive(t, f.OldestPending)
	})
}

func TestLongerPauseBetweenRoundsHoldsFromTheRestart(t *testing.T) {
	withEitherMarks(t, func(t *testing.T, w *world) {
		w.put("a", `{"v":1}`)
		require.NoError(t, w.replica(claim.Config{Every: 300 * time.Millisecond, Limit: 1}, succeed).Run(t.Context()))
		await.Until(t, "the next round's time", func() bool { return w.show("a").State == model.Pending })

		g := newGate()
		w.replica(claim.Config{Every: 24 * time.Hour}, g.handle).run()
		await.Until(t, "the new time", func() bool { return w.figures().Waiting == 1 })
		info := w.show("a")
		assert.Equal(t, model.Waiting, info.State)
		assert.Equal(t, 24*time.Hour, info.NextAt.Sub(info.Since))
		assert.Empty(t, g)
	})
}

// holdsUnstarted reports whether any claimed entry has yet to start.
func (w *world) holdsUnstarted(started *starts) bool {
	started.mu.Lock()
	defer started.mu.Unlock()
	for name, record := range w.rdb.HGetAll(w.Context(), "locked_status:{orders}").Val() {
		if strings.HasPrefix(record, `{"state":"claimed"`) && !slices.Contains(started.fields, name[1:]) {
			return true
		}
	}
	return false
}

func TestEntriesThatWereOnlyClaimedAheadAreNotSuspected(t *testing.T) {
	withEitherMarks(t, func(t *testing.T, w *world) {
		w.fill(hash, 1000, `{"Id":%d}`)
		var started starts
		for range 2 {
			rdb, proxy := w.proxied()
			defer func() { _ = rdb.Close() }() // Or its replica would wait for Redis as it stops.
			g, calls := newGate(), new(atomic.Int64)
			w.replicaOn(rdb, claim.Config{Workers: 1}, func(ctx context.Context, e model.Entry) (claim.Result, error) {
				_, _ = started.handle(ctx, e)
				// This early, one call claims all that there is room for, so none overtakes the entry for the idle worker.
				// Most handlers do not look, since nothing is claimed ahead of slow ones.
				if n := calls.Add(1); n >= 100 && n%10 == 0 && w.holdsUnstarted(&started) {
					proxy.Silence()
					return g.handle(ctx, e)
				}
				return claim.Result{}, nil
			}).run()
			g.next(t)
			await.Until(t, "its leases to end", func() bool {
				queuetest.EndLeases(w, w.rdb, hash)
				return w.status().Claimed == 0
			})
		}

		var last counter
		r := w.replica(claim.Config{}, last.handle)
		r.drain()
		neverStarted := 0
		for field, runs := range last.runs {
			if !slices.Contains(started.fields, field) && runs[0].Repeated {
				neverStarted++
				assert.Equal(t, 1, runs[0].Attempt, field)
				assert.NotRegexp(t, "runs alone.* field="+field+"\n", r.log.String())
			}
		}
		assert.Positive(t, neverStarted, "some were claimed ahead")
	})
}

func TestFailedEntriesAreListedWithoutAScan(t *testing.T) {
	w := newWorld(t)
	w.fill(hash, 1000, `{"Id":%d}`)
	w.replica(claim.Config{}, func(_ context.Context, e model.Entry) (claim.Result, error) {
		return claim.Result{}, map[bool]error{true: claim.Permanent(errDown)}[len(e.Field) == 1]
	}).drain()
	scans, failed := w.scans(), 0
	for _, err := range w.client.List(t.Context(), hash, claim.ListOptions{States: []model.State{model.Failed}}) {
		require.NoError(t, err)
		failed++
	}
	assert.Equal(t, 10, failed)
	assert.Equal(t, scans, w.scans())
}
