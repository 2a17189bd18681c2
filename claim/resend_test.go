package claim_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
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

func TestStoredOutcomeIsNotReportedLostOnceItsReceiptIsGone(t *testing.T) {
	inEachMode(t, func(t *testing.T, m mode) {
		for want, outcome := range map[claim.EventKind]error{claim.EventDone: nil, claim.EventFailed: claim.Permanent(assert.AnError)} {
			t.Run(string(want), func(t *testing.T) {
				w := m.newWorld(t)
				w.put("a", `{"v":1}`)
				rdb := w.server.Client()
				var lost atomic.Bool
				rdb.AddHook(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
					err := send()
					if err == nil && isCall(cmd, finalizeCall) && lost.CompareAndSwap(false, true) {
						w.rdb.Del(t.Context(), w.rdb.Keys(t.Context(), "locked_receipt:*").Val()...)
						return errors.New("the link broke")
					}
					return err
				}))
				summary := w.replicaOn(rdb, claim.Config{}, func(context.Context, model.Entry) (claim.Result, error) {
					return claim.Result{}, outcome
				}).drain()
				require.True(t, lost.Load())
				assert.Zero(t, summary.Lost)
				assert.Equal(t, 1, summary.Done+summary.Failed)
			})
		}
	})
}

func TestLateCopyOfAClaimThatFoundNothingClaimsNothing(t *testing.T) {
	w, g := newWorld(t), newGate()
	w.put("deleted", `{}`)
	rdb, copies := w.server.Client(), make(chan []any, 1000)
	rdb.AddHook(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		isClaim := isCall(cmd, claimCall) && cmd.Args()[3] == hash
		if isClaim {
			w.rdb.HDel(t.Context(), hash, "deleted")
		}
		err := send()
		if err == nil && isClaim {
			copies <- slices.Clone(cmd.Args())
		}
		return err
	}))
	w.replicaOn(rdb, claim.Config{Hashes: []string{hash, "other"}, Workers: 1}, g.handle).run()
	late := await.Next(t, copies)
	w.fill("other", 1, `{"Id":%d}`)
	g.next(t) // The only worker is busy from here on.

	w.putAndWake("a", `{"v":1}`)
	_ = w.rdb.Do(t.Context(), late...).Err() // It may be refused as overtaken.
	assert.Equal(t, model.Pending, w.show("a").State)
}

func TestClaimThatIsAnsweredLateIsRenewedAtOnce(t *testing.T) {
	w, g := newWorld(t), newGate()
	const lease = 21 * time.Second
	rdb := w.server.Client()
	var losing atomic.Bool
	rdb.AddHook(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		if err := send(); err != nil || !losing.Load() || !isCall(cmd, claimCall) {
			return err
		}
		return errors.New("the link broke")
	}))
	w.put("first", `{"v":1}`)
	w.replicaOn(rdb, claim.Config{Lease: lease}, g.handle).run()
	g.next(t)

	// The replies are lost until the first lease is renewed, at a third of its length. By then the second is due too.
	losing.Store(true)
	w.put("late", `{"v":1}`)
	renewed := func(field string) (deadline time.Time) {
		await.Until(t, "the renewal of "+field, func() bool {
			info := w.show(field)
			deadline = info.NextAt
			return info.State == model.Claimed && deadline.Sub(info.Since) > lease+lease/6
		})
		return deadline
	}
	first := renewed("first")
	losing.Store(false)
	c := g.next(t)
	assert.Less(t, renewed("late").Sub(first), lease*3/10, "it does not wait for the first lease's next renewal")
	assert.NoError(t, c.ctx.Err())
}

var errLink = errors.New("the link broke")

func TestClaimThatIsSentAgainWithoutItsReceiptStrandsNoEntry(t *testing.T) {
	w := newSidecarWorld(t)
	w.fill(hash, 2, `{"Id":%d}`)
	rdb := w.hooked(claimCall, func(send func() error) error {
		err := send()
		w.rdb.Del(t.Context(), w.rdb.Keys(t.Context(), "locked_receipt:*").Val()...)
		return cmp.Or(err, errLink)
	})
	assert.Equal(t, 2, w.replicaOn(rdb, claim.Config{Workers: 1, Lease: 2 * shortLease, Poll: forever}, succeed).drain().Done)
}

