package scanner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/store"
)

const (
	// safetyPolls is how many polls apart the passes over a hash are while Redis says that it has not changed.
	safetyPolls = 60
	// turnLife is how long a scanning replica that dies keeps the others from scanning.
	turnLife = 2 * time.Second
	// mostQueued is the length of the queue at which a pass waits, unless every entry needs its place in a lane.
	mostQueued = 100_000
	// longestScan is how long a pass that needs no pauses goes on before the watch turns to its other duties.
	longestScan = 50 * time.Millisecond
)

// passes is which passes over a hash are called for, and the one that is under way.
type passes struct {
	// owed is the pace of a pass that has yet to begin, since the hash may have changed; none if no such pass is owed.
	// Any replica's will do, from the number owedFrom on. That is 0 until the next summary shows it.
	owed     pace
	owedFrom int64
	current  *pass
	// ended counts the passes that have ended, ours and those of others that were owed. leftUnqueued says that Redis had no room for the last one's finds.
	ended        int
	leftUnqueued bool
	endedAt      time.Time
	// notBefore is the end of a pause, which a pass that is faster than pausedAt does not sit out.
	notBefore time.Time
	pausedAt  pace

	// written says that the hash has been written, by whom the next summary will show: writes counted ours at the one
	// before, and named says that a wake-up has named a field since.
	written, named bool
	writes         int64

	tidying   *store.Tidying
	tidyAt    time.Time
	wantsTidy bool
}

// pass reads a hash from its start to its end.
type pass struct {
	cursor string
	number int64 // 0 unless it counts for all replicas
	began  int64 // on Redis's clock
	pace   pace
	pause  time.Duration // before this page

	findsWork        bool // its last page had some
	unqueued         bool
	hadEarlierFormat bool
	unrecorded       state.Counts
}

// end is nil unless a page ends a pass that counts for all replicas.
func (p *pass) end(page *store.Page) *store.PassEnd {
	switch {
	case p == nil || p.number == 0 || page.Next != "" || page.Scanned >= p.number && page.Pass != 0: // The script has ended it.
		return nil
	case p.unqueued:
		return &store.PassEnd{}
	}
	return &store.PassEnd{Number: p.number, Began: p.began, Unrecorded: p.unrecorded}
}

func (p *passes) owe(pace pace) { p.owed, p.owedFrom = max(p.owed, pace), 0 }

func (p *passes) hear(written, rescan, named bool) {
	p.written, p.named = p.written || written, p.named || named
	switch {
	case rescan || written && p.endedAt.IsZero() && p.current == nil:
		p.owe(urgent)
	case written:
		p.owe(routine)
	}
}

// judgeWrites hurries the pass that is owed if neither our own writes nor a wake-up explain why the hash has changed.
// New fields say nothing while a pass is under way, which may be about to find them.
func (p *passes) judgeWrites(s *store.Summary) {
	if !p.written {
		return
	}
	if p.owed != none && (s.Unknown() > 0 && p.current == nil || s.Writes == p.writes && !p.named) {
		p.owed = max(p.owed, urgent)
	}
	p.written, p.named, p.writes = false, false, s.Writes
}

func (p *passes) takeSummary(s *store.Summary) {
	if p.owed != none && (p.owedFrom == 0 || p.owedFrom > s.Passes+1) { // The numbers start again if our keys are lost.
		p.owedFrom = s.Passes + 1
	}
	if p.owed != none && s.Scanned >= p.owedFrom {
		p.owed, p.ended, p.endedAt, p.leftUnqueued = none, p.ended+1, time.Now(), false
	}
	if s.AwaitsPass && p.current != nil {
		p.current.pace = max(p.current.pace, urgent)
	} else if s.AwaitsPass {
		p.owe(urgent)
	}
	switch {
	case p.current != nil && (p.current.number >= s.Rescan && p.current.number <= s.Passes || p.current.cursor == store.FirstCursor):
	case !s.IsScanned():
		p.owed, p.owedFrom, p.current = max(p.owed, urgent), max(p.owedFrom, s.Rescan), nil
	case p.owed == none && s.Unknown() > 0:
		p.owe(routine)
	}
	p.wantsTidy = p.wantsTidy || s.Unknown() < -s.Counts.Leased()
}

