package store

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/state"
)

// Obstacle is why a change was not made. It is empty for one that was.
type Obstacle string

// The obstacles, as the scripts spell them.
const (
	Refused  Obstacle = "refused"  // the entry is another's, or its record is not as seen
	Changed  Obstacle = "changed"  // the value, or another task's record, is not as expected
	Occupied Obstacle = "occupied" // the field of one of its children is another's
)

// Answer is a script's answer to one change. The changes that a call had no room for get none.
type Answer struct {
	Obstacle Obstacle
	Entry    *state.Entry // as the script found it, if there was an obstacle
	Child    string       // the name of the one whose field is occupied
}

// move is the part of a change that is not users' bytes. See lua/include/changes.lua and move.lua.
type move struct {
	Expect string `json:"expect,omitempty"` // "any", "present" or "missing", in place of a value
	Swap   bool   `json:"swap,omitempty"`
	Delete bool   `json:"delete,omitempty"`

	Stays    bool              `json:"stays,omitempty"` // the record is left as it is
	State    state.RecordState `json:"state,omitempty"` // empty if the record is removed
	Stamp    bool              `json:"stamp,omitempty"` // the script sets its time
	Since    int64             `json:"since,omitempty"`
	Batched  bool              `json:"batched,omitempty"`
	Priority state.Priority    `json:"priority"`
	Wait     int64             `json:"wait,omitempty"`
	Keep     int64             `json:"keep,omitempty"`
	WasDue   bool              `json:"was_due,omitempty"`

	// These say that the change has something in the column of that name.
	Result     bool `json:"result,omitempty"`
	Report     bool `json:"report,omitempty"`
	Checkpoint bool `json:"checkpoint,omitempty"`
	Output     bool `json:"output,omitempty"`
	Children   bool `json:"children,omitempty"`
	Others     bool `json:"others,omitempty"`

	Joins    bool  `json:"joins,omitempty"` // the record follows its children
	LookedAt int64 `json:"looked_at,omitempty"`

	LeaseLeft   int64  `json:"lease_left,omitempty"`
	MarkedUntil int64  `json:"marked_until,omitempty"`
	Seen        string `json:"seen,omitempty"`
	Finishes    bool   `json:"finishes,omitempty"`
}

func moveOf(c *state.Change) move {
	m := move{
		Swap: c.Action == state.Swap && c.Value != c.Expected.Text, Delete: c.Action == state.Delete, Stays: c.KeepRecord, WasDue: c.WasDue,
		Result: c.LongResult != "", Report: c.Report != nil, Checkpoint: c.Report != nil && c.Report.Checkpoint != nil, Output: c.Passed != "",
		Children: c.Split != nil, Others: len(c.Others) > 0, LookedAt: c.LookedAt, LeaseLeft: c.LeaseLeft, MarkedUntil: c.MarkedUntil, Seen: c.Seen, Finishes: c.Finishes,
	}
	if r := c.Record; r != nil {
		m.State, m.Stamp, m.Batched, m.Joins = r.State, r.Since == 0 && !r.IsBlank(), r.Batched, r.FollowsChildren()
		if m.Wait, m.Keep = r.DueAfter(), r.Keep; m.Wait != 0 || m.Keep != 0 || r.IsPending() {
			m.Since, m.Priority = r.Since, c.Priority
		}
	}
	switch {
	case c.Action == state.Ignore || c.Expected.Withheld():
		m.Expect = "any"
	case c.Expected.Missing:
		m.Expect = "missing"
	case c.Action == state.Exists:
		m.Expect = "present"
	}
	return m
}

// changeOptions are those of lua/include/changes.lua.
type changeOptions struct {
	Moves    []move   `json:"moves,omitempty"`
	Columns  []column `json:"columns,omitempty"`
	Compares bool     `json:"compares"`
	Longest  int64    `json:"longest,omitempty"`
}

type column struct {
	Name   string `json:"name"`
	Length int    `json:"length"`
}

var columnNames = [...]string{"field", "move", "guard", "head", "old_tail", "new_tail", "record", "place", "result", "report", "checkpoint", "output", "children", "others"}

