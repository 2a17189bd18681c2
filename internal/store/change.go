package store

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/hashclaim/hashclaim/internal/call"
)

// Action is what a change does to the user's value. All but Ignore need it to be as expected.
type Action string

// The actions, as lua/include/changes.lua spells them.
const (
	Ignore Action = "i"
	Keep   Action = "k"
	Swap   Action = "s"
	Delete Action = "d"

	expectMissing Action = "m"
)

// Change is one atomic step on a field's value, its record and its due time.
type Change struct {
	Field    string
	Action   Action
	Expected Value
	Value    string // for Swap

	// Record replaces the field's record. If it is nil the record is removed, unless KeepRecord is set.
	Record     *Record
	KeepRecord bool
	Result     string // a sidecar result, as JSON text, to store with Record

	// Due makes the field come due after Delay.
	Due   bool
	Delay time.Duration

	// Lease, for Finalize, is the holder's, and Last says that it ends once this change and those
	// before it are settled. MarkedUntil is its deadline if Expected has the holder's marks, else 0.
	Lease       string
	Last        bool
	MarkedUntil int64
	// FirstDeadline is that of a lease that was never renewed. It is set only on a success that needs
	// no due time and, with sidecar marks, leaves the value alone and had no record before its claim.
	// DoneAt then dates its record: Redis's time at the claim, plus the handler's.
	FirstDeadline, DoneAt int64

	// Seen, for Amend, is the entry as it was judged.
	Seen *Entry
}

// Size is what the change adds to a call.
func (c *Change) Size() int {
	size := len(c.Field) + len(c.Expected.Text) + len(c.Value) + len(c.Result)
	if c.Record != nil {
		size += len(c.Record.Error)
	}
	return size
}

func (h *Hash) appendChange(args call.Args, c *Change, guard string) call.Args {
	op, value := string(c.Action), c.Value
	switch {
	case c.Expected.Withheld():
		op = string(Ignore)
	case c.Expected.Missing && c.Action != Ignore:
		op = string(expectMissing)
	case c.Action == Swap && value == c.Expected.Text:
		op, value = string(Keep), ""
	}
	if c.Last {
		op += "!"
	}
	if c.Due {
		op += strconv.FormatInt(max(c.Delay.Milliseconds(), 0), 10)
	}
	if c.MarkedUntil != 0 {
		op += "?" + strconv.FormatInt(c.MarkedUntil, 10)
	}
	record, result := "", ""
	switch {
	case c.KeepRecord:
		record = "="
	case c.Record != nil && c.Result != "":
		record, result = h.encodeWithResult(*c.Record, c.Result, 0)
		result = cmp.Or(result, "-")
	case c.Record != nil:
		record = h.encode(*c.Record)
	}
	return append(args, c.Field, guard, op, c.Expected.Text, value, record, result)
}

// Code is what became of one change, or of one field in a renewal.
type Code byte

// The codes, as the scripts spell them.
const (
	OK       Code = 'o'
	Refused  Code = 'r' // the entry is another's, or its record is not as seen
	Changed  Code = 'c' // the value is not as expected
	Later    Code = 'l' // the call ran out of budget: send it again
	NoRecord Code = 'm'
)

// Answer is Finalize's answer to one change.
type Answer struct {
	Code    Code
	Present Value // with Changed
}

// FinalizeRequest is a batch of a holder's changes.
type FinalizeRequest struct {
	Changes  []Change
	sequence int64
}

var (
	finalizeScript = call.Load("finalize")
	amendScript    = call.Load("amend")
)

// Finalize makes a holder's changes. After an error, send the same request again before any other.
func (h *Hash) Finalize(ctx context.Context, q *FinalizeRequest) ([]Answer, error) {
	if q.sequence == 0 {
		q.sequence = sequence.Add(1)
		if made, err := h.finish(ctx, q); made || err != nil {
			return slices.Repeat([]Answer{{Code: OK}}, len(q.Changes)), err
		}
	}
	args := append(h.args(3+7*len(q.Changes)), q.sequence, h.receiptLife(), h.options.MaxActive > 0)
	for i := range q.Changes {
		args = h.appendChange(args, &q.Changes[i], q.Changes[i].Lease)
	}
	var answers []Answer
	err := h.run(ctx, finalizeScript, h.outcomeKeys, args, func(r *call.Reply) {
		codes := r.Text()
		answers = make([]Answer, len(codes))
		for i := range answers {
			switch code := Code(codes[i]); {
			case code != Changed:
				answers[i].Code = code
			case r.Len() > 0:
				answers[i] = Answer{Changed, readValue(r)}
			default:
				answers[i].Code = Later
			}
		}
	})
	return answers, err
}

// Amend makes changes to entries that nobody holds, in as many calls as they need.
func (h *Hash) Amend(ctx context.Context, changes []Change) ([]Code, error) {
	codes := make([]Code, 0, len(changes))
	for len(codes) < len(changes) {
		args, size := h.args(7*BatchSize), 0
		for i, c := range changes[len(codes):] {
			if size += c.Size(); i == BatchSize || i > 0 && size > BatchBytes {
				break
			}
			args = h.appendChange(args, &c, c.Seen.rawRecord)
		}
		err := h.run(ctx, amendScript, h.keys, args, func(r *call.Reply) {
			for _, code := range []Code(r.Text()) {
				if code != Later {
					codes = append(codes, code)
				}
			}
		})
		if err != nil {
			return codes, err
		}
	}
	return codes, nil
}
