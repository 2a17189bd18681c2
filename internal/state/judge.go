package state

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hashclaim/hashclaim/model"
)

const (
	// lostBeforeAlone is how many leases an entry may lose before it has to run with nothing beside it.
	lostBeforeAlone = 2
	// soonAfter is how soon after its result a change counts towards History.Edits.
	soonAfter = int64(time.Minute / time.Millisecond)
)

// Judge works out an entry's state at the given time.
func (r *Rules) Judge(e *Entry, now int64) Status { return r.judge(e, now, nil) }

func (r *Rules) judge(e *Entry, now int64, others map[string]*Status) Status {
	s := Status{Entry: e, Now: now, rules: r, others: others}
	if e.Value.Missing {
		return s
	}
	var err error
	if s.Doc, err = r.Parse(e.Value); err == nil && s.Doc.Result() == "" {
		err = CheckField(e.Field)
	}
	if err != nil {
		s.State, s.kind, s.History = model.Invalid, recordInvalid, r.nextJob(&e.Record.History)
		s.History.Error, s.isSetAside = err.Error(), true
		return s
	}

	var c condition
	if r.where != nil || r.after != nil {
		c = s.checkConditions()
	}
	if s.applyRecord(now); s.applyCondition(c) {
		return s
	}
	if s.kind == recordDone || s.kind == recordFailed {
		s.applyRevisionAndRounds(now)
	}
	if s.kind == recordPending {
		s.applyObstacles(now)
	}
	return s
}

func (s *Status) become(kind RecordState, state model.State, since, until int64) {
	s.kind, s.State, s.Since, s.Until = kind, state, since, until
}

// applyRecord goes by the entry's record and its result.
func (s *Status) applyRecord(now int64) {
	r, e, record := s.rules, s.Entry, s.Entry.Record
	if record.Was != "" {
		record.State = record.Was
	}
	if record.Recreated && !e.IsLeased(now) {
		record = Record{History: e.afterDelete(record.Job)}
	}
	s.History = record.History
	if !r.Sidecar {
		s.History.Mark = ourLastMark(e, now)
	}
	since := min(record.Since, now) // The server's clock may have stepped back.
	switch {
	case s.Doc.Result() != "" && record.State != recordDone && !record.WasDone:
		s.adoptResult(now)
		return
	case e.IsLeased(now):
		s.become(recordClaimed, model.Claimed, since, e.Deadline)
		return
	case record.State == recordDone || s.isNeedlessRedo(&record):
		s.applyDone(&record, since, now)
		return
	}

	s.become(recordPending, model.Pending, 0, 0)
	if record.State == recordPending {
		s.Since = since
	}
	s.Takeover = record.State == recordClaimed
	switch isSplit := record.State == recordSplit; {
	case isSplit && record.Joins == r.joins && (r.OnChange == KeepResult || r.isFor(&record, s)):
		s.become(recordSplit, model.Waiting, since, 0)
	case isSplit || !r.isFor(&record, s):
		s.History = r.nextJob(&s.History)
	case record.State == recordFailed:
		s.become(recordFailed, model.Failed, since, 0)
	case record.State == recordWaiting && since+record.Wait > now:
		s.become(recordWaiting, model.Waiting, since, since+record.Wait)
	case record.State == recordWaiting:
		s.Since = since + record.Wait
	case s.Takeover:
		s.applyLostLease(&record, since, now)
	}
	if s.Takeover && record.Cancelled != "" && record.Cancelled == s.digest() { // Its holder has left the request unanswered.
		s.fail(ErrCancelled.Error())
		s.History.Cancelled = record.Cancelled
	}
}

// adoptResult takes a result that we did not write, on a field that was never done, to be for the present input.
func (s *Status) adoptResult(now int64) {
	r, e := s.rules, s.Entry
	s.History = History{Job: s.History.Job, Digest: s.digest(), After: s.after, Skipped: s.Doc.Result() == skipped}
	if e.Scanned || e.HasRecord() && !e.HasEarlierFormat() {
		s.History.Revision = r.revision
	}
	if s.Doc.Locked() { // Or else the record's time would pass that mark off as ours.
		s.History.Mark = max(ourLastMark(e, now), 1)
	}
	s.become(recordDone, model.Done, min(s.Doc.Time(), now), 0)
}

// isNeedlessRedo reports whether the entry only waits for a revision that is no longer asked for.
func (s *Status) isNeedlessRedo(record *Record) bool {
	hasResult := record.HasResult || s.Doc.Result() != ""
	return record.State == recordPending && record.Redo && !record.Ran && hasResult && s.rules.Revision == "" && s.rules.isFor(record, s)
}

