package claim_test

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/testkit/await"
	"github.com/hashclaim/hashclaim/internal/testkit/redistest"
)

// without returns a client whose user may do everything but this.
func (w *world) without(addr string, denials ...string) *redis.Client {
	w.Helper()
	require.NoError(w, w.rdb.ACLSetUser(w.Context(), "app", append([]string{"on", ">pw", "~*", "allchannels", "+@all"}, denials...)...).Err())
	rdb := redis.NewClient(&redis.Options{Addr: addr, Username: "app", Password: "pw"})
	w.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

func TestEveryFieldGetsItsTurnThoughAllKeepChanging(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		for name, format := range map[string]string{"unmarked": `{"n":%d}`, "with a mark": `{"n":%d,"Locked":false}`} {
			if !m.inline() && name != "unmarked" {
				continue
			}
			t.Run(name, func(t *testing.T) {
				const fields, workers = 500, 32
				w := m.newWorld(t)
				notifies := w.rdb.ConfigSet(t.Context(), "notify-keyspace-events", "Sh").Err() == nil
				rewriteAll := func(round int) {
					_, err := w.rdb.Pipelined(t.Context(), func(pipe redis.Pipeliner) error {
						for i := range fields {
							field := fmt.Sprint(i)
							if pipe.HSet(t.Context(), hash, field, fmt.Sprintf(format, round)); !notifies {
								pipe.Publish(t.Context(), "__subkeyspace@0__:"+hash, fmt.Sprintf("hset|%d:%s", len(field), field))
							}
						}
						return nil
					})
					require.NoError(t, err)
				}
				rewriteAll(0)
				g := newGate()
				w.replica(claim.Config{OnChange: claim.OnChangeKeep, Every: time.Millisecond, Workers: workers}, g.handle).run()

				ran := map[string]bool{}
				for round := 1; len(ran) < fields; round++ {
					require.Less(t, round*workers, 10*fields, "only %d fields have run", len(ran))
					var running []*call
					for range workers {
						running = append(running, g.next(t))
					}
					rewriteAll(round)
					for _, c := range running {
						ran[c.Field] = true
						c.succeed("")
					}
				}
			})
		}
	})
}

func TestTrackingShowsAnOverwriteWithNoPolling(t *testing.T) {
	withEitherMarks(t, func(t *testing.T, w *world) {
		g := newGate()
		w.fill(hash, 3000, `{"Id":%d}`)
		w.replica(claim.Config{Workers: 128}, succeed).drain()
		r := w.replica(claim.Config{Poll: forever}, g.handle).run()
		for _, field := range []string{"7", "2999"} {
			checks := w.calls("ping") // A write that is told of together with one of our own is taken for ours.
			await.Until(t, "checks for changes", func() bool { return w.calls("ping") > checks+1 })
			w.put(field, `{"v":2}`)
			c := g.next(t)
			assert.Equal(t, field, c.Field)
			c.succeed("")
			r.next(claim.EventDone)
		}
	})
}

func TestWithoutTrackingScansFindNewAndOverwrittenFields(t *testing.T) {
	withEitherMarks(t, func(t *testing.T, w *world) {
		g := newGate()
		w.fill(hash, 1000, `{"Id":%d}`)
		w.replica(claim.Config{Workers: 128}, succeed).drain()
		r := w.replicaOn(w.without(w.server.Addr, "-client"), claim.Config{}, g.handle).run()
		for _, field := range []string{"new", "7"} {
			w.waitLooks(3)
			w.put(field, `{"v":2}`)
			assert.Equal(t, field, g.next(t).Field)
		}
		assert.NotContains(t, r.log.String(), "failed")
	})
}

func TestTrackingThatCannotTellOfChangesIsNotReliedOn(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"HELLO", "PING"} {
		t.Run("without "+command, func(t *testing.T) {
			w, g := modes["inline"].newWorld(t, "--rename-command", command, ""), newGate()
			w.put("a", `{"ProcessedResult":1}`)
			w.replica(claim.Config{}, g.handle).run()
			await.Until(t, "scans at each poll", func() bool { return w.scans() > 20 })
			w.put("a", `{"v":2}`)
			g.next(t)
			stats := w.rdb.InfoMap(t.Context(), "stats")
			assert.Equal(t, "0", stats.Item("Stats", "tracking_total_keys"))
			connections, err := strconv.Atoi(stats.Item("Stats", "total_connections_received"))
			require.NoError(t, err)
			assert.Less(t, connections, 15)
		})
	}
}

func TestSilentSubscriptionIsReplacedAndWhatItMissedIsFound(t *testing.T) {
	w, g := newWorld(t), newGate()
	w.put("a", `{"ProcessedResult":1}`)
	proxy := redistest.NewProxy(t, w.server.Addr)
	rdb := &subscribingThrough{w.without(w.server.Addr, "-client"), redistest.NewClient(t, proxy.Addr)}
	w.replicaOn(rdb, claim.Config{Poll: forever}, g.handle).run()
	const channel = "locked_wake:orders"
	await.Until(t, "the subscription and the first scan", func() bool {
		return w.rdb.PubSubNumSub(t.Context(), channel).Val()[channel] == 1 && w.counts()["done"] == 1
	})
	await.Next(t, proxy.SwallowReply(channel)) // That connection stays open, and passes nothing on.
	w.put("a", `{"v":2}`)
	w.rdb.Publish(t.Context(), channel, "a")
	assert.Equal(t, "a", g.next(t).Field)
}

// subscribingThrough makes its subscriptions over another link than its calls.
type subscribingThrough struct {
	redis.UniversalClient
	link *redis.Client
}

func (s *subscribingThrough) Subscribe(ctx context.Context, channels ...string) *redis.PubSub {
	return s.link.Subscribe(ctx, channels...)
}

