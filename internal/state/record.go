package state

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/bytedance/sonic"

	"github.com/hashclaim/hashclaim/internal/state/marks"
)

// RecordState is the state that a record gives its entry.
type RecordState string

// The states.
const (
	recordPending   RecordState = "pending"
	recordUnread    RecordState = "unread" // written by a put, for a scanner to judge
	recordClaimed   RecordState = "claimed"
	recordForeign   RecordState = "foreign"   // under another program's mark
	recordWaiting   RecordState = "waiting"   // for its next attempt
	recordScheduled RecordState = "scheduled" // for its start time
	recordDone      RecordState = "done"      // for good, or until its next round
	recordFailed    RecordState = "failed"
	recordSplit     RecordState = "split" // it waits for its children
	recordInvalid   RecordState = "invalid"
	recordIgnored   RecordState = "ignored"
	recordBlocked   RecordState = "blocked" // it waits for other tasks
)

// Record is what we keep about one field. Times and lengths are in milliseconds.
//
// The scripts match the members up to Batched by position: see lua/include/records.lua.
type Record struct {
	State RecordState `json:"state,omitempty"`
	// Since is when the state began. A change that leaves it 0 has it set from Redis's clock.
	Since int64 `json:"since,omitempty"`
	Place Place `json:"place,omitempty"`
	// Lease is the holder's. It stays in a pending record after it has run out, so that a late holder can still finish.
	Lease     string `json:"lease,omitempty"`
	Batched   bool   `json:"batched,omitempty"`   // it counts towards the limits with the first entry of its batch
	Recreated bool   `json:"recreated,omitempty"` // the field was deleted and written again under that lease
	Ahead     bool   `json:"ahead,omitempty"`     // it was claimed before a worker was free, so it may not have started
	Alone     bool   `json:"alone,omitempty"`     // nothing else runs on the holder

	// Was is the state that is set aside, with all its history, while the entry is invalid, ignored, blocked or failed by another task.
	Was  RecordState `json:"was,omitempty"`
	Wait int64       `json:"wait,omitempty"` // from Since to the next run
	Keep int64       `json:"keep,omitempty"` // from Since to the deletion

	Retained   string `json:"retained,omitempty"`    // the checksum of the value that retention may delete
	RetainedAt int64  `json:"retained_at,omitempty"` // when retention began to count, if that was after Since
	History
}

// History is what earlier runs leave to the next. A job is the work on one input, with all its attempts.
type History struct {
	Attempts int   `json:"attempts,omitempty"` // this job's runs that have ended
	Errors   int   `json:"errors,omitempty"`   // those that count towards the limit
	Lost     int   `json:"lost,omitempty"`     // leases lost in a row
	Ran      bool  `json:"ran,omitempty"`      // a handler may have run on this job, in this round
	Job      int   `json:"job,omitempty"`      // how many came before it
	Round    int64 `json:"round,omitempty"`    // when the round before this one ended
	Early    bool  `json:"early,omitempty"`    // an operator has overridden its start time
	Redo     bool  `json:"redo,omitempty"`     // it is only for a new revision
	Follows  bool  `json:"follows,omitempty"`  // it has yet to run, and only because an earlier task hands on something new
	Skipped  bool  `json:"skipped,omitempty"`  // an operator has ended it

	Digest   string `json:"digest,omitempty"`   // of its input; a first claim has none
	Basis    string `json:"basis,omitempty"`    // see Rules.basis
	Revision string `json:"revision,omitempty"` // see Rules.revision
	After    string `json:"after,omitempty"`    // for each task in Settings.After, its label and the checksum of what it handed on

	// Joins is Rules.joins, if the job's outcome is that of its children. Incomplete says that one is missing.
	Joins        string `json:"joins,omitempty"`
	Children     int    `json:"children,omitempty"`
	ChildrenDone int    `json:"children_done,omitempty"`
	Incomplete   bool   `json:"incomplete,omitempty"`

	Reruns int  `json:"reruns,omitempty"` // outcomes dropped in a row, because the input changed
	Edits  int  `json:"edits,omitempty"`  // changes in a row, each soon after the entry was done
	Moved  bool `json:"moved,omitempty"`  // a claim has found it out of its order, and given it back

	// These are for inline marks. Mark is the latest time mark that can be ours, and Seen another program's that
	// has had its time. WasDone says that a result in the value is an earlier job's. Replaced is the checksum of
	// the last such result, which a slow producer may still write back.
	// ReplacedBy and ReplacedAt are the checksum and the time mark of the result that took its place.
	Mark       int64  `json:"mark,omitempty"`
	Seen       int64  `json:"seen,omitempty"`
	WasDone    bool   `json:"was_done,omitempty"`
	Replaced   string `json:"replaced,omitempty"`
	ReplacedBy string `json:"replaced_by,omitempty"`
	ReplacedAt int64  `json:"replaced_at,omitempty"`

	Error     string `json:"error,omitempty"`
	Past      Past   `json:"past,omitempty"`
	Cancelled string `json:"cancelled,omitempty"`  // the digest of the input that an operator has cancelled
	HasReport bool   `json:"has_report,omitempty"` // a report and a checkpoint stand beside the record

	// Stale says that the entry's result is for another input or revision. HasResult says that there is a sidecar
	// result. A short one is in Result, which is JSON text and the record's last member. A long one stands beside
	// the record, and Sum is its checksum.
	Stale     bool   `json:"stale,omitempty"`
	Sum       string `json:"sum,omitempty"`
	HasResult bool   `json:"has_result,omitempty"`
	Result    string `json:"-"`
}

