package store

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/call"
)

// Awaited is some entries that somebody waits for, and what their hash's settings were at that moment.
type Awaited struct {
	Page
	Version string `json:"version"`
	Marks   string `json:"marks"`

	// LongResults has each entry's long sidecar result, or "".
	LongResults []string `json:"-"`
}

// IsUnder reports whether the hash still has the settings of this description.
func (a *Awaited) IsUnder(d *Description) bool {
	return a.Version == d.Version && a.Marks == d.Stored.Marks
}

var awaitScript = call.Load("await")

// Await reads the first of these fields, as many as one call's budget allows. For the given time,
// [ListenForAwaited] then hears when their outcomes are stored or an operator changes them.
func (h *Hash) Await(ctx context.Context, fields []string, span time.Duration) (a Awaited, err error) {
	options := encode(struct {
		ForMS int64 `json:"for_ms"`
	}{span.Milliseconds()})
	err = h.run(ctx, request{script: awaitScript, keys: h.keys("awaited"), options: options, list: h.firstFields(fields, BatchSize)}, func(r *call.Reply) {
		call.Decode(r, &a)
		a.Entries = h.readEntries(h.View(), r, a.IsScanned())
		for results := r.List(); results.Len() > 0; {
			a.LongResults = append(a.LongResults, readValue(results).Text)
		}
	})
	return a, err
}

// ListenForAwaited calls changed for each awaited field that changes, in any hash of the prefix,
// until ctx ends. It calls began whenever messages start to arrive, since earlier ones were missed.
//
// The channel is a wake-up channel, which the documented ACL rule allows. Its hash is named like one
// of our keys, so that replicas with a glob pass over it. lua/include/changes.lua has the name too.
func ListenForAwaited(ctx context.Context, rdb redis.UniversalClient, prefix string, began func(), changed func(hash, field string)) {
	call.Subscription{
		Redis: rdb, Channels: []string{WakeChannel(prefix, "locked_status:{awaited}")},
		Hear: func(m *redis.Message) { // the length of the hash's name, a colon, that name and the field's
			digits, names, _ := strings.Cut(m.Payload, ":")
			if length, err := strconv.Atoi(digits); err == nil && length >= 0 && length <= len(names) {
				changed(names[:length], names[length:])
			}
		},
		OnChange: func(isLive bool) {
			if isLive {
				began()
			}
		},
	}.Run(ctx)
}
