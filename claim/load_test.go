package claim_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/testkit/await"
	"github.com/hashclaim/hashclaim/internal/testkit/redistest"
	"github.com/hashclaim/hashclaim/model"
)

// recordsOf takes field, value, field, value...
func recordsOf(pairs ...string) iter.Seq2[claim.Record, error] {
	return func(yield func(claim.Record, error) bool) {
		for i := 0; i < len(pairs) && yield(claim.Record{Field: pairs[i], Value: []byte(pairs[i+1])}, nil); i += 2 {
		}
	}
}

func numberedPairs(n int) (pairs []string) {
	for i := range n {
		pairs = append(pairs, fmt.Sprint("n", i), fmt.Sprintf(`{"n":%d}`, i))
	}
	return pairs
}

func (w *world) load(options claim.LoadOptions, pairs ...string) claim.LoadSummary {
	w.Helper()
	summary, err := w.client.Load(w.Context(), hash, recordsOf(pairs...), options)
	require.NoError(w, err)
	return summary
}

func (w *world) hookedClient(hook redistest.ScriptHook) *claim.Client {
	return w.operator(claim.ClientConfig{}, hook)
}

func TestLoadingAgainKeepsResults(t *testing.T) {
	for name, config := range map[string]claim.Config{
		"inline": {}, "members": {Members: []string{"Busy", "Since", "Outcome"}}, "sidecar": {Marks: claim.MarksSidecar},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t) // Its client knows only the default marks.
			assert.Equal(t, claim.LoadSummary{New: 2}, w.load(claim.LoadOptions{}, "a", `{ "v": 1 }`, "b", `{"v":2}`))
			w.replica(config, succeed).drain()

			done, next := w.all(), []string{"a", `{ "v": 1 }`, "b", `{"v":3}`, "c", `{}`}
			want := claim.LoadSummary{New: 1, Changed: 1, Unchanged: 1}
			assert.Equal(t, want, w.load(claim.LoadOptions{DryRun: true}, next...))
			assert.Equal(t, claim.LoadSummary{Unchanged: 1, Kept: 1}, w.load(claim.LoadOptions{OnlyNew: true}, next[:4]...))
			assert.Equal(t, done, w.all())

			assert.Equal(t, want, w.load(claim.LoadOptions{}, next...))
			var handler counter
			w.replica(config, handler.handle).drain()
			handler.requireOnce(t, map[string]string{"b": `{"v":3}`, "c": `{}`})
		})
	}
}

func TestLoadOfRecordsWithMarks(t *testing.T) {
	w := newWorld(t)
	const blank, exported = `{"v":1,"Locked":false,"LockedTime":0,"ProcessedResult":""}`, `{"v":1,"ProcessedResult":"theirs"}`
	w.load(claim.LoadOptions{}, "a", blank, "b", blank)
	w.replica(claim.Config{}, succeed).drain()

	summary := w.load(claim.LoadOptions{}, "a", blank, "b", exported, "c", `{"locked":"no"}`, "d", `[]`)
	assert.Regexp(t, `^record 3: "locked" may be your own member.*--members`, summary.FirstInvalid)
	summary.FirstInvalid = ""
	assert.Equal(t, claim.LoadSummary{New: 2, Changed: 1, Unchanged: 1, Invalid: 2}, summary)
	assert.Equal(t, `"ok"`, string(w.show("a").Result))
	assert.Equal(t, exported, w.get("b"))
}

func TestLoadOverHeldEntries(t *testing.T) {
	w := newWorld(t)
	w.load(claim.LoadOptions{}, "same", `{"v":1}`, "other", `{"v":1}`)
	g := newGate()
	r := w.replica(claim.Config{}, g.handle).run()
	held := []*call{g.next(t), g.next(t)}

	assert.Equal(t, claim.LoadSummary{Changed: 1, Unchanged: 1}, w.load(claim.LoadOptions{}, "same", `{"v":1}`, "other", `{"v":2}`))
	for _, c := range held {
		c.succeed("first")
	}
	g.next(t).succeed("second")
	r.next(claim.EventDone)
	r.next(claim.EventDone)
	w.requireDone("same", `{"v":1}`, `"first"`)
	w.requireDone("other", `{"v":2}`, `"second"`)
}

