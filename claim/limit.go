package claim

// limit counts the entries that a run has started, towards Config.Limit. An entry that runs again
// counts once. A nil limit is never reached.
type limit struct {
	most    int
	started map[[2]string]struct{}
}

func newLimit(most int) *limit {
	if most == 0 {
		return nil
	}
	return &limit{most: most, started: map[[2]string]struct{}{}}
}

func (l *limit) count(hash, field string) {
	if l != nil {
		l.started[[2]string{hash, field}] = struct{}{}
	}
}

func (l *limit) reached() bool { return l.trim(1) == 0 }

// trim cuts room down to what the limit leaves.
func (l *limit) trim(room int) int {
	if l == nil {
		return room
	}
	return min(room, l.most-len(l.started))
}
