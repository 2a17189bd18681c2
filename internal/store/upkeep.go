package store

import (
	"context"
	"slices"
	"time"

	"github.com/hashclaim/hashclaim/internal/call"
)

var (
	shareScript = call.Load("share")
	turnScript  = call.Load("turn")
	tidyScript  = call.Load("tidy")
)

// MakeDue puts pending fields in the due set, and wakes the replicas.
func (h *Hash) MakeDue(ctx context.Context, fields []string) error {
	return h.run(ctx, shareScript, h.keys, append(h.args(1+len(fields)), "").Strings(fields), nil)
}

// StartBacklog has all replicas page through the hash from this cursor, unless they are paging
// already. It wakes them with the given pending field.
func (h *Hash) StartBacklog(ctx context.Context, cursor uint64, field string) error {
	return h.run(ctx, shareScript, h.keys, append(h.args(2), cursor, field), nil)
}

// Turn is something that one replica at a time should do.
type Turn string

// The turns, as their keys spell them.
const (
	ToSweep   Turn = "sweep"
	ToQuieten Turn = "quiet" // to stop claiming, for an entry that must run alone
)

// TakeTurn takes or keeps a turn, for this long. A length of 0 gives it up.
func (h *Hash) TakeTurn(ctx context.Context, turn Turn, hold time.Duration) (ours bool, err error) {
	keys := append(slices.Clone(h.keys), keyFor(h.options.Prefix, string(turn), h.Name))
	err = h.run(ctx, turnScript, keys, append(h.args(2), h.options.Caller, hold.Milliseconds()), func(r *call.Reply) {
		ours = r.Flag()
	})
	return ours, err
}

// Tidy removes a page's records of deleted fields. Cursors start and end at "0".
func (h *Hash) Tidy(ctx context.Context, cursor string) (next string, removed int, err error) {
	err = h.run(ctx, tidyScript, h.keys, append(h.args(1), cursor), func(r *call.Reply) {
		next, removed = r.Text(), int(r.Int())
	})
	return next, removed, err
}

// DropReceipts removes this caller's receipts, which would otherwise expire.
func (h *Hash) DropReceipts(ctx context.Context) error {
	_, err := call.Do(ctx, func() (int64, error) {
		return h.rdb.Del(ctx, h.keys[receiptKey], h.outcomeKeys[receiptKey]).Result()
	})
	return h.explain(err)
}