func TestLoadKeepsAResultWrittenAfterItsLook(t *testing.T) {
	for _, before := range []string{"", `{"v":0}`} {
		t.Run(before, func(t *testing.T) {
			w := newWorld(t)
			if before != "" {
				w.put("a", before)
			}
			const done = `{"v":1,"ProcessedResult":"ok"}`
			overtake := sync.OnceFunc(func() { w.rdb.HSet(t.Context(), hash, "a", done) })
			client := w.hookedClient(func(cmd redis.Cmder, send func() error) error {
				if strings.Contains(cmd.String(), `{"v":1}`) {
					overtake()
				}
				return send()
			})
			summary, err := client.Load(t.Context(), hash, recordsOf("a", `{"v":1}`, "b", `{}`), claim.LoadOptions{})
			require.NoError(t, err)
			assert.Equal(t, claim.LoadSummary{New: 1, Unchanged: 1}, summary)
			assert.Equal(t, done, w.get("a"))
		})
	}
}

func TestLoadStopsAtAFaultAndCountsWhatCameBefore(t *testing.T) {
	w := newWorld(t)
	w.put("first", `{}`)
	w.replica(claim.Config{MaxSize: 20}, succeed).drain()
	for says, last := range map[string]iter.Seq2[claim.Record, error]{
		`record 301: the key "n7" is repeated from record 8`:       recordsOf("n7", `{}`),
		"record 301: the record has 21 bytes, and the limit is 20": recordsOf("long", strings.Repeat("x", 21)),
		"torn": func(yield func(claim.Record, error) bool) { yield(claim.Record{}, errors.New("torn")) },
	} {
		summary, err := w.client.Load(t.Context(), hash, func(yield func(claim.Record, error) bool) {
			recordsOf(numberedPairs(300)...)(yield)
			last(yield)
		}, claim.LoadOptions{})
		assert.ErrorContains(t, err, says)
		assert.Equal(t, 300, summary.Total())
		assert.Len(t, w.all(), 301)
	}

	_, err := w.client.Put(t.Context(), hash, "n7", []byte(strings.Repeat("x", 21)))
	assert.ErrorContains(t, err, "the limit is 20")
	assert.Equal(t, `{"n":7}`, w.get("n7"))
}

func TestLoadOfLargeValues(t *testing.T) {
	w := newWorld(t)
	large := func(fill string) string { return `{"v":"` + strings.Repeat(fill, 600<<10) + `"}` }
	w.load(claim.LoadOptions{}, "a", large("a"), "b", large("b"), "c", large("c"))
	assert.Equal(t, claim.LoadSummary{Changed: 2, Unchanged: 1}, w.load(claim.LoadOptions{}, "a", `{}`, "b", `{}`, "c", large("c")))
	assert.Equal(t, `{}`, w.get("b"))
}

func TestLoadDoesNotWaitForASlowSource(t *testing.T) {
	w := newWorld(t)
	summary, err := w.client.Load(t.Context(), hash, func(yield func(claim.Record, error) bool) {
		recordsOf("a", `{}`)(yield)
		await.Until(t, "the first record", func() bool { return w.get("a") != "" })
	}, claim.LoadOptions{})
	require.NoError(t, err)
	assert.Equal(t, claim.LoadSummary{New: 1}, summary)
}

func TestPutAndLoadWakeAnIdleReplica(t *testing.T) {
	w := newWorld(t)
	w.fill(hash, 500, `{"n":%d,"ProcessedResult":"ok"}`)
	r := w.replica(claim.Config{Poll: forever, Workers: 128}, succeed).run()
	await.Until(t, "the subscription and the first sweep", func() bool {
		return w.calls("subscribe") > 0 && w.rdb.HExists(t.Context(), "locked_meta:{orders}", "scanned").Val()
	})

	for _, field := range []string{"before a claim", "after one"} {
		result, err := w.client.Put(t.Context(), hash, field, []byte(`{"v":1}`))
		require.NoError(t, err)
		assert.Equal(t, claim.PutResult{New: true}, result)
		r.next(claim.EventDone)
		w.requireDone(field, `{"v":1}`, `"ok"`)
	}
	w.load(claim.LoadOptions{}, numberedPairs(1500)...)
	await.Until(t, "the loaded entries", func() bool { return w.status().Done == 2002 })
}

