package store

import (
	"strconv"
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
// The scripts match the first three members by position, and write Ended and, but for finish.lua, Since.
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
	Attempts int    `json:"attempts,omitempty"` // runs started on these bytes
	Errors   int    `json:"errors,omitempty"`   // those that count towards the limit
	Lost     int    `json:"lost,omitempty"`     // leases lost in a row
	Reruns   int    `json:"reruns,omitempty"`   // outcomes dropped in a row, because the bytes changed
	Digest   string `json:"digest,omitempty"`   // of the bytes; a plain entry's first claim has none
	Error    string `json:"error,omitempty"`
	// HasResult says that there is a sidecar result for these bytes. A short one is in Result, which is
	// JSON text and the record's last member. A long one stands beside the record.
	HasResult bool   `json:"has_result,omitempty"`
	Result    string `json:"-"`
}

// HasLongResult reports whether a sidecar result stands beside the record.
func (h *History) HasLongResult() bool { return h.HasResult && h.Result == "" }

// Holder is the replica that a claimed record names.
func (r *Record) Holder() string {
	return r.Lease[:max(strings.LastIndexByte(r.Lease, '.'), 0)]
}

// A field's record and its long result have these before its name, as in lua/include/records.lua.
const recordMark, resultMark = ":", "="

const (
	// longestShortResult keeps records small, since every sweep reads them.
	longestShortResult = 256

	// resultMember cannot occur within a JSON string, where its quotes would be escaped.
	resultMember = `,"result":`
)

// encode is the record as the scripts take it, without its time.
func (h *Hash) encode(r Record) string { return h.encodeAt(r, 0) }

// encodeAt is spelt out because a sidecar replica encodes a record for every entry.
func (h *Hash) encodeAt(r Record, since int64) string {
	var room [256]byte
	text := append(room[:0], '{')
	if since != 0 {
		text = append(strconv.AppendInt(append(text, `"since":`...), since, 10), ',')
	}
	if r.Lease != "" {
		text = append(append(append(text, `"lease":"`...), r.Lease...), `",`...)
	}
	text = append(append(append(text, `"state":"`...), r.State...), '"')
	number := func(member string, n int64) {
		if n != 0 {
			text = strconv.AppendInt(append(text, member...), n, 10)
		}
	}
	number(`,"lease_ms":`, r.LeaseMS)
	if r.Alone {
		text = append(text, `,"alone":true`...)
	}
	number(`,"wait":`, r.Wait)
	number(`,"every":`, h.options.Every.Milliseconds())
	number(`,"mark":`, r.Mark)
	number(`,"attempts":`, int64(r.Attempts))
	number(`,"errors":`, int64(r.Errors))
	number(`,"lost":`, int64(r.Lost))
	number(`,"reruns":`, int64(r.Reruns))
	if r.Digest != "" {
		text = append(append(append(text, `,"digest":"`...), r.Digest...), '"')
	}
	if r.Error != "" {
		quoted, _ := sonic.Marshal(r.Error) // A string always encodes.
		text = append(append(text, `,"error":`...), quoted...)
	}
	if r.Result != "" {
		text = append(append(text, resultMember...), r.Result...)
	} else if r.HasResult {
		text = append(text, `,"has_result":true`...)
	}
	return string(append(text, '}'))
}

// encodeWithResult gives the record a new sidecar result, and returns that too if it has to stand beside it.
func (h *Hash) encodeWithResult(r Record, result string, since int64) (record, beside string) {
	if r.HasResult, r.Result = true, result; len(result) > longestShortResult {
		r.Result, beside = "", result
	}
	return h.encodeAt(r, since), beside
}

// setRecord treats a record that is not ours as no history, so that it cannot block its entry.
func (e *Entry) setRecord(text string) {
	e.rawRecord, e.Record = text, Record{}
	if text == "" || sonic.UnmarshalString(text, &e.Record) != nil {
		e.Record = Record{}
	} else if _, result, found := strings.Cut(text, resultMember); found {
		e.Record.HasResult, e.Record.Result = true, strings.TrimSuffix(result, "}")
	}
}