// losingReplyOnceOurKeysGo is a client that holds the reply to its first outcome until the hash has no keys of ours, and then loses it.
func (w *world) losingReplyOnceOurKeysGo() *redis.Client {
	return w.hooked(finalizeCall, func(send func() error) error {
		err := send()
		await.Until(w, "our keys to go", func() bool { return err != nil || w.rdb.Exists(w.Context(), "locked_meta:{orders}").Val() == 0 })
		return cmp.Or(err, errLink)
	})
}

func TestLostReplyToTheLastDeleteOfAMatchedHashIsNoLoss(t *testing.T) {
	w := newWorld(t)
	w.put("a", `{"v":1}`)
	rdb := w.losingReplyOnceOurKeysGo()
	config := matching("ord*")
	config.OnDone = claim.OnDoneDelete
	summary := w.replicaOn(rdb, config, succeed).drain()
	assert.Equal(t, [2]int{1, 0}, [2]int{summary.Done, summary.Lost})
}

func TestLostReplyToTheLastOutcomeIsNoLossThoughRetentionHasEmptiedTheHash(t *testing.T) {
	w := newSidecarWorld(t)
	w.put("a", `{"v":1}`)
	config := matching("ord*")
	config.KeepDone = time.Millisecond
	rdb := w.losingReplyOnceOurKeysGo()
	summary := w.replicaOn(rdb, config, succeed).drain()
	assert.Equal(t, [2]int{1, 0}, [2]int{summary.Done, summary.Lost})
}

func TestOutcomesAreSentInSmallerCallsOnceTheLinkHasTurnedSlow(t *testing.T) {
	t.Parallel()
	for name, arrives := range map[string]bool{"the call is lost": false, "its reply is lost": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			written := w.fill(hash, 4, `{"v":"%025000d"}`)
			var late atomic.Pointer[[]any]
			rdb := w.clientWith(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
				if !isCall(cmd, `"moves":`) || len(fmt.Sprint(cmd.Args()...)) < 90_000 {
					return send()
				}
				if arrives {
					if err := send(); err != nil {
						return err
					}
				}
				late.Store(new(slices.Clone(cmd.Args())))
				time.Sleep(time.Second) // as until a timeout
				return os.ErrDeadlineExceeded
			}))
			summary := w.newReplica(claim.Config{Batch: 4}, func(config claim.Config) (*claim.Processor, error) {
				return claim.NewBatch(rdb, config, func(_ context.Context, entries []model.Entry) ([]claim.Outcome, error) {
					return make([]claim.Outcome, len(entries)), nil
				})
			}).drain()
			assert.Equal(t, [2]int{4, 0}, [2]int{summary.Done, summary.Lost})
			if args := late.Load(); args != nil { // A machine that stalls may have made the first calls small.
				_ = w.rdb.Do(t.Context(), *args...).Err()
			}
			for field, value := range written {
				w.requireDone(field, value, `"ok"`)
			}
		})
	}
}

func TestClaimThatTheLinkNoLongerCarriesEndsWithItsLease(t *testing.T) {
	w := newWorld(t)
	w.fill(hash, 4, `{"v":"%025000d"}`)
	var lease atomic.Pointer[string]
	rdb := w.clientWith(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		err := send()
		if !isCall(cmd, claimCall) || len(fmt.Sprint(cmd.(*redis.Cmd).Val())) < 90_000 {
			return err
		}
		its := regexp.MustCompile(`"lease":"[^"]+"`).FindString(fmt.Sprint(cmd.Args()...))
		if lease.CompareAndSwap(nil, &its); *lease.Load() != its {
			return err
		}
		queuetest.EndLeases(t, w.rdb, hash)
		time.Sleep(time.Second) // as until a timeout
		return os.ErrDeadlineExceeded
	}))
	assert.Equal(t, 4, w.replicaOn(rdb, claim.Config{Poll: forever}, succeed).drain().Done)
}

// hooked is a client that hands the first script call of a kind to hook, and sends the others as they are.
// A new server knows no script, so that call is an EVAL.
func (w *world) hooked(kind string, hook func(send func() error) error) *redis.Client {
	rdb, isUsed := w.server.Client(), new(atomic.Bool)
	rdb.AddHook(redistest.ScriptHook(func(cmd redis.Cmder, send func() error) error {
		if cmd.Name() == "eval" && isCall(cmd, kind) && isUsed.CompareAndSwap(false, true) {
			return hook(send)
		}
		return send()
	}))
	return rdb
}
