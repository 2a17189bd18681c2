package store

import "github.com/hashclaim/hashclaim/internal/call"

// Value is what a field holds.
type Value struct {
	Text    string
	Missing bool
	Size    int // more than len(Text) if the value was too large to fetch
}

// Present wraps a value that is at hand.
func Present(text string) Value { return Value{Text: text, Size: len(text)} }

// Withheld reports whether the value was too large to fetch.
func (v Value) Withheld() bool { return v.Size > len(v.Text) }

func readValue(r *call.Reply) Value {
	if r.IsText() {
		return Present(r.Text())
	}
	size := int(r.Int())
	return Value{Missing: size < 0, Size: max(size, 0)}
}

// Entry is a field as Redis showed it, with our record of it.
type Entry struct {
	Field    string
	Value    Value
	Record   Record
	Deadline int64 // of the lease that the record names, or 0

	rawRecord string // a later write holds only if the record is still this
	readAhead bool   // a Pager has read rawRecord, and AddRecords has yet to decode it
}

// HasRecord reports whether anything is stored about the field.
func (e *Entry) HasRecord() bool { return e.rawRecord != "" }

// Stored is how many fields of the status key are about this one: its record, and its result.
func (e *Entry) Stored() int {
	switch {
	case e.Record.HasLongResult():
		return 2
	case e.HasRecord():
		return 1
	}
	return 0
}

func readEntries(r *call.Reply) []Entry {
	entries := make([]Entry, r.Len()/4)
	for i := range entries {
		e := &entries[i]
		e.Field, e.Value = r.Text(), readValue(r)
		e.setRecord(r.Text())
		if e.Deadline = r.Int(); e.Deadline == 0 {
			e.Deadline = e.Record.Ended
		}
	}
	return entries
}
