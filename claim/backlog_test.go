package claim_test

import (
	"context"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

func TestFastBacklogOfEveryKindOfEntry(t *testing.T) {
	for _, m := range []mode{modes["inline"], modes["sidecar"]} {
		t.Run(string(m.marks), func(t *testing.T) {
			w := m.newWorld(t)
			pending, others := map[string]string{}, map[string]string{}
			for i := range 4000 {
				pending[fmt.Sprint(i)] = fmt.Sprintf(`{"Id":%d}`, i)
			}
			for i := range 40 {
				for kind, value := range []string{`{}`, "{\"v\":1}\n", `{"Locked":false,"LockedTime":0,"v":1}`, `{"Locked":true,"LockedTime":1}`} {
					pending[fmt.Sprint("odd", i, "-", kind)] = value
				}
				for kind, value := range []string{``, `[1]`, `{"ProcessedResult":"theirs"}`, `{"locked":1}`} {
					others[fmt.Sprint("other", i, "-", kind)] = value
				}
			}
			require.NoError(t, w.rdb.HSet(t.Context(), hash, pending).Err())
			require.NoError(t, w.rdb.HSet(t.Context(), hash, others).Err())

			var handled counter
			w.drainTogether(claim.Config{Workers: 256}, func(ctx context.Context, e model.Entry) (claim.Result, error) {
				_, err := handled.handle(ctx, e)
				if len(e.Field) == 2 {
					return claim.Text(longResult + e.Field), err
				}
				return claim.Text(e.Field), err
			})
			after := w.all()
			for field, value := range others {
				require.Equal(t, value, after[field])
			}
			if !m.inline() {
				maps.Copy(pending, others)
			}
			handled.requireOnce(t, pending)
			w.requireDone("42", `{"Id":42}`, `"`+longResult+`42"`)
			w.requireDone("3999", `{"Id":3999}`, `"3999"`)
			status := w.status()
			assert.Equal(t, status.Total, status.Done+status.Invalid)
		})
	}
}

// asReplica opens the hash as a replica of this name would.
func (w *world) asReplica(name string, lease time.Duration) *store.Hash {
	return store.Open(w.rdb, hash, store.Options{Caller: name, Marks: string(w.marks), Lease: lease, MaxSize: 1 << 20})
}

func (w *world) claimFresh(h *store.Hash, want int, fresh ...store.Pair) store.ClaimReply {
	w.Helper()
	reply, err := h.Claim(w.Context(), &store.ClaimRequest{Want: want, Fresh: fresh, Plain: store.Plain{Opening: `,"Locked":true,"LockedTime":`}})
	require.NoError(w, err)
	return reply
}

func TestFreshEntriesThatHaveMovedOn(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		w := m.newWorld(t)
		const seen = `{"v":1}`
		w.rdb.HSet(t.Context(), hash, "same", seen, "changed", `{"v":2}`, "longer", `{"v":1,"w":2}`, "torn", `{"v":1]`, "held", seen, "last", seen, "spare", seen)
		w.claimFresh(w.asReplica("other", forever), 1, store.Pair{Field: "held", Text: seen})
		var fresh []store.Pair
		for _, field := range []string{"same", "same", "held", "changed", "longer", "torn", "gone", "last", "spare"} {
			fresh = append(fresh, store.Pair{Field: field, Text: seen})
		}

		if h := w.asReplica("me", forever); m.inline() {
			assert.Equal(t, "orrrrrro", string(w.claimFresh(h, 2, fresh...).Fresh))
			assert.Regexp(t, `^\{"v":1,"Locked":true,"LockedTime":\d{10}\}$`, w.get("same"))
			assert.Equal(t, `{"v":1]`, w.get("torn"))
		} else {
			reply := w.claimFresh(h, 6, fresh...)
			assert.Equal(t, "orrooooo", string(reply.Fresh))
			assert.Equal(t, []string{seen, `{"v":2}`, `{"v":1,"w":2}`, `{"v":1]`, "", seen}, reply.FreshValues)
		}
		assert.Equal(t, model.Pending, w.show("spare").State)
		assert.NotContains(t, w.all(), "gone")
	})
}

func TestShortcutIsForTheHolderAlone(t *testing.T) {
	const value = `{"v":1}`
	for name, c := range map[string]struct {
		lease   time.Duration
		happens func(*world)
		want    store.Code
	}{
		"undisturbed": {forever, func(*world) {}, store.OK},
		"changed":     {forever, func(w *world) { w.put("a", `{"v":2}`) }, store.Changed},
		"deleted":     {forever, func(w *world) { w.rdb.HDel(w.Context(), hash, "a") }, store.Changed},
		"replaced":    {forever, func(w *world) { w.rdb.Set(w.Context(), hash, "text", 0) }, store.Changed},
		"records lost, and claimed again": {forever, func(w *world) {
			w.rdb.HSet(w.Context(), "locked_status:{orders}", ":a", `{"since":1,"lease":"other.1","state":"claimed"}`)
		}, store.Refused},
		"taken over": {time.Millisecond, func(w *world) {
			w.replica(claim.Config{Lease: shortLease}, newGate().handle).run().next(claim.EventStarted)
		}, store.Refused},
	} {
		for _, m := range []mode{modes["inline"], modes["sidecar"]} {
			t.Run(name+" "+string(m.marks), func(t *testing.T) {
				w := m.newWorld(t)
				w.put("a", value)
				h := w.asReplica("me", c.lease)
				reply := w.claimFresh(h, 1, store.Pair{Field: "a", Text: value})
				change := store.Change{
					Field: "a", Lease: reply.Lease, Last: true, DoneAt: reply.ClaimedAt, FirstDeadline: reply.ClaimedAt + c.lease.Milliseconds(),
					Action: store.Swap, Expected: store.Present(w.get("a")), Value: `{"v":1,"ProcessedResult":"mine"}`,
				}
				if !m.inline() {
					change.Value, change.Result = value, `"mine"`
					change.Record = &store.Record{State: store.RecordDone, History: store.History{Digest: digestOfA}}
				}
				c.happens(w)

				request := store.FinalizeRequest{Changes: []store.Change{change}}
				for range 2 { // The second is as after a lost reply.
					answers, err := h.Finalize(t.Context(), &request)
					require.NoError(t, err)
					require.Equal(t, string(c.want), string(answers[0].Code))
				}
				info, _ := w.client.Show(t.Context(), hash, "a")
				assert.Equal(t, c.want == store.OK, string(info.Result) == `"mine"`)
			})
		}
	}
}

func TestReplicasShareABacklogsPages(t *testing.T) {
	w := newWorld(t)
	written := w.fill(hash, 3000, `{"Id":%d}`)
	h := w.asReplica("me", forever)
	require.NoError(t, h.StartBacklog(t.Context(), 0, "0"))
	read := map[string]string{}
	var places [2]store.Place
	for turn := 0; !places[0].Over() && !places[1].Over(); turn++ {
		at := &places[turn/4%2] // Four in a row have each read some pages by itself.
		pairs, next, err := h.NextPage(t.Context(), *at, 100)
		require.NoError(t, err)
		for _, pair := range pairs {
			require.NotContains(t, read, pair.Field)
			read[pair.Field] = pair.Text
		}
		*at = next
	}
	assert.Equal(t, written, read)
}
