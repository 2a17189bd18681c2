// Package work holds what passes between the scanner and the processor.
package work

import (
	"time"

	"github.com/hashclaim/hashclaim/internal/marks"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// Search is what a scanner looks for, and whom it tells.
type Search struct {
	// Hashes are named outright. Matched are those that the globs in Match found at the start.
	Hashes, Matched, Match []string
	Open                   func(hash string) *store.Hash
	Prefix                 string
	Rules                  rules.Rules
	Poll                   time.Duration
	Exclusive              bool // each pass is under a lock, so its end should be told at once
	Observer               Observer
}

// Observer is the replica that a scanner works for. Its methods are called from several goroutines.
type Observer interface {
	// Holds reports whether the replica still has a handler or an outcome under this lease.
	Holds(hash, lease string) bool
	// SawInvalid reports an invalid entry, each time that it is seen.
	SawInvalid(hash string, v rules.Verdict)
	// FailedEntry reports an entry that the scanner has failed for its lost leases.
	FailedEntry(hash string, v rules.Verdict)
	// SawPause reports that a hash was paused or resumed, and Forget a matched hash that is gone.
	// Neither may call the scanner.
	SawPause(hash string, paused bool)
	Forget(hash string)
	// CallFailed reports an error from Redis, and CallWorked the first success after one. The hash
	// is empty for a call about many.
	CallFailed(hash string, err error)
	CallWorked(hash string)
}

// Turn is the hash that a scanner will ask next.
type Turn struct {
	Hash *store.Hash
	// NeedsQuiet says that the call is for an entry that must run alone, so that the replica should
	// first let its other work end.
	NeedsQuiet bool
}

// Batch is the entries of one claim call. They share a lease and a fence.
type Batch struct {
	Hash      *store.Hash
	Lease     string
	Sent      time.Time // on the replica's clock, no later than the lease began
	ClaimedAt int64
	Fence     int64
	Alone     bool // nothing may run beside its one entry
	Claims    []Claim
	PassOver  bool // the scanner has nothing more to claim or sweep in this hash for now
}

// Claim is one claimed entry.
type Claim struct {
	Field string
	// Doc and History are the entry's before the claim.
	Doc     *marks.Doc
	History store.History
	// Overwritten says that a producer wrote to the entry before we learnt what we had claimed.
	Overwritten bool
}

// Tally counts a hash's entries by state.
type Tally map[model.State]int

// Drained is what a drain's closing pass counted in one hash.
type Drained struct {
	Hash  string
	Tally Tally
}
