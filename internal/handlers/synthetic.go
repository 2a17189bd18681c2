package handlers

import (
	"context"
	"time"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/synthetic"
	"github.com/hashclaim/hashclaim/model"
)

// Synthetic sleeps and succeeds. Without force it halts at an entry that seed did not write, since
// it would mark real work as done.
func Synthetic(sleep time.Duration, force bool, halt Halt) claim.Handler {
	return func(ctx context.Context, e model.Entry) (claim.Result, error) {
		if !force && !synthetic.IsSeeded(e.Value) {
			return claim.Result{}, halt.spare(synthetic.Refusal(e.Hash, e.Field))
		}
		if sleep > 0 && !backoff.Sleep(ctx, sleep) {
			return claim.Result{}, context.Cause(ctx)
		}
		return claim.Result{}, nil
	}
}
