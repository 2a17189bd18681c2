package state

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashclaim/hashclaim/internal/state/marks"
)

// MostChildren bounds the one script that writes them all.
const MostChildren = 10_000

// Parent is a task whose entries have children in another hash. That hash's settings list it.
type Parent struct {
	Hash HashName `json:"hash"`
	Task string   `json:"task"`
}

// ID stands for it beside each child's record.
func (p Parent) ID() string { return label(p.Hash.quoted() + p.Task) }

// FieldIn is the parent's field in an Entry.Parent, if that is of this task.
func (p Parent) FieldIn(owner string) (field string, ok bool) {
	if !strings.HasPrefix(owner, p.ID()) || len(owner) < labelLength+5 {
		return "", false
	}
	return owner[labelLength+5:], true
}

// Shape has the names of one parent's children. It stands beside the parent's record, as a line of JSON. Further lines
// are the shapes of earlier runs, whose children may still have to go.
type Shape struct {
	IsArray bool     `json:"array,omitempty"`
	Names   []string `json:"names"`
}

// ParseShapes gives the present shape, and the names that only earlier ones have.
func ParseShapes(lines string) (present Shape, dropped []string) {
	has := map[string]bool{}
	for i, line := range strings.Split(lines, "\n") {
		var shape Shape
		_ = json.Unmarshal([]byte(line), &shape) // Without names it has no children.
		for _, name := range shape.Names {
			if !has[name] && i > 0 {
				dropped = append(dropped, name)
			}
			has[name] = true
		}
		if i == 0 {
			present = shape
		}
	}
	return present, dropped
}

// Fields are the children's, for a parent with this field.
func (s Shape) Fields(parent string) []string {
	fields := make([]string, len(s.Names))
	for i, name := range s.Names {
		fields[i] = parent + "/" + name
	}
	return fields
}

// Split is a handler's output, as children.
type Split struct {
	Shape
	parent string
	values []string
	// Encoded is a JSON array of strings, for lua/include/children.lua: the shape, and then each child's name and value.
	Encoded string
}

// lookDelay lets more children end before a parent with so many is looked at, since a look reads them all.
func lookDelay(children int) int64 { return int64(10 + children/5) }

// split is the outcome of a success under Settings.Split. It is not ready to be stored before [Outcome.FitTo].
func (c *Claim) split(output Output) Outcome {
	s, err := parseSplit(output, c.policy.MaxSize)
	if err != nil {
		return Outcome{Kind: FailedForGood, Err: fmt.Errorf("the output cannot be split: %w", err)}
	}
	s.parent = c.Field()
	return Outcome{Kind: Succeeded, Output: output.Text, Split: s}
}

func parseSplit(output Output, maxSize int) (*Split, error) {
	if len(output.Text) > maxSize {
		return nil, tooLarge("it", len(output.Text), maxSize)
	}
	text, s := strings.TrimSpace(output.Text), &Split{}
	if s.IsArray = strings.HasPrefix(text, "["); output.Err == nil && (output.Kind == EntryOutput || !s.IsArray && !strings.HasPrefix(text, "{")) {
		return nil, errors.New("it must be a JSON object or array, with an item for each child")
	}
	if _, err := (Output{JSONOutput, text, output.Err}).json(); err != nil {
		return nil, err
	}
	add := func(name, value string) { s.Names, s.values = append(s.Names, name), append(s.values, value) }
	var items []json.RawMessage
	if s.IsArray {
		_ = json.Unmarshal([]byte(text), &items) // It has been checked.
	} else {
		_, _ = marks.EachMember(text, add)
	}
	for i, item := range items {
		add(strconv.Itoa(i), string(item))
	}
	if len(s.Names) > MostChildren {
		return nil, fmt.Errorf("it has %d items, and the limit is %d; make them larger, or split them in turn", len(s.Names), MostChildren)
	}
	for sorted := slices.Sorted(slices.Values(s.Names)); len(sorted) > 1; sorted = sorted[1:] {
		if sorted[0] == sorted[1] {
			return nil, fmt.Errorf("it has the name %.80q twice", sorted[0])
		}
	}
	return s, nil
}

// fitTo fails if a child would be invalid in a hash with these rules.
func (s *Split) fitTo(rules *Rules) error {
	shape, _ := json.Marshal(s.Shape) // Strings always encode.
	items := []string{string(shape)}
	for i, field := range s.Fields(s.parent) {
		doc, err := rules.Parse(Present(s.values[i]))
		if err = cmp.Or(err, CheckField(field)); err != nil {
			return fmt.Errorf("its item %.80q: %w", s.Names[i], err)
		}
		items = append(items, s.Names[i], doc.Bare())
	}
	encoded, _ := json.Marshal(items)
	s.Encoded = string(encoded)
	return nil
}

// awaitChildren is the change that writes the children, and leaves their parent waiting.
func (c *Claim) awaitChildren(lease Lease, o *Outcome) Change {
	change, h := c.swap(lease), c.ranHistory()
	h.Attempts, h.Lost, h.Error, h.Past, h.HasReport = c.Attempt(), 0, "", "", false
	h.Joins, h.Children, h.ChildrenDone, h.Incomplete = c.rules.joins, len(o.Split.Names), 0, false
	change.Value, change.Split = c.base.Unlocked(), o.Split
	change.Record = &Record{State: recordSplit, Place: c.heldPlace(), Wait: lookDelay(h.Children), History: h}
	return change
}