// paceOf is how fast the hash's pass is to be.
func (w *watch) paceOf() pace {
	p, pace := &w.passes, rare
	if !w.tracked {
		pace = routine
	}
	if p.current != nil {
		pace = max(pace, p.current.pace)
	}
	isUnread := !w.summary.IsScanned() && w.hash.View().Rules.OrderBy != "" // Nothing can be claimed until the pass ends.
	if w.draining.isClosing() || isUnread || w.draining.isAsked && (w.summary.Unknown() > 0 || w.summary.AwaitsPass) {
		return unpaced
	}
	return max(pace, p.owed)
}

func (w *watch) nextPageAt() time.Time {
	p, at := &w.passes, time.Time{}
	switch {
	case p.current != nil || p.owed >= urgent:
	case p.owed == routine || !w.tracked:
		at = p.endedAt.Add(w.config.Poll)
	default:
		at = p.endedAt.Add(safetyPolls * min(w.config.Poll, time.Hour))
	}
	if w.paceOf() > p.pausedAt || at.After(p.notBefore) {
		return at
	}
	return p.notBefore
}

// needsSharedPass reports whether the next pass is to count for all replicas. Each can read a small hash for itself, and need not write.
func (w *watch) needsSharedPass() bool {
	s := &w.summary
	return s.Length > store.PageSize || !s.IsScanned() || s.Unknown() != 0 || len(s.Unrecorded) > 0 || s.AwaitsPass
}

// hasFullQueue reports whether a pass should wait before it finds more.
func (w *watch) hasFullQueue(s *store.Summary) bool {
	return s.Queued-s.Redone >= mostQueued && s.Unknown() > 0 && !w.hash.View().Rules.HasLanes()
}

// scan reads the next page, or several if somebody waits for them. Of a large hash, only the replica whose turn it is reads any.
func (w *watch) scan(ctx context.Context) error {
	p, pace, began := &w.passes, w.paceOf(), time.Now()
	current := cmp.Or(p.current, &pass{cursor: store.FirstCursor, unrecorded: state.Counts{}})
	current.pace = pace
	q := w.nextRequest(current)
	goOn := func(s *store.Summary) bool {
		return pace == unpaced && q.Size > 0 && !w.hasFullQueue(s) && time.Since(began) < longestScan
	}
	for page, err := range w.hash.Scan(ctx, q, goOn) {
		if errors.Is(err, store.ErrCursorLost) {
			p.current = nil
			p.owe(urgent)
		}
		if err != nil {
			return err
		}
		if page.OthersTurn {
			w.leaveToOther(&page, pace)
			return nil
		}
		if err := w.takePage(ctx, current, &page, q.Size == 0, time.Since(began)); err != nil || p.current == nil {
			return err
		}
	}
	return nil
}

func (w *watch) nextRequest(current *pass) store.ScanRequest {
	q, isBegun := store.ScanRequest{Cursor: current.cursor, Size: store.PageSize, Pace: int(current.pace)}, w.passes.current != nil
	if current.findsWork || current.pace == unpaced {
		q.Pace, q.Size = int(unpaced), 2*store.PageSize
	}
	if current.number != 0 || !isBegun && w.needsSharedPass() {
		q.TurnMS = (turnLife + 2*current.pause).Milliseconds()
	}
	if isBegun && w.hasFullQueue(&w.summary) {
		q.Size = 0
	}
	return q
}

// leaveToOther gives up a pass, since another replica is making one. That replica may die, so a pass that is owed stays so.
func (w *watch) leaveToOther(page *store.Page, pace pace) {
	p := &w.passes
	if w.takeSummary(page); p.current != nil {
		p.owe(min(pace, urgent))
	}
	if page.Unknown() <= 0 && !w.draining.isClosing() { // That replica has seen the same changes.
		p.owed = min(p.owed, routine)
	}
	p.current, p.endedAt, p.notBefore, p.pausedAt = nil, time.Now(), time.Now().Add(w.draining.pause(w.tick())), unpaced
}

