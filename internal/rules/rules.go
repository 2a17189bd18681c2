// Package rules works out an entry's state from its bytes and our record of it. The processor and
// the operating commands both go by it.
package rules

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/hashclaim/hashclaim/internal/marks"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// Rules are the settings that an entry's state depends on.
type Rules struct {
	Names   marks.Names
	MaxSize int
	Lease   time.Duration // how long another program's mark is honoured
	Sidecar bool
	// KeepDone leaves a sidecar field done when its bytes change.
	KeepDone bool
	// Every is the pause between rounds. With AsRecorded each entry goes by its record's instead,
	// which suits an observer that knows nothing of the replicas.
	Every      time.Duration
	AsRecorded bool
}

// Verdict is an entry's state, and what follows from it. Times are Unix milliseconds.
type Verdict struct {
	Entry *store.Entry
	State model.State // empty if the field does not exist
	Doc   marks.Doc

	// History is what counts of the earlier runs. For an invalid entry its Error is the reason.
	History store.History
	Since   int64 // when the state began, if that is known
	Until   int64 // when the entry will be pending, if that is set

	// Takeover says that the entry's last lease ran out, and Alone that it must now run alone.
	Takeover, Alone bool

	// Fails says that the entry is failed by this verdict, and not yet by its record.
	Fails bool

	rewrite *store.Record // what the record should be instead
	drop    bool          // the record is obsolete
}

// Open reports whether the entry still has a run ahead of it or under way, or a failure that
// nobody has written down.
func (v *Verdict) Open() bool {
	return v.State == model.Pending || v.State == model.Claimed || v.State == model.Waiting || v.Fails
}

// Read judges an entry by its value alone: it is missing, invalid, done, or else pending.
func (r Rules) Read(e *store.Entry) Verdict {
	v := Verdict{Entry: e}
	if e.Value.Missing {
		return v
	}
	var err error
	switch v.Doc, err = r.Parse(e.Value); {
	case err != nil:
		v.State, v.History.Error = model.Invalid, err.Error()
	case v.Doc.Result() != "" && r.Every == 0:
		v.State, v.Since = model.Done, v.Doc.Time()
	default:
		v.State = model.Pending
	}
	return v
}

// Parse finds a value's marks. Its error is the reason why the value is invalid.
func (r Rules) Parse(value store.Value) (marks.Doc, error) {
	if value.Size > store.LargestValue(r.MaxSize) {
		return marks.Doc{}, r.TooLarge("the entry", value.Size)
	}
	doc, err := marks.Opaque(value.Text), error(nil)
	if !r.Sidecar {
		doc, err = marks.Parse(value.Text, r.Names)
	}
	if err == nil && doc.BareSize() > r.MaxSize {
		return marks.Doc{}, r.TooLarge("the entry", doc.BareSize())
	}
	return doc, err
}

// TooLarge is the reason for an entry or a result that is past the size limit.
func (r Rules) TooLarge(what string, size int) error {
	return fmt.Errorf("%s has %d bytes, and the limit is %d; make it smaller, or raise --max-size", what, size, r.MaxSize)
}

// Judge works out an entry's state at the given time.
func (r Rules) Judge(hash string, e *store.Entry, now int64) Verdict {
	v := r.Read(e)
	r.applyRecord(&v, hash, now)
	return v
}

// Upkeep is the change, if any, that brings our keys in line with a verdict other than pending.
// due says that the field may be in the due set.
func (v *Verdict) Upkeep(now int64, due bool) (store.Change, bool) {
	c := store.Change{
		Field: v.Entry.Field, Seen: v.Entry, Action: store.Keep, Expected: v.Entry.Value,
		Record: v.rewrite, KeepRecord: v.rewrite == nil && !v.drop,
	}
	if c.KeepRecord && !due {
		return c, false
	}
	// A live lease of ours needs no due time: its deadline is watched.
	if ours := v.Entry.Deadline > now; v.Until != 0 && !ours {
		c.Due, c.Delay = true, time.Duration(v.Until-now)*time.Millisecond
	}
	if v.Fails {
		c.Action, c.Value = store.Swap, v.Doc.Unlocked()
	}
	return c, true
}

// Digest identifies a field's bytes, less their marks. It is also the idempotency key.
func Digest(hash, field, bare string) string {
	var room [512]byte
	text := room[:0]
	for _, name := range [...]string{hash, field} {
		text = append(binary.BigEndian.AppendUint64(text, uint64(len(name))), name...)
	}
	sum := sha256.Sum256(append(text, bare...))
	return hex.EncodeToString(sum[:16])
}