func TestWakeUpFromAnotherDatabaseDoesNoHarm(t *testing.T) {
	w, g := newWorld(t), newGate()
	other := redis.NewClient(&redis.Options{Addr: w.server.Addr, DB: 1})
	t.Cleanup(func() { _ = other.Close() })
	client, err := claim.NewClient(other, claim.ClientConfig{})
	require.NoError(t, err)
	w.replica(matching("t:*"), g.handle).run()
	await.Until(t, "the subscriptions", func() bool { return w.rdb.PubSubNumPat(t.Context()).Val() == 2 })
	_, err = client.Put(t.Context(), "t:theirs", "a", []byte(`{"v":1}`))
	require.NoError(t, err)
	await.Until(t, "a look at that name", func() bool { return w.calls("hlen") > 0 })

	w.fill("t:ours", 1, `{"Id":%d}`)
	assert.Equal(t, "t:ours", g.next(t).Hash)
	assert.Empty(t, w.rdb.Keys(t.Context(), "*theirs*").Val())
	assert.Equal(t, `{"v":1}`, other.HGet(t.Context(), "t:theirs", "a").Val())
}

func TestKeysOfAHashThatWentWhileNoReplicaRanAreRemoved(t *testing.T) {
	for _, how := range []string{"run", "drain"} {
		t.Run(how, func(t *testing.T) {
			w := modes["sidecar"].newWorld(t)
			for _, name := range []string{"t:gone", "t:a}b", "t:stays", "other"} {
				w.fill(name, 300, `{"Id":%d}`)
			}
			w.replica(matching("*"), succeed).drain()
			w.rdb.Del(t.Context(), "t:gone", "t:a}b", "other")

			config := matching("t:g*", "t:a*")
			config.Marks = claim.MarksInline // The marks that it had do not matter.
			lasting := func() []string {
				return append(w.rdb.Keys(t.Context(), "locked_status:*").Val(), w.rdb.Keys(t.Context(), "locked_meta:*").Val()...)
			}
			if r := w.replica(config, succeed); how == "drain" {
				assert.Empty(t, r.drain().Hashes)
			} else {
				r.run()
				await.Until(t, "the keys to go", func() bool { return len(lasting()) == 4 })
			}
			assert.ElementsMatch(t, []string{"locked_status:{t:stays}", "locked_meta:{t:stays}", "locked_status:{other}", "locked_meta:{other}"}, lasting())

			findings, err := w.client.Doctor(t.Context(), claim.DoctorOptions{})
			require.NoError(t, err)
			assert.Contains(t, fmt.Sprint(findings), `still have keys of ours: 1, such as "other"`)
		})
	}
}

func TestWorkGoesOnAfterTheServersClockStepsBack(t *testing.T) {
	w := newWorld(t)
	// All this was written an hour ahead of the clock as it is now.
	before := w.now().Add(time.Hour).UnixMilli()
	config := claim.Config{Lease: shortLease, MaxActive: 1}
	w.replica(config, succeed).drain()
	w.rdb.HSet(t.Context(), "locked_meta:{orders}", "lease:dead.1", `["held"]`)
	w.put("held", fmt.Sprintf(`{"v":1,"Locked":true,"LockedTime":%d}`, before/1000))
	w.put("a", `{"v":1}`)
	w.rdb.HSet(t.Context(), "locked_status:{orders}", "#", `{"claimed":1,"active":1,"waiting":1}`,
		":held", fmt.Sprintf(`{"state":"claimed","since":%d,"lease":"dead.1"}`, before),
		":a", fmt.Sprintf(`{"state":"waiting","since":%d,"wait":200,"attempts":1,"errors":1,"digest":%q}`, before, digestOfA))
	for key, member := range map[string]string{"leases": "dead.1", "due": "a"} {
		w.rdb.ZAdd(t.Context(), "locked_"+key+":{orders}", redis.Z{Score: float64(before + 200), Member: member})
	}

	var handled counter
	assert.Equal(t, 2, w.replica(config, handled.handle).drain().Done)
	assert.Equal(t, 2, handled.runs["held"][0].Attempt)
	assert.Equal(t, 2, handled.runs["a"][0].Attempt)
}

var turnLength = regexp.MustCompile(`"turn_ms":\d+`)

// longTurns has a replica keep its turn to scan for half a minute after each page.
var longTurns = redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
	args := cmd.Args()
	for i, arg := range args {
		if options, isText := arg.(string); isText && turnLength.MatchString(options) {
			args[i] = turnLength.ReplaceAllString(options, `"turn_ms":30000`)
		}
	}
	return send()
})

func TestReplicasThatEndTogetherShareAClosingPass(t *testing.T) {
	w := newWorld(t)
	const entries = 5000
	w.fill(hash, entries, `{"Id":%d,"ProcessedResult":1}`)
	const replicas = 8
	var draining sync.WaitGroup
	for range replicas {
		// Time alone begins no pass: none is due at a poll, and a slow page does not lose its turn.
		rdb := w.server.Client()
		rdb.AddHook(longTurns)
		r := w.replicaOn(rdb, claim.Config{Poll: forever}, succeed)
		draining.Go(func() {
			summary, err := r.tryDrain()
			assert.NoError(t, err)
			assert.Equal(t, []claim.Status{{Hash: hash, Total: entries, Done: entries}}, summary.Hashes)
		})
	}
	draining.Wait()
	passes, err := w.rdb.HGet(t.Context(), "locked_meta:{orders}", "passes").Int()
	require.NoError(t, err)
	assert.Less(t, passes, replicas)

	w.put("7", `{"v":2}`)
	assert.Equal(t, 1, w.replica(claim.Config{}, succeed).drain().Done, "a pass that began before this drain does not count for it")
}
