package claim

import (
	"cmp"
	"time"

	"github.com/hashclaim/hashclaim/internal/marks"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// stored is what the writer believes a held field to hold. Every write is checked against that,
// and one that finds something else comes back with it.
type stored struct {
	base     *marks.Doc // the entry that our marks are on
	markedAt int64      // the time in them
	found    bool       // base is the value itself, as Redis last showed it

	changed    bool // a producer has written to it
	superseded bool // and it is now missing or invalid, or has the producer's result
}

func (s *stored) value() store.Value {
	if s.found {
		return store.Present(s.base.Text())
	}
	return store.Present(s.base.Claimed(s.markedAt))
}

// isMarked reports whether the value itself shows that the entry is ours.
func (t *task) isMarked() bool { return !t.changed && !t.lease.lane.rules.Sidecar }

// observe takes in a value that was not the expected one.
func (t *task) observe(value store.Value) {
	v := t.lease.lane.rules.Read(&store.Entry{Field: t.field, Value: value})
	t.base, t.found = &v.Doc, true
	// In rounds, the entry has its last result while it is held.
	theirResult := v.Doc.Result() != "" && v.Doc.Result() != t.doc.Result()
	t.superseded = value.Missing || v.State == model.Invalid || theirResult
	t.changed = t.changed || t.superseded || !v.Doc.Locked() || v.Doc.Bare() != t.doc.Bare()
}

// largeEntry is the size from which marks are refreshed at every second renewal only, since that
// rewrites the whole entry, into the AOF too.
const largeEntry = 64 << 10

// refreshChange puts a new time in the marks, for other programs that go by them. It leaves a
// producer's new value alone. With restore it also writes the record again.
func (t *task) refreshChange(now int64, restore bool) (c store.Change, needed bool) {
	l, tick := t.lease.lane, t.base.Tick()
	fresh := now/tick <= t.markedAt/tick ||
		len(t.base.Text()) >= largeEntry && now-t.markedAt < l.config.Lease.Milliseconds()/2
	switch {
	case t.finished.Load():
		return c, false
	case !t.isMarked() && restore:
		t.lose() // Neither record nor marks are left to show that it is ours.
		return c, false
	case !t.isMarked() || fresh && !restore:
		return c, false
	}
	c = store.Change{
		Field: t.field, Lease: t.lease.id, MarkedUntil: t.lease.deadline.Load(), KeepRecord: !restore,
		Action: store.Swap, Expected: t.value(), Value: t.base.Claimed(now),
	}
	if restore {
		history := t.history
		history.Attempts, history.Digest = history.Attempts+1, t.digest
		c.Record = new(l.hash.ClaimRecord(t.lease.id, history, t.lease.alone))
	}
	return c, true
}

// finalChange writes the task's outcome. The event is the one to send if it is accepted.
func (t *task) finalChange() (store.Change, EventKind) {
	l, o := t.lease.lane, &t.outcome
	c := store.Change{Field: t.field, Lease: t.lease.id}
	keeps := l.config.OnChange == OnChangeKeep && o.kind == succeeded && o.replacement == nil
	if t.superseded || t.changed && !keeps {
		return t.dropOutcome(c)
	}

	c.Action, c.Expected = store.Swap, t.value()
	if t.isMarked() {
		c.MarkedUntil = t.lease.deadline.Load()
	}
	kind := EventDone
	switch {
	case o.kind != succeeded:
		c.Value = t.base.Unlocked()
		c.Record, kind = l.recordAfter(t)
	case l.config.OnDone == OnDoneDelete:
		c.Action = store.Delete
	default:
		t.storeResult(&c)
	}

	switch kind {
	case EventRetry:
		c.Due, c.Delay = true, time.Duration(c.Record.Wait)*time.Millisecond
	case EventReleased:
		c.Due = true
	default:
		c.Due, c.Delay = l.config.Every > 0, l.config.Every
	}
	if kind == EventDone && !c.Due && t.isUsual() {
		c.FirstDeadline, c.DoneAt = t.lease.firstDeadline, t.markedAt+o.took.Milliseconds()
	}
	return c, kind
}

// isUsual reports whether a success may take the store's shortcut.
func (t *task) isUsual() bool {
	ls := t.lease
	if t.found || ls.deadline.Load() != ls.firstDeadline {
		return false
	}
	// Only an offered entry has a digest, and only that can have had a record.
	return !ls.lane.rules.Sidecar || t.history.Digest == "" && t.outcome.result != "" && t.outcome.replacement == nil
}

func (t *task) storeResult(c *store.Change) {
	l, entry := t.lease.lane, cmp.Or(t.outcome.replacement, t.base)
	c.Value = entry.Finished(t.markedAt, t.outcome.result)
	if l.rules.Sidecar {
		c.Result = t.outcome.result
	}
	if l.rules.Sidecar || l.config.Every > 0 {
		c.Record = t.doneRecord(entry)
	}
}

// doneRecord has the digest of the entry as we leave it, so that our own write is no change.
func (t *task) doneRecord(entry *marks.Doc) *store.Record {
	l := t.lease.lane
	history := store.History{Attempts: t.history.Attempts + 1, Digest: t.digest, HasResult: l.rules.Sidecar}
	if entry != t.doc {
		history.Digest = rules.Digest(l.hash.Name, t.field, entry.Bare())
	}
	return &store.Record{State: store.RecordDone, History: history}
}

// dropOutcome lets go of an entry that a producer has changed, and has it looked at next.
func (t *task) dropOutcome(c store.Change) (store.Change, EventKind) {
	c.Action, c.Due = store.Ignore, true
	kind, reruns := EventDropped, t.history.Reruns+1
	if t.outcome.kind == released {
		kind, reruns = EventReleased, t.history.Reruns
	}
	switch {
	case !t.superseded:
		// The producer may have copied our marks, which must not pass for another program's.
		c.Record = &store.Record{State: store.RecordPending, Mark: t.markedAt, History: store.History{Reruns: reruns}}
	case t.base.Result() != "" && t.lease.lane.config.Every > 0:
		c.Record = t.doneRecord(t.base) // The producer's result stands for this round.
	}
	return c, kind
}
