package claim_test

import (
	"context"
	"errors"
	"fmt"
	"os"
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

func TestDrainEndsThoughAPollIsAlwaysDue(t *testing.T) {
	w := newWorld(t)
	config := claim.Config{Poll: time.Millisecond}
	for i := range 50 {
		config.Hashes = append(config.Hashes, fmt.Sprint("t:", i))
		w.fill(config.Hashes[i], 2, `{"Id":%d}`)
	}
	rdb := w.server.Client()
	rdb.AddHook(redistest.ScriptHook(func(_ redis.Cmder, send func() error) error {
		time.Sleep(3 * time.Millisecond) // a round trip that is longer than the poll
		return send()
	}))
	assert.Equal(t, 100, w.replicaOn(rdb, config, succeed).drain().Done)
}

func TestSmallDueEntriesDoNotLetLargeOnesPassTheBudget(t *testing.T) {
	w := newWorld(t)
	for i := range 21 {
		for field, value := range map[string]string{"a": `{"v":1}`, "z": `{"v":"` + strings.Repeat("x", 600<<10) + `"}`} {
			w.put(fmt.Sprint(field, i), value)
			w.rdb.ZAdd(t.Context(), "locked_due:{orders}", redis.Z{Member: fmt.Sprint(field, i)})
		}
	}
	rdb := w.server.Client()
	rdb.AddHook(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		err := send()
		if reply, isScript := cmd.(*redis.Cmd); isScript && !isCall(cmd, `"cursor":`) { // Only a scan cannot ask for sizes first.
			assert.Less(t, len(fmt.Sprint(reply.Val())), 1<<20+4096)
		}
		return err
	}))
	assert.Equal(t, 42, w.replicaOn(rdb, claim.Config{Workers: 64}, succeed).drain().Done)
}

func TestWorkGoesOnOverALinkThatCannotCarryAMebibyteInTime(t *testing.T) {
	const entries, bytesASecond, timeout = 20, 500_000, 1500 * time.Millisecond
	slowLink := redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		err := send()
		takes := time.Duration(len(fmt.Sprint(cmd.Args(), cmd.(*redis.Cmd).Val()))) * time.Second / bytesASecond
		if time.Sleep(min(takes, timeout)); takes > timeout {
			return os.ErrDeadlineExceeded
		}
		return err
	})
	withEitherMarks(t, func(t *testing.T, w *world) {
		client := w.hookedClient(slowLink)
		_, err := client.Load(t.Context(), hash, func(yield func(claim.Record, error) bool) {
			for i := 0; i < entries && yield(claim.Record{Field: fmt.Sprint(i), Value: fmt.Appendf(nil, `{"v":"%050000d"}`, i)}, nil); i++ {
			}
		}, claim.LoadOptions{})
		require.NoError(t, err)

		assert.Equal(t, entries, w.replicaOn(w.clientWith(slowLink), claim.Config{Workers: entries}, succeed).drain().Done)
		status, err := client.Status(t.Context(), hash)
		require.NoError(t, err)
		assert.Equal(t, entries, status.Done)
	})
}

func TestOutcomeTooLargeForTheLinkHoldsUpNoOther(t *testing.T) {
	w, g := newWorld(t), newGate()
	w.fill(hash, 2, `{"Id":%d}`)
	rdb := w.server.Client()
	rdb.AddHook(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		if len(fmt.Sprint(cmd.Args()...)) > 1<<20 {
			return errors.New("i/o timeout")
		}
		return send()
	}))
	r := w.replicaOn(rdb, claim.Config{}, g.handle).run()
	large, small := g.next(t), g.next(t)
	large.succeed(strings.Repeat("x", 2<<20))
	r.next(claim.EventRedisError)
	small.succeed("small")
	r.next(claim.EventDone)
	assert.Equal(t, model.Done, w.show(small.Field).State)
	assert.Contains(t, r.log.String(), "write_timeout")
}

func TestReplicaWithALowerSizeLimitLeavesAFailureStanding(t *testing.T) {
	w := newWorld(t)
	w.put("a", `{"v":1}`)
	w.replica(claim.Config{}, func(context.Context, model.Entry) (claim.Result, error) {
		return claim.Result{}, claim.Permanent(errors.New("no"))
	}).drain()
	require.Equal(t, 1, w.replica(claim.Config{MaxSize: 2}, succeed).drain().Hashes[0].Invalid)
	assert.Zero(t, w.replica(claim.Config{}, succeed).drain().Done)
	assert.Equal(t, model.Failed, w.show("a").State)
}

func TestOneReplicaMakesRoomForAnEntryThatMustRunAlone(t *testing.T) {
	w, g := newWorld(t), newGate()
	var replicas []*replica
	var slow []*call
	for i := range 2 {
		key := fmt.Sprint("slow", i)
		w.fill(key, 1, `{"Id":%d}`)
		replicas = append(replicas, w.replica(claim.Config{Hashes: []string{hash, key}}, g.handle).run())
		slow = append(slow, g.next(t))
	}
	_, err := w.rdb.TxPipelined(t.Context(), func(pipe redis.Pipeliner) error {
		pipe.HSet(t.Context(), hash, "a", `{"v":1}`)
		pipe.HSet(t.Context(), "locked_status:{orders}", ":a", `{"since":1,"state":"pending","attempts":2,"lost":2,"digest":"`+keyOfA+`"}`)
		return nil
	})
	require.NoError(t, err)
	await.Until(t, "a volunteer", func() bool {
		return strings.Contains(replicas[0].log.String()+replicas[1].log.String(), "runs alone")
	})
	w.waitLooks(10)

	w.put("quick", `{"v":2}`)
	quick := g.next(t)
	require.Equal(t, "quick", quick.Field)
	for _, c := range append(slow, quick) {
		c.succeed("")
	}
	assert.Equal(t, 3, g.next(t).Attempt)
}

func TestEntriesThatMustRunAloneAreSharedAmongTheReplicas(t *testing.T) {
	w, g := newWorld(t), newGate()
	for field := range w.fill(hash, 4, `{"Id":%d}`) {
		w.rdb.HSet(t.Context(), "locked_status:{orders}", ":"+field, `{"since":1,"state":"pending","attempts":2,"lost":2}`)
	}
	for range 3 {
		r := w.replica(claim.Config{}, g.handle).run()
		g.next(t)
		assert.Contains(t, r.log.String(), "runs alone")
	}
	assert.Empty(t, g)
}

func TestClosingPassThatMissedEntriesIsRepeated(t *testing.T) {
	w := newWorld(t)
	w.fill(hash, 600, `{"Id":%d}`)
	rdb := w.server.Client()
	var cutShort atomic.Int32
	// The first scan and the first closing pass end with nothing read, as they might with a cursor from another server.
	rdb.AddHook(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		err := send()
		if err == nil && isCall(cmd, `"cursor":"0","size"`) && cutShort.Add(1) <= 2 {
			none := []any{}
			cmd.(*redis.Cmd).SetVal([]any{`{"length":600,"next_due":-1,"next_expiry":-1}`, none, none, none, none})
		}
		return err
	}))
	assert.Equal(t, 600, w.replicaOn(rdb, claim.Config{Poll: forever}, succeed).drain().Done)
}