// listOf is changes as the scripts take them. Every argument costs Redis time, so what is the same for all is sent once.
func listOf(changes []state.Change) (list []string, o changeOptions) {
	n := len(changes)
	cells, numbers := make([]string, len(columnNames)*n), map[move]string{}
	var last move
	var lastRecord state.Record
	var number, recordText string
	for i := range changes {
		c := &changes[i]
		if m := moveOf(c); m != last || i == 0 { // Neighbours often have the same move and record.
			if last, number = m, numbers[m]; number == "" {
				o.Moves, number = append(o.Moves, m), strconv.Itoa(len(o.Moves)+1)
				numbers[m], o.Compares = number, o.Compares || m.Expect != "any"
			}
		}
		var head, oldTail, newTail, record, place, report, checkpoint, children string
		if last.Expect == "" {
			head, o.Longest = c.Expected.Text, max(o.Longest, int64(len(c.Field)+len(c.Expected.Text)))
		}
		if last.Swap {
			same := commonPrefix(head, c.Value)
			head, oldTail, newTail = head[:same], head[same:], c.Value[same:]
		}
		if c.Record != nil && !c.Record.IsBlank() {
			if *c.Record != lastRecord {
				lastRecord, recordText = *c.Record, c.Record.Encode()
			}
			record, place = recordText, string(c.Record.Place)
		}
		if last.Report {
			report = c.Report.Text
		}
		if last.Checkpoint {
			checkpoint = *c.Report.Checkpoint
		}
		if last.Children {
			children = c.Split.Encoded
		}
		for at, cell := range [len(columnNames)]string{
			c.Field, number, c.Guard, head, oldTail, newTail, record, place, c.LongResult, report, checkpoint, c.Passed, children, recordsOf(c.Others),
		} {
			cells[at*n+i] = cell
		}
	}

	list = cells[:0]
	for at, name := range columnNames {
		items := cells[at*n : (at+1)*n]
		if at > 0 && n > 0 && !slices.ContainsFunc(items, func(cell string) bool { return cell != items[0] }) {
			items = items[:1]
		}
		if n > 0 && (at == 0 || len(items) > 1 || items[0] != "") {
			list, o.Columns = append(list, items...), append(o.Columns, column{name, len(items)})
		}
	}
	return list, o
}

func recordsOf(others []state.Entry) string {
	records := make([]string, len(others))
	for i := range others {
		records[i] = others[i].RawRecord
	}
	return strings.Join(records, "\n")
}

// commonPrefix is how many bytes a and b start with alike.
func commonPrefix(a, b string) (n int) {
	for step := 1 << 12; step > 0; step >>= 3 { // Comparing strings is far quicker than comparing their bytes.
		for n+step <= min(len(a), len(b)) && a[n:n+step] == b[n:n+step] {
			n += step
		}
	}
	return n
}

// Answers are a script's reply to changes.
type Answers struct {
	Now int64 `json:"now"`
	// NeverClaimed says that our keys know of no claim on the hash, so that a holder's have been lost.
	NeverClaimed bool     `json:"never_claimed"`
	Each         []Answer `json:"-"`

	Answered int `json:"answered"`
	Unmade   []struct {
		Number   int      `json:"number"`
		Obstacle Obstacle `json:"reason"`
		Child    string   `json:"child"`
	} `json:"unmade"`
}

func (h *Hash) readAnswers(v *View, r *call.Reply) (a Answers) {
	call.Decode(r, &a)
	a.Each = make([]Answer, a.Answered)
	entries := h.readEntries(v, r, true)
	for i, unmade := range a.Unmade {
		a.Each[unmade.Number-1] = Answer{unmade.Obstacle, &entries[i], unmade.Child}
	}
	return a
}

// PassEnd says that a pass which counts for all replicas has read the whole hash. A Number of 0 only gives up the turn.
type PassEnd struct {
	Number     int64        `json:"number"`
	Began      int64        `json:"began"`
	Unrecorded state.Counts `json:"unrecorded,omitempty"`
}

// UpdateOptions are those of lua/update.lua.
type UpdateOptions struct {
	Optional  bool     `json:"optional,omitempty"`
	UsesMarks bool     `json:"uses_marks,omitempty"`
	Pass      *PassEnd `json:"pass,omitempty"`
}

var updateScript = call.Load("update")

// Update makes changes to entries that nobody holds, in as many calls as they need, and returns each one's
// obstacle. It fails with ErrSettingsChanged unless the hash has the settings of the view that they were worked out under.
func (h *Hash) Update(ctx context.Context, v *View, changes []state.Change, o UpdateOptions) (obstacles []Obstacle, err error) {
	for pass, isFirst := o.Pass, o.Pass != nil; (isFirst || len(obstacles) < len(changes)) && err == nil; isFirst = false {
		rest := changes[len(obstacles):]
		batch := rest[:h.fitting(len(rest), 2*PageSize, func(i int) int { return rest[i].Size() })]
		if o.Pass = nil; len(batch) == len(rest) {
			o.Pass = pass
		}
		list, options := listOf(batch)
		q := request{script: updateScript, keys: h.keys("awaited", "scanning"), list: list, checked: true, options: encode(struct {
			changeOptions
			UpdateOptions
		}{options, o})}
		err = h.send(ctx, v, q, func(r *call.Reply) {
			for _, answer := range h.readAnswers(v, r).Each {
				obstacles = append(obstacles, answer.Obstacle)
			}
		})
	}
	return obstacles, err
}
