package claim

import (
	"context"
	"fmt"

	"github.com/hashclaim/hashclaim/internal/marks"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
)

// PutResult is what [Client.Put] did.
type PutResult struct {
	// New says that the field did not exist.
	New bool
	// Invalid is why no replica will process the value, with the way out. It is empty for a valid one.
	Invalid string
}

// Put writes one entry and has an idle replica start on it at once, in one round trip. Like HSET it
// replaces whatever the field held, an inline result and a TTL included. A value past the size
// limit is refused; one that is invalid for another reason is written, and the result says why.
func (c *Client) Put(ctx context.Context, hash, field string, value []byte) (PutResult, error) {
	text := string(value)
	reply, err := store.Open(c.rdb, hash, store.Options{Prefix: c.config.Prefix}).Put(ctx, store.PutRequest{
		Writes: []store.Write{{Field: field, Value: text}}, Due: true, MaxSize: c.config.MaxSize, DefaultMaxSize: defaultMaxSize,
	})
	if err != nil {
		return PutResult{}, err
	}
	limits := rules.Rules{MaxSize: reply.MaxSize, Sidecar: c.config.Marks == MarksSidecar}
	if len(reply.Codes) == 0 {
		return PutResult{}, fmt.Errorf("hash %q: %w", hash, limits.TooLarge("the value", len(value)))
	}

	// NewClient has checked its own names, and damaged stored ones must not fail a write that is made.
	if reply.Marks == "" {
		limits.Names, _ = marks.NewNames(c.config.Members)
	} else {
		limits.Names, _ = marks.ParseNames(reply.Members)
		limits.Sidecar = Marks(reply.Marks) == MarksSidecar
	}
	result := PutResult{New: reply.Added > 0}
	if _, invalid := limits.Parse(store.Present(text)); invalid != nil {
		result.Invalid = invalid.Error()
	}
	return result, nil
}
