package marks

import (
	"cmp"
	"strconv"
	"strings"
)

// Claimed is the entry locked at the given time, in Unix milliseconds.
func (d *Doc) Claimed(now int64) string {
	return d.splice([3]string{lockedMark: "true", timeMark: d.stamp(now)})
}

// Finished is the entry unlocked, with the given time and result, which is JSON text.
func (d *Doc) Finished(now int64, result string) string {
	return d.splice([3]string{lockedMark: "false", timeMark: d.stamp(now), resultMark: result})
}

// Unlocked is the entry with its lock mark, if that is true, set to false.
func (d *Doc) Unlocked() string {
	if !d.locked {
		return d.text
	}
	return d.splice([3]string{lockedMark: "false"})
}

// Unfinished is the entry without its result. Marks that stand as we append them go altogether;
// any others keep their places and their spelling, and the result becomes null.
func (d *Doc) Unfinished(names Names) string {
	if d.Result() == "" {
		return d.Unlocked()
	}
	bare := d.Bare()
	if again, err := Parse(bare, names); err == nil && again.Finished(d.time, d.Result()) == d.text {
		return bare
	}
	values := [3]string{resultMark: "null"}
	if d.locked {
		values[lockedMark] = "false"
	}
	return d.splice(values)
}

// WithoutResult is the entry with null for its result.
func (d *Doc) WithoutResult(names Names) Doc {
	if d.Result() == "" {
		return *d
	}
	cleared, _ := Parse(d.splice([3]string{resultMark: "null"}), names) // It has the same members as before.
	return cleared
}

// Inherit makes a replacement that has no marks of its own take them as the old entry did.
func (d *Doc) Inherit(old *Doc) {
	if d.marks != [3]member{} {
		return
	}
	// The replacement may have a member that is harmless in its own spelling but not in the old one.
	heir := *d
	heir.names, heir.style = old.names, old.style
	if old.names == d.names || isValid(heir.Finished(0, "null")) {
		*d = heir
	}
}

func isValid(text string) bool {
	_, err := Parse(text, Names{})
	return err == nil
}

// Bare is the entry without its marks. It is the same before and after any marking.
func (d *Doc) Bare() string {
	if d.marks == [3]member{} {
		return cmp.Or(d.bare, d.text)
	}
	var b strings.Builder
	b.Grow(len(d.text))
	from := 0
	keepUpTo := func(to int) {
		if from <= d.looseComma && d.looseComma < to && d.looseComma != 0 {
			b.WriteString(d.text[from:d.looseComma])
			from = d.looseComma + 1
		}
		b.WriteString(d.text[from:to])
	}
	for _, mark := range d.order() {
		if d.has(mark) {
			keepUpTo(d.marks[mark].cutFrom())
			from = d.marks[mark].end
		}
	}
	keepUpTo(len(d.text))
	return b.String()
}

// BareSize is len(Bare()).
func (d *Doc) BareSize() int {
	size := len(cmp.Or(d.bare, d.text))
	for _, m := range d.marks {
		size -= m.end - m.cutFrom()
	}
	if d.looseComma != 0 {
		size--
	}
	return size
}

func (m member) cutFrom() int {
	if m.comma != 0 {
		return m.comma
	}
	return m.start
}

func (d *Doc) stamp(now int64) string {
	digits := strconv.FormatInt(now/d.Tick(), 10)
	if d.style.quoted {
		return `"` + digits + `"`
	}
	return digits
}

// order lists the marks as they stand in the text, then the absent ones as they are appended.
func (d *Doc) order() [3]int {
	place := func(mark int) int {
		if d.has(mark) {
			return d.marks[mark].start
		}
		return d.brace + mark
	}
	var order [3]int
	for mark := range order {
		before := 0
		for other := range order {
			if place(other) < place(mark) {
				before++
			}
		}
		order[before] = mark
	}
	return order
}

// splice sets the marks that have a value.
func (d *Doc) splice(values [3]string) string {
	if d.names == nil {
		return d.text
	}
	size := len(d.text)
	for mark, value := range values {
		size += len(`,"":`) + len(d.names[mark]) + len(value)
	}
	var b strings.Builder
	b.Grow(size)

	from, first := 0, d.empty
	for _, mark := range d.order() {
		switch {
		case values[mark] == "":
			continue
		case d.has(mark):
			b.WriteString(d.text[from:d.marks[mark].value])
			from = d.marks[mark].end
		default:
			b.WriteString(d.text[from:d.brace])
			from = d.brace
			if !first {
				b.WriteByte(',')
			}
			first = false
			b.WriteByte('"')
			b.WriteString(d.names[mark])
			b.WriteString(`":`)
		}
		b.WriteString(values[mark])
	}
	b.WriteString(d.text[from:])
	return b.String()
}
