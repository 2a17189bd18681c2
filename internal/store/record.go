package store

import (
	"strings"

	"github.com/bytedance/sonic"
)

// The values of Record.State.
const (
	RecordClaimed = "claimed"
	RecordWaiting = "waiting"
	RecordDone    = "done" // with sidecar marks, or between rounds
	RecordFailed  = "failed"
	RecordPending = "pending" // free to claim, with a history to carry
	RecordForeign = "foreign" // another program's mark lies in the future; Since is when we first saw it
)

// Record is what we keep about one field. Times and lengths are in milliseconds.
//
// The scripts match the first three members by position, and write Since and Ended themselves.
type Record struct {
	Since int64  `json:"since,omitempty"`
	Lease string `json:"lease,omitempty"`
	Ended int64  `json:"ended,omitempty"` // the lease's deadline, once it has left the lease set

	State   string `json:"state"`
	LeaseMS int64  `json:"lease_ms,omitempty"`
	Alone   bool   `json:"alone,omitempty"` // nothing else runs on the holder
	Wait    int64  `json:"wait,omitempty"`  // from Since to the next run
	Every   int64  `json:"every,omitempty"` // the pause between rounds, on the replica that wrote it
	Mark    int64  `json:"mark,omitempty"`  // the time mark that is ours (pending) or in the future (foreign)
	History
}

// History is what earlier runs leave to the next.
type History struct {
	Attempts  int    `json:"attempts,omitempty"` // runs started on these bytes
	Errors    int    `json:"errors,omitempty"`   // those that count towards the limit
	Lost      int    `json:"lost,omitempty"`     // leases lost in a row
	Reruns    int    `json:"reruns,omitempty"`   // outcomes dropped in a row, because the bytes changed
	Digest    string `json:"digest,omitempty"`   // of the bytes; the claim script's own claims have none
	Error     string `json:"error,omitempty"`
	HasResult bool   `json:"has_result,omitempty"` // a sidecar result for these bytes stands beside the record
}

// Holder is the replica that a claimed record names.
func (r *Record) Holder() string {
	return r.Lease[:max(strings.LastIndexByte(r.Lease, '.'), 0)]
}

// encode is the record as the scripts take it, without its time.
func (h *Hash) encode(r Record) string {
	r.Since, r.Ended, r.Every = 0, 0, h.options.Every.Milliseconds()
	text, err := sonic.MarshalString(&r)
	if err != nil {
		panic(err) // Strings and integers always encode.
	}
	return text
}

// decodeRecord treats a record that is not ours as no history, so that it cannot block its entry.
func decodeRecord(text string) Record {
	var r Record
	if text == "" || sonic.UnmarshalString(text, &r) != nil {
		return Record{}
	}
	return r
}
