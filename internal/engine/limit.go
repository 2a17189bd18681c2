package engine

import "math"

// limit counts the entries that a run has started or is about to, towards Config.Limit. An entry that runs again
// counts once. A nil limit is never reached.
type limit struct {
	most    int
	claims  map[[2]string]int // by hash and field
	started map[[2]string]bool
}

func newLimit(most int) *limit {
	if most == 0 {
		return nil
	}
	return &limit{most: most, claims: map[[2]string]int{}, started: map[[2]string]bool{}}
}

// count adds a claim of an entry or, with -1, takes one back that never started.
func (l *limit) count(hash, field string, by int) {
	if l == nil {
		return
	}
	entry := [2]string{hash, field}
	if l.claims[entry] += by; l.claims[entry] == 0 {
		delete(l.claims, entry)
	}
}

// start reports whether the limit is reached with this entry.
func (l *limit) start(hash, field string) bool {
	l.started[[2]string{hash, field}] = true
	return len(l.started) >= l.most
}

func (l *limit) left() int {
	if l == nil {
		return math.MaxInt
	}
	return l.most - len(l.claims)
}
