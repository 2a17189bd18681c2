// Package state holds the rules for an entry. Its bytes, its record and the time give a state, and the
// record that it should have; a claimed entry and an outcome give the next record. It knows nothing of Redis,
// and has no clock: times are Redis's, in Unix milliseconds. The scanner, the engine and the operating commands all go by it.
package state

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hashclaim/hashclaim/internal/state/marks"
)

const (
	// MarksRoom is more than the marks add to an entry, their result aside.
	MarksRoom = 4096
	// LongestField is the limit on a field's name, which is copied into several of our keys.
	LongestField = 64 << 10
)

// Rules are what an entry's state and its next record depend on. They never change.
type Rules struct {
	Settings
	Terms
	Names marks.Names
	Task  string

	tasks         map[string]*Rules // all of the hash's
	mainMarks     *marks.Names      // nil unless another task has inline marks
	deletesAtOnce bool              // nothing else needs a done entry
	where         tests
	after         []Dependency

	calendar *calendar // nil without Cron
	input    inputPaths
	// earlierInputs has the paths that the basis of an older record stands for.
	earlierInputs map[string]inputPaths
	// These stand in records for what an input is made of, for Settings.Revision and for Settings.Split. The first two are empty by default.
	basis, revision, joins string
}

// NewRules are for a hash with only the main task. It fails if the settings cannot be read.
func NewRules(s Settings, t Terms) (*Rules, error) {
	r := &Rules{Settings: s, Terms: t, input: parseInput(s.Input), basis: label(s.Input), revision: label(s.Revision), joins: label(s.Split.quoted())}
	r.Task, r.after, r.deletesAtOnce = MainTask, s.Dependencies(), s.DeleteDone && s.Split == ""
	var namesErr, cronErr, whereErr error
	r.where, whereErr = parseTests(s.Where)
	r.Names, namesErr = marks.ParseNames(s.Members)
	r.calendar, cronErr = newCalendar(s.Cron, s.Zone)
	return r, cmp.Or(namesErr, cronErr, whereErr)
}

const labelLength = 8

// FreesMemory reports whether a run that succeeds leaves Redis with less than before.
func (r *Rules) FreesMemory() bool { return r.deletesAtOnce && r.Then == "" }

// label is a short text that stands for a setting in records.
func label(setting string) string {
	if setting == "" {
		return ""
	}
	return checksum(setting)[:labelLength]
}

// CheckField returns the reason, if there is one, why no entry of this name can be claimed.
func CheckField(field string) error {
	if len(field) > LongestField {
		return fmt.Errorf("the field's name is longer than %d bytes; write the entry under a shorter one", LongestField)
	}
	return nil
}

// LargestValue is the longest that a valid value can be. Inline, that is an entry, a result and the marks.
func (r *Rules) LargestValue() int {
	switch {
	case r.mainMarks != nil:
		return r.MaxSize + cmp.Or(r.tasks[MainTask], r).MaxSize + MarksRoom
	case r.Sidecar:
		return r.MaxSize
	}
	return 2*r.MaxSize + MarksRoom
}

// Parse finds a value's marks. Its error is the reason why the value is invalid.
func (r *Rules) Parse(value Value) (marks.Doc, error) {
	if value.Size > r.LargestValue() || value.Withheld() {
		return marks.Doc{}, r.TooLarge("the entry", value.Size)
	}
	if r.Sidecar && r.input != nil {
		if _, err := marks.EachMember(value.Text, func(_, _ string) {}); err != nil {
			return marks.Doc{}, fmt.Errorf("%w; --input (Config.Input) needs one", err)
		}
	}
	doc, err := marks.Opaque(value.Text), error(nil)
	switch {
	case r.mainMarks != nil:
		doc = marks.Beside(value.Text, *r.mainMarks)
	case r.Task != MainTask && r.tasks[MainTask] == nil && marks.HasAll(value.Text): // The input must not change when that task comes.
		doc = marks.Beside(value.Text, marks.Names{})
	case !r.Sidecar:
		doc, err = marks.Parse(value.Text, r.Names)
	}
	if err == nil && doc.BareSize() > r.MaxSize {
		return marks.Doc{}, r.TooLarge("the entry", doc.BareSize())
	}
	return doc, err
}

// TooLarge is the reason for an entry or a result that is past the size limit.
func (r *Rules) TooLarge(what string, size int) error { return tooLarge(what, size, r.MaxSize) }

func tooLarge(what string, size, limit int) error {
	return fmt.Errorf("%s has %d bytes, and the limit is %d; make it smaller, or raise --max-size (Config.MaxSize)", what, size, limit)
}

// longestDelay keeps a far time, such as the year 9999, to a score that every script can carry.
const longestDelay = int64(100 * 365 * 24 * time.Hour / time.Millisecond)
