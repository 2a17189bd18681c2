package engine

import (
	"context"
	"fmt"

	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/store"
)

// Then is where outputs are passed on to. Its zero value passes none on.
type Then struct {
	Target *store.Target
	// Reread describes the target anew. Where Redis does not tell its marks, those of last count.
	Reread func(ctx context.Context, last *store.Target) (*store.Target, error)
}

// fitOutput checks the output that a write has to pass on, if any, against the target.
func (w write) fitOutput(target *store.Target) (hasOutput bool) {
	if w.kind != writeOutcome || w.job.outcome.Output == "" {
		return false
	}
	w.job.outcome.FitTo(target.Hash.Name, target.Rules)
	return true
}

// refusesOutput reports whether the batch fails an entry for its output.
func (b *batch) refusesOutput() bool {
	for _, w := range b.writes {
		if o := &w.job.outcome; w.kind == writeOutcome && o.Output != "" && o.Kind != state.Succeeded {
			return true
		}
	}
	return false
}

// try sends a batch once. If the target has other settings than the batch's outputs were checked
// under, there are no answers, and so its writes are worked out again.
func (f *finalizer) try(ctx context.Context, b *batch, isFirst bool) (none store.Answers, _ error) {
	hash, seen := b.hash, b.request.Target
	if seen == nil {
		return hash.Finalize(ctx, &b.request)
	}
	// The script cannot see that a replica with other marks has started, before its first claim.
	if isFirst && b.refusesOutput() {
		if changed, _ := f.rereadTarget(ctx, seen); changed { // The script meets any fault too.
			return none, nil
		}
	}
	answers, err := hash.Finalize(ctx, &b.request)
	if !store.IsTargetChanged(err) {
		return answers, err
	}
	switch changed, fault := f.rereadTarget(ctx, seen); {
	case fault != nil:
		return none, fmt.Errorf("outputs cannot be passed on, so their entries stay claimed: %v", fault) //nolint:errorlint // A lasting error would give up the outputs.
	case changed:
		return none, nil
	}
	return none, err
}

// rereadTarget is called outside the lock.
func (f *finalizer) rereadTarget(ctx context.Context, seen *store.Target) (changed bool, err error) {
	target, err := f.then.Reread(ctx, seen)
	if err != nil || target.Equal(seen) {
		return false, err
	}
	f.target.Store(target)
	return true, nil
}