func TestPutAndLoadLeaveLittleBehind(t *testing.T) {
	w := newWorld(t)
	_, err := w.client.Put(t.Context(), hash, "a", []byte(`{}`))
	require.NoError(t, err)
	w.load(claim.LoadOptions{}, "b", `{}`, "c", `{}`)
	for _, key := range w.rdb.Keys(t.Context(), "locked_*").Val() {
		assert.NotEqual(t, time.Duration(-1), w.rdb.TTL(t.Context(), key).Val(), key)
	}

	w.replica(claim.Config{}, succeed).drain()
	for round := range 6 {
		pairs := numberedPairs(1100)
		for i := 0; i < len(pairs); i += 2 {
			pairs[i] += fmt.Sprint("/", round)
		}
		w.load(claim.LoadOptions{}, pairs...)
		assert.Positive(t, w.queued())
		assert.Less(t, w.queued(), min((round+1)*1300, 4400))
	}
}

func TestPutIsOneCallThatTakesEffectOnce(t *testing.T) {
	w := newWorld(t)
	_, err := w.client.Put(t.Context(), hash, "warm", []byte(`{}`))
	require.NoError(t, err)
	calls := 0
	client := w.hookedClient(func(_ redis.Cmder, send func() error) error {
		calls++
		_ = send() // Its reply is lost.
		w.rdb.HSet(t.Context(), hash, "a", `{"v":"later"}`)
		return send()
	})
	result, err := client.Put(t.Context(), hash, "a", []byte(`{"v":1}`))
	require.NoError(t, err)
	assert.Equal(t, claim.PutResult{New: true}, result)
	assert.Equal(t, 1, calls)
	assert.Equal(t, `{"v":"later"}`, w.get("a"))
}

func TestPutGoesByTheStoredMarks(t *testing.T) {
	w := newWorld(t)
	result, err := w.client.Put(t.Context(), hash, "a", []byte("text"))
	require.NoError(t, err)
	assert.Contains(t, result.Invalid, "--marks sidecar")

	w.replica(claim.Config{Marks: claim.MarksSidecar}, succeed).drain()
	result, err = w.client.Put(t.Context(), hash, "a", []byte("more\x00text"))
	require.NoError(t, err)
	assert.Zero(t, result)
	assert.Equal(t, model.Pending, w.show("a").State)
}

func TestLoadTreatsFieldTTLsAsHSETDoes(t *testing.T) {
	w := newWorld(t)
	w.load(claim.LoadOptions{}, "same", `{}`, "other", `{}`)
	if w.rdb.HExpire(t.Context(), hash, forever, "same", "other").Err() != nil {
		t.Skip("this server has no field TTLs")
	}
	w.load(claim.LoadOptions{}, "same", `{}`, "other", `{"v":1}`)
	ttls := w.rdb.HTTL(t.Context(), hash, "same", "other").Val()
	assert.Positive(t, ttls[0])
	assert.EqualValues(t, -1, ttls[1])
}

func TestPutAndLoadOnMiniredis(t *testing.T) {
	t.Parallel()
	rdb := redistest.NewClient(t, miniredis.RunT(t).Addr())
	client, err := claim.NewClient(rdb, claim.ClientConfig{})
	require.NoError(t, err)
	load := func(want claim.LoadSummary, n int) {
		summary, err := client.Load(t.Context(), hash, recordsOf(numberedPairs(n)...), claim.LoadOptions{})
		require.NoError(t, err)
		assert.Equal(t, want, summary)
	}
	load(claim.LoadSummary{New: 3}, 3)

	p, err := claim.New(rdb, claim.Config{Hashes: []string{hash}}, succeed)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), await.Limit)
	defer cancel()
	_, err = p.Drain(ctx)
	require.NoError(t, err)

	result, err := client.Put(t.Context(), hash, "n0", []byte(`{"v":1}`))
	require.NoError(t, err)
	assert.Zero(t, result)
	load(claim.LoadSummary{New: 297, Changed: 1, Unchanged: 2}, 300)
}