// HasLongResult reports whether a sidecar result stands beside the record.
func (h *History) HasLongResult() bool { return h.HasResult && h.Result == "" }

// noteReplacement has a done record remember that its inline result, with this time mark, has replaced an earlier job's.
func (h *History) noteReplacement(replaced, result string, at int64) {
	h.Replaced, h.ReplacedBy, h.ReplacedAt = replaced, checksum(result), at
}

// isWrittenBack reports whether an entry's inline result is one that a later run has replaced. Time marks may be in
// seconds, or left out by the producer, so the last such result is also known by its text.
func (h *History) isWrittenBack(doc *marks.Doc) bool {
	if h.ReplacedBy == "" {
		return false
	}
	sum := checksum(doc.Result())
	return sum != h.ReplacedBy && (sum == h.Replaced || doc.Time() > 0 && doc.Time()/1000 < h.ReplacedAt/1000)
}

// afresh is what is left of a history when the same input gets fresh attempts.
func (h History) afresh() History {
	h.Attempts, h.Errors, h.Lost, h.Reruns, h.Round = 0, 0, 0, 0, 0
	h.Early, h.Skipped, h.Error, h.Cancelled = false, false, "", ""
	h.Joins, h.Children, h.ChildrenDone, h.Incomplete = "", 0, 0, false
	return h
}

// Holder is the replica that a claimed record names.
func (r *Record) Holder() string { return holderOf(r.Lease) }

func holderOf(lease string) string { return lease[:max(strings.LastIndexByte(lease, '.'), 0)] }

// FollowsChildren reports whether the record's entry is to be looked at when its children have moved.
func (r *Record) FollowsChildren() bool { return r.Joins != "" && r.Was == "" && r.Cancelled == "" }

// IsPending reports whether the record puts its entry in the queue.
func (r *Record) IsPending() bool { return r.State == recordPending }

// IsBlank reports whether the record says no more than a place in the queue does, and so is not stored.
func (r *Record) IsBlank() bool { return *r == Record{State: recordPending, Since: r.Since} }

// DueAfter is the time from Since until the entry is to be looked at again, or 0 for never.
func (r *Record) DueAfter() int64 {
	if r.Was != "" {
		return 0
	}
	return r.Wait
}

// resultMember cannot occur within a JSON string, where its quotes would be escaped.
const resultMember = `,"result":`

// Encode is the record's JSON or, if Since is 0, what follows that member.
func (r Record) Encode() string {
	opening := ""
	if r.Since != 0 {
		opening = `{"state":"` + string(r.State) + `","since":` + strconv.FormatInt(r.Since, 10)
	}
	r.State, r.Since, r.HasResult = "", 0, r.HasLongResult()
	object, _ := json.Marshal(&r) // Strings and numbers always encode.
	members := string(object[1 : len(object)-1])
	if members != "" {
		opening += ","
	}
	if r.Result != "" {
		return opening + members + resultMember + r.Result + "}"
	}
	return opening + members + "}"
}

// SetRecord takes the field's record as stored, and the deadline of the lease that it names, or 0. The value
// must be set first. A record that is not ours counts as no history, so that it cannot block its entry.
func (e *Entry) SetRecord(text string, deadline int64) {
	e.RawRecord, e.Deadline = text, deadline
	if e.HasEarlierFormat() {
		e.setEarlierRecord(text)
	} else if sonic.UnmarshalString(text, &e.Record) != nil { // encoding/json would take a third of a scan's time.
		e.Record = Record{}
	}
	if _, result, found := strings.Cut(text, resultMember); found && e.Record.State != "" {
		e.Record.HasResult, e.Record.Result = true, strings.TrimSuffix(result, "}")
	}
}
