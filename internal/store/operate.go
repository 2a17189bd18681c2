package store

import (
	"context"
	"time"

	"github.com/hashclaim/hashclaim/internal/call"
)

var (
	pauseScript = call.Load("pause")
	adoptScript = call.Load("adopt")
	resetScript = call.Load("reset")
)

// SetPaused pauses or resumes the hash, and reports whether it was otherwise before.
func (h *Hash) SetPaused(ctx context.Context, paused bool) (changed bool, err error) {
	err = h.run(ctx, pauseScript, h.keys, append(h.args(1), paused), func(r *call.Reply) { changed = r.Flag() })
	return changed, err
}

// AsWriter is the hash for an operator who writes as its replicas do: with these marks and
// members, and this pause between rounds in the records.
func (h *Hash) AsWriter(marks, members string, every time.Duration) *Hash {
	options := h.options
	options.Marks, options.Members, options.Every = marks, members, every
	return Open(h.rdb, h.Name, options)
}

// Adopt stores the marks and members, unless some are stored. If those are others, it fails.
func (h *Hash) Adopt(ctx context.Context) error {
	return h.run(ctx, adoptScript, h.keys, h.args(0), nil)
}

// WakeAll has the replicas look at the whole hash. If it fails, they do at their next poll.
func (h *Hash) WakeAll(ctx context.Context) {
	_, _ = call.Do(ctx, func() (int64, error) {
		return h.rdb.Publish(ctx, WakeChannel(h.options.Prefix, h.Name), "").Result()
	})
}

// Reset drops our keys, unless a lease is live or, without force, sidecar results would go with them.
func (h *Hash) Reset(ctx context.Context, force bool) error { return h.reset(ctx, force, false) }

// CheckReset returns the error that Reset would, and changes nothing.
func (h *Hash) CheckReset(ctx context.Context, force bool) error { return h.reset(ctx, force, true) }

func (h *Hash) reset(ctx context.Context, force, checkOnly bool) error {
	var live, results int64
	err := h.run(ctx, resetScript, h.keys, append(h.args(2), force, checkOnly), func(r *call.Reply) { live, results = r.Int(), r.Int() })
	switch {
	case err != nil:
		return err
	case live > 0:
		return h.lasting("it has live leases (%d); pause it or stop its replicas, wait for the leases to end, and try again", live)
	case results > 0:
		return h.lasting("its results are in our keys and would be lost; save them with `hashclaim ls --json`, then use --force")
	}
	return nil
}