// applyDone leaves an entry done for as long as it has its result, and the input that this was made for.
func (s *Status) applyDone(record *Record, since, now int64) {
	r, h, result := s.rules, &s.History, s.Doc.Result()
	isSame := r.isFor(record, s)
	keeps := r.OnChange == KeepResult && !r.HasRounds()
	hasResult := result != "" || r.Sidecar && h.HasResult
	if hasResult && (keeps || isSame && !h.isWrittenBack(&s.Doc)) {
		s.become(recordDone, model.Done, since, 0)
		if h.Mark = record.Mark; isSame {
			h.Digest, h.After = s.digest(), s.after
		}
		if record.Redo {
			h.Redo, h.Stale, h.WasDone, h.Revision = false, false, false, ""
		}
		return
	}

	s.become(recordPending, model.Pending, 0, 0)
	h.Ran, h.WasDone = true, !r.Sidecar && !keeps
	if isSame { // A producer has written it without its result, or with an older one.
		*h = h.afresh()
		h.Stale = h.WasDone
		return
	}
	if *h = r.nextJob(h); now-since < soonAfter && r.OnChange != Latest {
		h.Edits++
	} else {
		h.Edits = 0
	}
	h.Follows = !r.StrictOrder && record.Digest == s.digest()
}

// applyLostLease counts the run under a lease that has ended, unless it may never have started.
func (s *Status) applyLostLease(record *Record, since, now int64) {
	h := &s.History
	h.Ran, s.Since = true, min(cmp.Or(s.Entry.Deadline, now), now)
	if record.Ahead || h.Lost >= lostBeforeAlone && !record.Alone {
		return
	}
	h.Attempts, h.Lost = h.Attempts+1, h.Lost+1
	h.Past = h.Past.with(Attempt{h.Attempts, since, max(s.Since-since, 0), record.Holder(), leaseLost})
	if record.Alone {
		s.fail(fmt.Sprintf("its lease was lost %d times, the last while it ran alone: it seems to kill or freeze the process that handles it", h.Lost))
	}
}

func (s *Status) fail(reason string) {
	s.become(recordFailed, model.Failed, 0, 0)
	s.Fails, s.History.Error, s.History.Revision = true, reason, s.rules.revision
}

// applyRevisionAndRounds has an entry that has ended run again. Nothing does that to one that was cancelled.
func (s *Status) applyRevisionAndRounds(now int64) {
	r, h := s.rules, &s.History
	again := func(since int64) {
		h.WasDone, h.Ran = h.WasDone || s.Doc.Result() != "", false
		*h = h.afresh()
		if !r.Sidecar {
			h.Mark = ourLastMark(s.Entry, now)
		}
		s.become(recordPending, model.Pending, since, 0)
	}
	ended := cmp.Or(s.Since, now)
	switch next := r.nextRound(&s.Entry.Record, ended); {
	case h.Cancelled != "":
	case r.Revision != "" && h.Revision != r.revision && !h.Skipped:
		again(0)
		h.Job, h.Redo, h.Stale, h.Revision, h.HasReport = h.Job+1, true, true, r.revision, false
	case next == 0:
	case next <= now:
		again(next)
		h.Round = ended
	case s.kind == recordDone:
		s.State, s.Until = model.Waiting, next
	default:
		s.Until = next
	}
}

// applyObstacles holds back a pending entry for another program's mark, or for its start time.
func (s *Status) applyObstacles(now int64) {
	r, h := s.rules, &s.History
	if h.Revision != "" && r.Revision != "" && h.Revision != r.revision { // It was begun under another revision.
		h.Job, h.Ran, h.Revision, h.HasReport = h.Job+1, false, r.revision, false
	}
	if since, until := s.foreignMark(now); until > now {
		h.Seen = s.Doc.Time()
		s.become(recordForeign, model.Claimed, since, until)
		return
	}
	if r.NotBefore == "" || h.Early {
		return
	}
	switch at, err := r.startTime(s.Doc.Text()); {
	case err != nil:
		s.fail(err.Error())
	case at > now:
		s.become(recordScheduled, model.Waiting, 0, at)
	case s.Entry.Record.State == recordScheduled:
		s.Since = max(at, s.Entry.Record.Since)
	}
}

// ourLastMark is the latest time mark that can be left over from a lease of ours, or 0.
func ourLastMark(e *Entry, now int64) int64 {
	switch record := &e.Record; record.State {
	case recordClaimed:
		return min(cmp.Or(e.Deadline, now), now)
	case recordDone:
		return cmp.Or(record.Mark, record.Since)
	default:
		return record.Mark
	}
}

// foreignMark is the time for which another program's mark holds the entry. A mark from the future counts from when it was first seen.
func (s *Status) foreignMark(now int64) (since, until int64) {
	record, mark := &s.Entry.Record, s.Doc.Time()
	lease := s.rules.Lease.Milliseconds()
	switch {
	case !s.Doc.Locked() || mark <= ourLastMark(s.Entry, now):
		return 0, 0
	case mark == record.Seen && record.State != recordForeign:
		return 0, 0
	case mark == record.Seen && record.Since < mark:
		return min(record.Since, now), min(record.Since, now) + lease
	case mark > now:
		return now, now + lease
	}
	return mark, mark + s.Doc.Tick() - 1 + lease // A time in seconds may have been rounded down.
}