// HasChildren reports whether the entry's outcome is that of its children.
func (s *Status) HasChildren() bool {
	isAfterSplit := s.kind == recordSplit || s.kind == recordDone || s.kind == recordFailed
	return isAfterSplit && !s.isSetAside && s.History.Joins != "" && s.History.Joins == s.rules.joins
}

// Family is how the children of one parent stand.
type Family struct {
	Shape
	MaxSize int // the parent's
	// Results has the result of each child that was added. A long one has to be read, if all are done.
	Results    []Input
	done, size int
	failure    string
	incomplete bool
}

// Add takes in the next child.
func (f *Family) Add(child *Status) {
	result, problem := Input{JSON: "null"}, ""
	switch h := &child.History; {
	case child.Entry.Value.Missing:
		f.incomplete, problem = true, "is missing"
	case child.kind == recordFailed || child.kind == recordInvalid:
		problem = "has failed: " + h.Error
	case child.kind == recordIgnored:
		f.done++
	case child.Ended():
		f.done, result = f.done+1, Input{JSON: cmp.Or(child.Doc.Result(), h.Result), Sum: h.Sum}
	}
	if problem != "" && f.failure == "" {
		f.failure = fmt.Sprintf("its child %.200q %s", child.Entry.Field, problem)
	}
	f.Results = append(f.Results, result)
	f.SetResult(len(f.Results)-1, result.JSON)
}

// SetResult keeps no more of the results than the parent could store.
func (f *Family) SetResult(i int, result string) {
	if f.size, f.Results[i].JSON = f.size+len(result), strings.Clone(result); f.size > f.MaxSize {
		f.Results[i].JSON = "null"
	}
}

// IsDone reports whether every child is.
func (f *Family) IsDone() bool { return f.done == len(f.Names) }

// result has the shape, with each child's result in its place.
func (f *Family) result() string {
	items := make([]string, len(f.Names))
	for i, name := range f.Names {
		if items[i] = f.Results[i].JSON; !f.IsArray {
			quoted, _ := json.Marshal(name) // A string always encodes.
			items[i] = string(quoted) + ":" + items[i]
		}
	}
	if f.IsArray {
		return "[" + strings.Join(items, ",") + "]"
	}
	return "{" + strings.Join(items, ",") + "}"
}

// Join is the change that gives a parent the state of its children, as they were read after its status was.
func (s *Status) Join(f *Family) Change {
	r, now, stored, result := s.rules, s.Now, &s.Entry.Record, ""
	h := s.History
	if h.Error, h.ChildrenDone, h.Incomplete = f.failure, f.done, f.incomplete; f.IsDone() {
		if result = f.result(); max(f.size, len(result)) > r.MaxSize {
			h.Error = r.TooLarge("the result of its children", max(f.size, len(result))).Error()
		}
	}
	c, _ := s.Reconcile(now)
	c.LookedAt, c.WasDue = now, true
	hasResult := s.Doc.Result() == result || h.Result == result || h.Sum == checksum(result)
	if s.kind == recordFailed && h == s.History || s.kind == recordDone && f.IsDone() && hasResult {
		return c
	}

	c.Action, c.Value = Keep, s.Entry.Value.Text
	if h.WasDone, h.Stale, h.Basis = h.WasDone || s.Doc.Result() != "", true, r.basis; r.OnChange != KeepResult {
		h.Digest = s.digest()
	}
	c.Record = &Record{State: recordFailed, Since: now, History: h}
	if r.StrictOrder {
		c.Record.Place = r.placeOf(c.Value, c.Record, stored.Place)
	}
	switch {
	case h.Error == "" && !f.IsDone(): // The look after that is for a child that was deleted, with no replica to see it.
		if c.Record.State = recordSplit; s.kind == recordSplit {
			c.Record.Since = s.Since
		}
		age := now - c.Record.Since
		c.Record.Wait = age + max(time.Minute.Milliseconds(), age/4)
		return c
	case h.Error == "":
		replaced := h.Replaced
		if old := s.Doc.Result(); old != "" && old != result {
			replaced = checksum(old)
		}
		h.Replaced, h.ReplacedBy, h.ReplacedAt = "", "", 0
		if h.WasDone && !r.HasRounds() {
			h.noteReplacement(replaced, result, now)
		}
		h.WasDone, h.Stale, h.Redo, h.Ran, h.Mark, h.Basis = false, false, false, false, 0, r.doneBasis()
		c.Action, c.Value, c.Record = Swap, s.Doc.Finished(now, result), &Record{State: recordDone, Since: now, History: h}
		if r.Sidecar {
			c.setResult(result)
		}
	}
	r.end(&c, now)
	if c.Record.Revision, c.Finishes = h.Revision, s.kind == recordSplit; r.Revision != "" && h.Revision != r.revision {
		c.Record.Wait = 1 // It was split under another revision, and so runs again.
	}
	return c
}

// awaitChildrenAgain is a retry of a parent that its children have failed, or that was cancelled with them.
func (s *Status) awaitChildrenAgain(now int64) Change {
	c, h := s.change(Keep, ""), s.History
	h.Error, h.Cancelled = "", ""
	c.Record = &Record{State: recordSplit, Since: now, Place: s.Entry.Record.Place, Wait: lookDelay(h.Children), History: h}
	return c
}
