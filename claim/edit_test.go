package claim_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/testkit/await"
	"github.com/hashclaim/hashclaim/internal/testkit/entrytest"
	"github.com/hashclaim/hashclaim/internal/testkit/redistest"
	"github.com/hashclaim/hashclaim/model"
)

// withEitherMarks is inEachMode, for what exclusive passes do not affect.
func withEitherMarks(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	for _, name := range []string{"inline", "sidecar"} {
		t.Run(name, func(t *testing.T) { test(t, modes[name].newWorld(t)) })
	}
}

// operator knows nothing of the replicas' settings, unless config says so.
func (w *world) operator(config claim.ClientConfig, hooks ...redis.Hook) *claim.Client {
	w.Helper()
	client, err := claim.NewClient(w.clientWith(hooks...), config)
	require.NoError(w, err)
	return client
}

func (w *world) retry(options claim.RetryOptions) claim.Report {
	w.Helper()
	report, err := w.operator(claim.ClientConfig{}).Retry(w.Context(), hash, options)
	require.NoError(w, err)
	return report
}

func (w *world) skip(fields ...string) claim.Report {
	w.Helper()
	report, err := w.operator(claim.ClientConfig{}).Skip(w.Context(), hash, claim.SkipOptions{Fields: fields})
	require.NoError(w, err)
	return report
}

func leftAlone(reason claim.Reason, fields ...string) claim.Left {
	return claim.Left{Reason: reason, Count: len(fields), Fields: fields}
}

// byField fails, postpones or finishes an entry as its field's name says.
func byField(_ context.Context, e model.Entry) (claim.Result, error) {
	switch kind, _, _ := strings.Cut(e.Field, ":"); kind {
	case "waits":
		return claim.Result{}, claim.RetryAfter(forever, errors.New("later"))
	case "done":
		return claim.Text("shipped"), nil
	default:
		return claim.Result{}, claim.Permanent(fmt.Errorf("%s for %s", kind, e.Field))
	}
}

// settle writes these fields, and has byField run once on each.
func (w *world) settle(fields ...string) {
	w.Helper()
	for _, field := range fields {
		w.put(field, `{"v":1.10}`)
	}
	require.NoError(w, w.replica(claim.Config{Limit: len(fields)}, byField).Run(w.Context()))
}

// beforeWrite calls f before the first script call that has this text in it.
func beforeWrite(text string, f func()) redis.Hook {
	once := sync.OnceFunc(f)
	return redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		if strings.Contains(fmt.Sprint(cmd.Args()[2:]...), text) {
			once()
		}
		return send()
	})
}

func TestRetryPicks(t *testing.T) {
	withEitherMarks(t, func(t *testing.T, w *world) {
		w.settle("timeout:1", "timeout:2", "timeout:3", "refused:1", "refused:2", "waits:1", "done:1", "done:2")
		overview, err := w.client.Overview(t.Context(), hash, claim.OverviewOptions{})
		require.NoError(t, err)
		assert.Equal(t, w.status(), overview.Status)
		assert.Equal(t, "timeout for timeout:*", overview.Errors[0].Error)

		assert.Equal(t, claim.Report{Changed: 3}, w.retry(claim.RetryOptions{Error: overview.Errors[0].Error}))
		assert.Equal(t, claim.Report{Left: []claim.Left{leftAlone(claim.LeftOtherError, "refused:1")}},
			w.retry(claim.RetryOptions{Fields: []string{"refused:1"}, Error: "timeout"}))
		assert.Equal(t, claim.Report{Changed: 2}, w.retry(claim.RetryOptions{}))
		assert.Equal(t, claim.Report{Changed: 2, Left: []claim.Left{leftAlone(claim.LeftMissing, "gone"), leftAlone(claim.LeftPending, "timeout:1")}},
			w.retry(claim.RetryOptions{Fields: []string{"waits:1", "done:1", "done:1", "gone", "timeout:1"}}))
		assert.Equal(t, claim.Status{Hash: hash, Total: 8, Pending: 7, Done: 1}, w.status())
		assert.Equal(t, claim.Report{Changed: 1}, w.retry(claim.RetryOptions{Done: true}))
		assert.Nil(t, w.show("done:2").Result)

		written := w.all()
		assert.Equal(t, `{"v":1.10}`, written["done:2"])
		var handled counter
		w.replica(claim.Config{}, handled.handle).drain()
		handled.requireOnce(t, written)
	})
}

