package state

import (
	"cmp"
	"slices"
)

// Reconcile is the change that brings our keys in line with an entry's state, and whether they differ. One that
// is not needed does no harm: it puts the entry back in the sets that its record names.
func (s *Status) Reconcile(now int64) (c Change, needed bool) {
	e := s.Entry
	c = s.change(Keep, "")
	switch {
	case e.IsLeased(now):
		return s.shortenLease(now)
	case e.Value.Missing:
		return c, e.HasRecord()
	}
	c.Record, c.Priority = s.record(now)
	switch {
	case c.Record.Keep != 0 && c.Record.Since+c.Record.Keep <= now && c.Record.Retained == e.Record.Retained:
		c.Action, c.Record = Delete, nil
		return c, true
	case s.Fails && s.Doc.Locked():
		c.Action, c.Value = Swap, s.Doc.Unlocked()
	case s.kind == recordPending || !e.HasRecord():
		// A claim judges the value again, and a scan finds a change to any other. So it need not travel back.
		c.Action = Ignore
	}
	if s.kind == recordPending {
		c.Others = nil
	}
	return c, *c.Record != e.Record || e.HasEarlierFormat()
}

// shortenLease mends a lease that was taken before the server's clock stepped back.
func (s *Status) shortenLease(now int64) (c Change, needed bool) {
	c, record := s.change(Ignore, ""), s.Entry.Record
	c.Record, c.LeaseLeft = &record, s.rules.Lease.Milliseconds()
	needed, record.Since = record.Since > now, now
	return c, needed
}

// record is the one that an entry which nobody holds should have.
func (s *Status) record(now int64) (*Record, Priority) {
	r, stored := s.rules, &s.Entry.Record
	if s.isSetAside {
		return s.recordAside(now), Found
	}
	record := &Record{State: s.kind, Since: s.Since, History: s.History}
	if record.Joins != "" && record.Joins != r.joins { // Its children are in a hash that the task no longer splits into.
		record.Joins = ""
	}
	if record.Since == 0 && stored.State == s.kind {
		record.Since = min(stored.Since, now)
	}
	if record.Since = cmp.Or(record.Since, now); s.Until != 0 {
		record.Wait = min(s.Until-record.Since, longestDelay)
	}
	switch {
	case s.kind == recordDone:
		record.Basis = r.doneBasis()
	case s.kind == recordSplit:
		record.Wait = stored.Wait
		s.moveToPresentPaths(record)
	case record.History != (History{}):
		record.Digest, record.Basis, record.After = s.digest(), r.basis, s.after
	}
	if s.kind == recordPending && (s.Takeover || stored.State == recordPending) && !stored.Recreated {
		record.Lease = stored.Lease
	}
	if s.kind == recordPending || r.StrictOrder && s.kind != recordDone && s.kind != recordScheduled {
		record.Place = r.placeOf(s.Doc.Text(), record, stored.Place)
	}
	s.retain(record, now)

	switch {
	case s.Takeover:
		return record, First
	case record.Redo && !record.Ran:
		return record, Redo
	case record.Follows:
	case slices.Contains([]RecordState{recordUnread, recordWaiting, recordScheduled, recordForeign, recordBlocked}, stored.State):
		return record, Prompt
	}
	return record, Found
}

// recordAside keeps all that the record had, such as a result: the entry may come back with the same input.
func (s *Status) recordAside(now int64) *Record {
	stored := &s.Entry.Record
	record := &Record{State: s.kind, Since: cmp.Or(stored.Since, now), Was: cmp.Or(stored.Was, stored.State, recordPending), Wait: stored.Wait, History: stored.History}
	if stored.Recreated {
		record.History = s.Entry.afterDelete(stored.Job)
	}
	if s.kind != recordInvalid {
		s.moveToPresentPaths(record)
	}
	if record.Was == recordClaimed {
		record.Was, record.Mark, record.Ran = recordPending, now, true
	}
	if s.rules.StrictOrder && (s.kind == recordBlocked || s.kind == recordFailed) {
		record.Place = s.rules.placeOf(s.Doc.Text(), record, stored.Place)
	}
	s.retain(record, now)
	return record
}

// requeue has a change leave an entry with this value and history pending since the given time, or else in
// the state that the rules give it. The value is the one that the entry has after the change.
func (r *Rules) requeue(c *Change, e *Entry, value Value, pending Record, priority Priority, now int64) *Status {
	after := *e
	pending.State = recordPending
	after.Value, after.Record, after.Deadline = value, pending, 0
	s := r.Judge(&after, now)
	if c.Record = nil; !value.Missing {
		c.Record, c.Priority = s.record(now)
	}
	if c.Priority != Redo {
		c.Priority = priority
	}
	return &s
}
