// Package causes groups errors that differ only in ids, and matches errors against a group's text.
package causes

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const (
	// mostShapes bounds a tally's memory. When it is reached, the rarer half is forgotten.
	mostShapes = 2000
	// mostVariants is how many groups one shape may split into. A place with few values, such as
	// a status code's, tells causes apart; one with more holds ids.
	mostVariants = 16
)

// Group is errors that one text stands for.
type Group struct {
	Error string
	Count int
	Field string // one of the entries
}

// Tally counts errors. Its zero value is ready.
type Tally struct {
	shapes map[string]*shape
}

// shape is the errors that are the same once all that may be an id is taken out.
type shape struct {
	text     string
	count    int
	wild     []bool // the places that are known to hold ids
	variants []variant
}

type variant struct {
	ids   []string
	count int
	field string
}

// Add counts one entry's error.
func (t *Tally) Add(field, err string) {
	text, ids := split(field, err)
	s := t.shapes[text]
	if s == nil {
		t.makeRoom()
		s = &shape{text: text, wild: make([]bool, len(ids))}
		t.shapes[text] = s
	}
	s.count++
	s.add(variant{ids, 1, field})
	for len(s.variants) > mostVariants {
		place, _ := s.mostVaried()
		s.blur(place)
	}
}

func (t *Tally) makeRoom() {
	if t.shapes == nil {
		t.shapes = map[string]*shape{}
	}
	if len(t.shapes) == mostShapes {
		byCount := slices.SortedFunc(maps.Values(t.shapes), func(a, b *shape) int { return cmp.Compare(a.count, b.count) })
		for _, s := range byCount[:mostShapes/2] {
			delete(t.shapes, s.text)
		}
	}
}

func (s *shape) add(v variant) {
	for place, wild := range s.wild {
		if wild {
			v.ids[place] = anyWord
		}
	}
	if at := slices.IndexFunc(s.variants, func(old variant) bool { return slices.Equal(old.ids, v.ids) }); at >= 0 {
		s.variants[at].count += v.count
		return
	}
	for place := range v.ids { // An id would otherwise keep its whole error in memory.
		v.ids[place] = strings.Clone(v.ids[place])
	}
	s.variants = append(s.variants, v)
}

// mostVaried is the place with the most values, and how many those are.
func (s *shape) mostVaried() (place, values int) {
	for i := range s.wild {
		seen := map[string]bool{}
		for _, v := range s.variants {
			seen[v.ids[i]] = true
		}
		if len(seen) > values {
			place, values = i, len(seen)
		}
	}
	return place, values
}

// blur merges the variants that differ only in this place.
func (s *shape) blur(place int) {
	old := s.variants
	s.wild[place], s.variants = true, nil
	for _, v := range old {
		s.add(v)
	}
}

// Commonest is the n largest groups, the largest first.
func (t *Tally) Commonest(n int) []Group {
	byText := map[string]Group{} // Two shapes have one text if a field is named like a word in it.
	for _, s := range t.shapes {
		// Among a few errors, an id shows by hardly ever coming twice.
		for place, values := s.mostVaried(); values > 2 && 2*values > s.count; place, values = s.mostVaried() {
			s.blur(place)
		}
		for _, v := range s.variants {
			text := s.text
			for _, id := range v.ids {
				text = strings.Replace(text, slot, id, 1)
			}
			byText[text] = Group{text, byText[text].Count + v.count, v.field}
		}
	}
	groups := slices.SortedFunc(maps.Values(byText), func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Error, b.Error))
	})
	return groups[:min(n, len(groups))]
}