func TestSkipFinishesAndKeepsResults(t *testing.T) {
	withEitherMarks(t, func(t *testing.T, w *world) {
		w.settle("refused:1", "waits:1", "done:1")
		w.put("new", `{"v":1.10}`)
		assert.Equal(t, claim.Report{Changed: 3, Left: []claim.Left{leftAlone(claim.LeftDone, "done:1")}}, w.skip("refused:1", "waits:1", "done:1", "new"))
		assert.Zero(t, w.replica(claim.Config{}, succeed).drain().Done)
		for _, field := range []string{"refused:1", "waits:1", "new"} {
			w.requireDone(field, `{"v":1.10}`, `"skipped"`)
		}
		w.requireDone("done:1", `{"v":1.10}`, `"shipped"`)
	})
}

func TestOperatorLeavesALiveLeaseAlone(t *testing.T) {
	withEitherMarks(t, func(t *testing.T, w *world) {
		r, _, c := w.holdOne(claim.Config{})
		held := claim.Report{Left: []claim.Left{leftAlone(claim.LeftClaimed, "a")}}
		assert.Equal(t, held, w.skip("a"))
		assert.Equal(t, held, w.retry(claim.RetryOptions{Fields: []string{"a"}}))
		_, err := w.client.Strip(t.Context(), hash, claim.StripOptions{Force: true})
		require.ErrorContains(t, err, "live leases")
		c.succeed("shipped")
		r.next(claim.EventDone)
		w.requireDone("a", `{"v":1}`, `"shipped"`)
	})
}

func TestOperatorLeavesAnotherProgramsMarkAndInvalidEntriesAlone(t *testing.T) {
	w := newWorld(t)
	w.settle("refused:1")
	mark := fmt.Sprintf(`"Locked":true,"LockedTime":%d`, w.now().Unix()+1) // One of the same second could be our own.
	w.put("refused:1", `{"v":1.10,`+mark+`}`)
	w.put("rerun", `{`+mark+`,"ProcessedResult":"old"}`)
	w.put("junk", "hello")
	before, fields := w.all(), []string{"junk", "refused:1", "rerun"}
	want := claim.Report{Left: []claim.Left{leftAlone(claim.LeftInvalid, "junk"), leftAlone(claim.LeftClaimed, "refused:1", "rerun")}}
	assert.Equal(t, want, w.skip(fields...))
	assert.Equal(t, want, w.retry(claim.RetryOptions{Fields: fields}))
	assert.Zero(t, w.retry(claim.RetryOptions{Done: true}).Changed)
	_, err := w.client.Strip(t.Context(), hash, claim.StripOptions{Force: true})
	require.ErrorContains(t, err, "in use")
	assert.Equal(t, before, w.all())
}

func TestOperatorLosesARace(t *testing.T) {
	withEitherMarks(t, func(t *testing.T, w *world) {
		skipAfter := func(race func()) claim.Report {
			w.put("a", `{"v":1}`)
			client := w.operator(claim.ClientConfig{Marks: w.marks}, beforeWrite("skipped", race))
			report, err := client.Skip(t.Context(), hash, claim.SkipOptions{Fields: []string{"a"}})
			require.NoError(t, err)
			return report
		}
		assert.Equal(t, []claim.Left{leftAlone(claim.LeftChanged, "a")}, skipAfter(func() { w.put("a", `{"v":2}`) }).Left)
		assert.Equal(t, `{"v":2}`, w.get("a"))
		assert.Equal(t, []claim.Left{leftAlone(claim.LeftMissing, "a")}, skipAfter(func() { w.rdb.HDel(t.Context(), hash, "a") }).Left)
		assert.Empty(t, w.all())
		assert.Equal(t, []claim.Left{leftAlone(claim.LeftClaimed, "a")}, skipAfter(func() { w.holdOne(claim.Config{}) }).Left)
	})
}

