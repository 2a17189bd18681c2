//go:build unix

package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/model"
)

// fate, which an entry names, is what the handler does with it.
type fate string

const (
	quick    fate = "quick"
	slow     fate = "slow"     // long enough for a producer to get in between
	long     fate = "long"     // outlasts a lease, so it needs renewals
	stubborn fate = "stubborn" // succeeds late even if it is cancelled
	flaky    fate = "flaky"    // an error at the first attempt
	panicky  fate = "panicky"  // a panic at the first attempt
	broken   fate = "broken"   // an error at every attempt
	hopeless fate = "hopeless" // a permanent error
	gated    fate = "gated"    // succeeds when the test says so, even if it is cancelled
)

func pickFate(random *rand.Rand) fate {
	if random.IntN(2) == 0 {
		return quick
	}
	return pick(random, slow, slow, slow, slow, stubborn, stubborn, stubborn, long, flaky, flaky, panicky, broken, hopeless)
}

var errFated = errors.New("the entry asks for an error")

// resultOf is unique to one run, so a stored result tells who stored it.
func resultOf(rev, fence int64) string { return fmt.Sprintf("rev %d fence %d", rev, fence) }

// handler is the replicas' work.
type handler struct {
	note   func(note)
	client *claim.Client
	gate   <-chan struct{}
}

func (h handler) handle(ctx context.Context, e model.Entry) (claim.Result, error) {
	run := note{Kind: started, place: place{e.Hash, e.Field}, Fence: e.Fence}
	if tag := revAndFate.FindSubmatch(e.Value); tag != nil {
		run.Rev, _ = strconv.ParseInt(string(tag[1]), 10, 64) // The checker reports a rev that nobody wrote.
		run.Fate = fate(tag[2])
	}
	h.note(run)
	run.Kind, run.Failed = returned, true
	defer func() { h.note(run) }()

	err := h.act(ctx, e, run.Fate)
	run.Failed = err != nil
	return claim.Text(resultOf(run.Rev, e.Fence)), err
}

func (h handler) act(ctx context.Context, e model.Entry, f fate) error {
	switch {
	case f == slow:
		backoff.Sleep(ctx, lease/3)
	case f == long:
		watching, stop := context.WithTimeout(ctx, 2*lease)
		defer stop()
		h.watchLease(watching, e)
	case f == stubborn:
		time.Sleep(lease / 2)
		return nil
	case f == gated:
		<-h.gate
		return nil
	case f == panicky && e.Attempt == 1:
		panic(errFated)
	case f == broken, f == flaky && e.Attempt == 1:
		return errFated
	case f == hopeless:
		return claim.Permanent(errFated)
	default:
		backoff.Sleep(ctx, 10*time.Millisecond)
	}
	return ctx.Err()
}

// watchLease notes how far renewals have moved the run's deadline, until ctx ends.
func (h handler) watchLease(ctx context.Context, e model.Entry) {
	for backoff.Sleep(ctx, lease/3) {
		info, err := h.client.Show(ctx, e.Hash, e.Field)
		if err == nil && info.Holder != "" && info.Since.UnixMilli() == claimTime(e.Fence) {
			h.note(note{Kind: held, place: place{e.Hash, e.Field}, Fence: e.Fence, Until: info.NextAt.UnixMilli()})
		}
	}
}