// takePage moves a page's entries, and sets the pause before the next. A pass that is parked has only kept its turn.
func (w *watch) takePage(ctx context.Context, current *pass, page *store.Page, isParked bool, took time.Duration) error {
	p, pace := &w.passes, current.pace
	if p.current == nil {
		current.number, current.began = page.Pass, page.Began
		p.current, p.owed, p.written = current, none, false
	}
	counted := maps.Clone(current.unrecorded)
	made, err := w.reconcile(ctx, page, byPass, current)
	if err != nil { // The page will be judged again.
		current.unrecorded = counted
	}
	if err != nil && current.cursor == store.FirstCursor { // It begins again.
		p.current = nil
		p.owe(min(pace, urgent))
	}
	if err != nil || p.current == nil {
		return err
	}
	finds := min(made.queued, max(page.Unknown(), 0)+page.Added)
	if page.Redone > 0 || page.View.Rules.Revision != "" && !page.IsScanned() {
		finds = made.queued
	}
	current.cursor, current.findsWork = page.Next, finds > 0 || isParked
	if current.pause = w.pacer.delay(pace, costOf(page, took, made.queued-finds, finds)); isParked {
		current.pause = shortestTick
	}
	if p.notBefore, p.pausedAt = time.Now().Add(current.pause), pace; page.Next == "" {
		w.endPass(current, made)
	}
	return nil
}

func (w *watch) endPass(ended *pass, last reconciled) {
	p, s := &w.passes, &w.summary
	p.current, p.ended, p.endedAt, p.leftUnqueued = nil, p.ended+1, time.Now(), ended.unqueued
	if ended.number != 0 && !ended.unqueued {
		s.Scanned, s.Unrecorded = max(s.Scanned, ended.number), ended.unrecorded
	}
	if p.owed != none && s.Unknown() > last.changes-last.queued {
		p.owed = max(p.owed, urgent)
	}
	if ended.unqueued {
		p.owe(routine)
		p.notBefore, p.pausedAt = time.Now().Add(backoff.Redis.Max), unpaced
	}
	// With every entry recorded, the counts show what deleted fields have left, or what somebody has done to our records.
	p.wantsTidy = p.wantsTidy || ended.hadEarlierFormat || !w.hasMoved && last.changes == 0 && (s.Unknown() < 0 || s.Unknown() > 0 && p.owed == none)
	if ended.number != 0 && (last.queued == 0 || w.hash.View().Rules.OrderBy != "") {
		w.lookAt = time.Time{}
	}
}

// giveUpTurn spares the other replicas the wait for its end.
func (w *watch) giveUpTurn(ctx context.Context) {
	if current := w.passes.current; current != nil && current.number != 0 {
		_, _ = w.hash.Update(ctx, w.hash.View(), nil, store.UpdateOptions{Pass: &store.PassEnd{}})
	}
}

func (w *watch) nextTidyAt() time.Time {
	switch p := &w.passes; {
	case p.tidying == nil && !p.wantsTidy:
		return never
	case w.draining.isClosing() && !w.draining.hasTidied:
		return time.Time{}
	default:
		return p.tidyAt
	}
}

// tidy takes a step through our keys, for what deleted fields have left.
func (w *watch) tidy(ctx context.Context) error {
	p := &w.passes
	if p.tidying == nil {
		p.tidying = store.NewTidying()
	}
	after, err := w.hash.Tidy(ctx, p.tidying)
	if errors.Is(err, store.ErrCursorLost) {
		p.tidying = store.NewTidying()
	}
	if err != nil {
		return err
	}
	p.tidying, p.tidyAt = &after, time.Now().Add(w.pacer.delay(urgent, costOfTidy-time.Duration(after.Removed)*creditOfFind))
	if after.IsOver {
		p.tidying, p.wantsTidy, p.tidyAt, w.lookAt = nil, false, time.Now().Add(min(w.config.Poll, longestTick)), time.Time{}
		w.draining.hasTidied = true
	}
	return nil
}