func TestOperatorDoesNotTakeAReplicasRunForItsOwnChange(t *testing.T) {
	withEitherMarks(t, func(t *testing.T, w *world) {
		w.settle("refused:1")
		postpone := func(context.Context, model.Entry) (claim.Result, error) {
			return claim.Result{}, claim.RetryAfter(forever, errors.New("later"))
		}
		report, err := w.operator(claim.ClientConfig{}, beforeWrite(`"moves":`, func() {
			w.put("refused:1", `{"v":2}`)
			require.NoError(t, w.replica(claim.Config{Limit: 1}, postpone).Run(t.Context()))
		})).Retry(t.Context(), hash, claim.RetryOptions{Fields: []string{"refused:1"}})
		require.NoError(t, err)
		assert.Equal(t, []claim.Left{leftAlone(claim.LeftChanged, "refused:1")}, report.Left)

		report, err = w.operator(claim.ClientConfig{}, beforeWrite("skipped", func() {
			w.put("refused:1", `{"v":3}`)
			w.replica(claim.Config{}, succeed).drain()
		})).Skip(t.Context(), hash, claim.SkipOptions{Fields: []string{"refused:1"}})
		require.NoError(t, err)
		assert.Equal(t, []claim.Left{leftAlone(claim.LeftChanged, "refused:1")}, report.Left)
	})
}

func TestOperatorsResentCallCountsOnce(t *testing.T) {
	withEitherMarks(t, func(t *testing.T, w *world) {
		w.settle("refused:1", "refused:2")
		client := w.operator(claim.ClientConfig{}, redistest.SendTwice)
		report, err := client.Skip(t.Context(), hash, claim.SkipOptions{Fields: []string{"refused:1"}})
		require.NoError(t, err)
		assert.Equal(t, claim.Report{Changed: 1}, report)
		report, err = client.Retry(t.Context(), hash, claim.RetryOptions{Done: true})
		require.NoError(t, err)
		assert.Equal(t, claim.Report{Changed: 2}, report)
	})
}

func TestRetryAndSkipInRounds(t *testing.T) {
	withEitherMarks(t, func(t *testing.T, w *world) {
		r, g, c := w.holdOne(claim.Config{Every: forever})
		c.succeed("first")
		r.next(claim.EventDone)
		assert.Equal(t, []claim.Left{leftAlone(claim.LeftDone, "a")}, w.skip("a").Left)
		assert.Zero(t, w.retry(claim.RetryOptions{}).Changed)

		for _, options := range []claim.RetryOptions{{Done: true}, {}} {
			assert.Equal(t, 1, w.retry(options).Changed)
			c = g.next(t)
			assert.Equal(t, 1, c.Attempt)
			assert.Equal(t, `"first"`, string(w.show("a").Result), "the last result stays")
			c.finish(claim.Result{}, claim.Permanent(errors.New("no")))
			r.next(claim.EventFailed)
		}

		assert.Equal(t, 1, w.skip("a").Changed)
		info := w.show("a")
		assert.Equal(t, model.Waiting, info.State)
		assert.Equal(t, `"skipped"`, string(info.Result))
		assert.Equal(t, forever, info.NextAt.Sub(info.Since))
	})
}

func TestOperatorKeepsSpellingsAndTTLs(t *testing.T) {
	w := newWorld(t)
	w.put("camel", `{"lockedTime":"1700000000000", "v":1.10,"processedResult":""}`)
	w.put("snake", `{"processed_result":"" ,"v":1.10}`)
	hasTTLs := w.rdb.HExpire(t.Context(), hash, forever, "camel").Err() == nil
	assert.Equal(t, 2, w.skip("camel", "snake").Changed)
	assert.Equal(t, 2, w.retry(claim.RetryOptions{Done: true}).Changed)
	assert.Regexp(t, `^\{"lockedTime":"\d{13}", "v":1.10,"processedResult":null,"locked":false\}$`, w.get("camel"))
	assert.Regexp(t, `^\{"processed_result":null ,"v":1.10,"locked":false,"locked_time":\d{10}\}$`, w.get("snake"))
	_, err := w.client.Strip(t.Context(), hash, claim.StripOptions{})
	require.NoError(t, err)
	assert.JSONEq(t, `{"v":1.10}`, w.get("camel"))
	if hasTTLs {
		assert.Positive(t, w.rdb.HTTL(t.Context(), hash, "camel").Val()[0])
	}
}

func TestSkipBeforeAnyClaimGoesByTheLiveReplicas(t *testing.T) {
	w := modes["sidecar"].newWorld(t)
	w.put("a", `{"v":1}`)
	_, err := w.client.Pause(t.Context(), hash)
	require.NoError(t, err)
	r := w.replica(claim.Config{}, succeed).run()
	w.waitReplicas("the replica", func(rs []claim.Replica) bool { return len(rs) == 1 })
	assert.Equal(t, 1, w.skip("a").Changed)
	r.stop()

	w.client = w.operator(claim.ClientConfig{})
	w.requireDone("a", `{"v":1}`, `"skipped"`)
	_, err = w.replica(claim.Config{Marks: claim.MarksInline}, succeed).tryDrain()
	require.ErrorContains(t, err, "processed with sidecar marks")
}

