package store

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/state"
)

// largeValue is the size from which a plain read costs Redis far less than one in a script, where Lua hashes every byte.
// Only sidecar values are read so, since a claim need not mark them.
const largeValue = 2 << 10

// readLarge fills in the valid values of which a claim has shown only the length. It reports whether it got all, and with that length.
func (h *Hash) readLarge(ctx context.Context, entries []state.Entry, rules *state.Rules) bool {
	var fields []string
	var unread []*state.Value
	size, began := 0, time.Now()
	for i := range entries {
		if e := &entries[i]; e.Value.Withheld() && e.Value.Size <= rules.LargestValue() {
			fields, unread, size = append(fields, e.Field), append(unread, &e.Value), size+e.Value.Size
		}
	}
	if len(fields) == 0 {
		return true
	}
	var rdb redis.Cmdable = h.store.Redis
	if master := h.Node().client; master != nil { // The client may send reads to a Redis replica.
		rdb = master
	}
	values, err := call.Do(ctx, func() ([]any, error) { return rdb.HMGet(ctx, h.Name, fields...).Result() })
	if err != nil {
		size = 0
	}
	h.store.Budget.Note(0, size, time.Since(began))
	for i, value := range values {
		if unread[i].Text, _ = value.(string); len(unread[i].Text) != unread[i].Size {
			return false
		}
	}
	return err == nil
}
