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
	Hashes   []*store.Hash
	Prefix   string
	Rules    rules.Rules
	Poll     time.Duration
	Observer Observer
}

// Observer is the replica that a scanner works for. Its methods are called from several goroutines.
type Observer interface {
	// Holds reports whether the replica still has a handler or an outcome under this lease.
	Holds(hash, lease string) bool
	// SawInvalid reports an invalid entry, each time that it is seen.
	SawInvalid(hash string, v rules.Verdict)
	// FailedEntry reports an entry that the scanner has failed for its lost leases.
	FailedEntry(hash string, v rules.Verdict)
	// CallFailed reports an error from Redis, and CallWorked the first success after one.
	CallFailed(hash string, err error)
	CallWorked(hash string)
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
}

// Claim is one claimed entry.
type Claim struct {
	Field string
	// Doc and History are the entry's before the claim.
	Doc     marks.Doc
	History store.History
	// Overwritten says that a producer wrote to the entry before we learnt what we had claimed.
	Overwritten bool
}

// Tally counts a hash's entries by state.
type Tally map[model.State]int