func TestLargeRetryQueuesItsEntriesAndWakesReplicas(t *testing.T) {
	w := newWorld(t)
	w.fill(hash, 2500, `{"Id":%d,"Locked":false,"LockedTime":1700000000,"ProcessedResult":"old"}`)
	wakeUps := w.rdb.Subscribe(t.Context(), "locked_wake:orders")
	defer func() { _ = wakeUps.Close() }()
	_, err := wakeUps.Receive(t.Context())
	require.NoError(t, err)

	var read, total int
	assert.Equal(t, 2500, w.retry(claim.RetryOptions{Done: true, Progress: func(r, n int) { read, total = r, n }}).Changed)
	assert.Equal(t, []int{2500, 2500}, []int{read, total})
	assert.Equal(t, 2500, w.queued())
	for messages := wakeUps.Channel(); await.Next(t, messages).Payload != "\x00queued 2500  locked_ready:{orders}"; {
	}
	assert.Equal(t, 2500, w.replica(claim.Config{Workers: 64}, succeed).drain().Done)
}

func TestPauseAndResume(t *testing.T) {
	w := newWorld(t)
	requireChanges := func(set func(context.Context, string) (bool, error)) {
		for _, want := range []bool{true, false} {
			changed, err := set(t.Context(), hash)
			require.NoError(t, err)
			require.Equal(t, want, changed)
		}
	}
	r, g, c := w.holdOne(claim.Config{})
	requireChanges(w.client.Pause)
	w.put("b", `{"v":2}`)
	c.succeed("")
	r.next(claim.EventDone)
	r.log.WaitFor(t, "is paused")
	assert.Equal(t, claim.Status{Hash: hash, Total: 2, Pending: 1, Done: 1, Paused: true}, w.status())
	requireChanges(w.client.Resume)
	assert.Equal(t, "b", g.next(t).Field)

	w.rdb.Set(t.Context(), "text", "x", 0)
	_, err := w.client.Pause(t.Context(), "text")
	require.ErrorContains(t, err, "not a hash")
}

func TestStripGivesBackTheProducersBytes(t *testing.T) {
	w := newWorld(t)
	for _, c := range entrytest.Cases(t, time.Unix(1700000000, 0)) {
		if c.State == model.Invalid || !strings.Contains(strings.ToLower(c.Value), "locked") && !strings.Contains(c.Value, "esult") && !strings.Contains(c.Value, `\u00`) {
			w.put(c.Name, c.Value)
		}
	}
	written := w.all()
	done := w.replica(claim.Config{}, succeed).drain().Done
	require.Greater(t, done, 5)

	marked := w.all()
	_, err := w.client.Strip(t.Context(), hash, claim.StripOptions{})
	require.ErrorContains(t, err, "--force")
	assert.Equal(t, marked, w.all())

	report, err := w.client.Strip(t.Context(), hash, claim.StripOptions{Force: true})
	require.NoError(t, err)
	assert.Equal(t, done, report.Changed)
	assert.Equal(t, written, w.all())
	assert.Equal(t, []string{hash}, w.rdb.Keys(t.Context(), "*").Val())
}

func TestStripCanBeRunAgain(t *testing.T) {
	w := newWorld(t)
	written := w.fill(hash, 700, `{"Id":%d,"Locked":false,"LockedTime":5}`)
	w.replica(claim.Config{Members: []string{"Busy", "BusySince", "Outcome"}, Workers: 64}, succeed).drain()
	client := w.operator(claim.ClientConfig{})

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err := client.Strip(ctx, hash, claim.StripOptions{Force: true, Progress: func(read, _ int) {
		if read > 10 {
			interrupt()
		}
	}})
	require.ErrorIs(t, err, context.Canceled)
	require.NotEqual(t, written, w.all())

	_, err = client.Strip(t.Context(), hash, claim.StripOptions{Force: true})
	require.NoError(t, err)
	assert.Equal(t, written, w.all())

	// The stored members are gone now, and the entries' own must not be taken for the default ones.
	report, err := client.Strip(t.Context(), hash, claim.StripOptions{Force: true})
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(report.Left, func(l claim.Left) bool { return l.Reason == claim.LeftUnsure && l.Count == 700 }))
	assert.Equal(t, written, w.all())
}
