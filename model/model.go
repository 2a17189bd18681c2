// Package model holds the types that handlers and operators see. It knows nothing of Redis.
package model

// Entry is one field of a hash, as a handler receives it.
type Entry struct {
	Hash  string
	Field string

	// Value is the entry as it was before the claim. It is the handler's own copy.
	Value []byte

	// Attempt counts the runs on these bytes, from 1.
	Attempt int

	// Fence grows with each claim of this entry. A store that remembers the highest fence it
	// has seen for the entry can refuse a holder that was replaced.
	Fence int64

	// IdempotencyKey is the same for every attempt at the same hash, field and bytes, marks aside.
	IdempotencyKey string
}

// State is where an entry stands.
type State string

// The states of an entry.
const (
	Pending State = "pending" // no result and no live lease
	Claimed State = "claimed" // under a live lease, ours or another program's
	Waiting State = "waiting" // its next run is set for a later time
	Done    State = "done"    // has a result
	Failed  State = "failed"  // out of attempts, or a permanent error
	Invalid State = "invalid" // cannot be marked safely, and is never written to
)

// States lists every state, in the order of an entry's life.
func States() []State {
	return []State{Pending, Claimed, Waiting, Done, Failed, Invalid}
}
