package rules

import (
	"fmt"

	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// lostBeforeAlone is how many leases an entry may lose before it has to run with nothing beside it.
const lostBeforeAlone = 2

// applyRecord completes a verdict that Read began.
func (r Rules) applyRecord(v *Verdict, hash string, now int64) {
	e, record := v.Entry, &v.Entry.Record
	every := r.Every.Milliseconds()
	if r.AsRecorded {
		every = record.Every
	}
	live := record.State == store.RecordClaimed && e.Deadline > now
	switch {
	case v.State != model.Pending && (v.State != model.Done || every == 0):
		// An invalid entry keeps its record: it may be valid to replicas with a higher size limit.
		v.drop = e.HasRecord() && !live && v.State != model.Invalid
		return
	case live:
		v.State, v.History, v.Since, v.Until = model.Claimed, record.History, record.Since, e.Deadline
		return
	}

	v.State, v.Since, v.Takeover = model.Pending, 0, record.State == store.RecordClaimed
	switch {
	case r.isCurrent(hash, v, every):
		applyHistory(v, now, every)
	case !e.HasRecord() && v.Doc.Result() != "" && v.Doc.Time() <= now:
		// It was finished outside these rounds, so its mark is all that we know of when.
		awaitRound(v, v.Doc.Time(), now, every, model.Waiting)
	default:
		v.History.Reruns = record.Reruns
	}
	if v.State == model.Pending && v.Doc.Locked() && v.Doc.Time() > ourLastMark(e) {
		r.applyForeignMark(v, now)
	}
}

// isCurrent reports whether the record is about the entry as it is now.
func (r Rules) isCurrent(hash string, v *Verdict, every int64) bool {
	record := &v.Entry.Record
	done := record.State == store.RecordDone
	switch {
	case done && !r.Sidecar && v.Doc.Result() == "":
		return false // A producer has written it without its result.
	case done && r.Sidecar && r.KeepDone && every == 0:
		return true
	case record.Digest != "":
		return record.Digest == Digest(hash, v.Entry.Field, v.Doc.Bare())
	}
	// The claim script's own claims have no digest, but an overwrite would have taken inline marks with it.
	return v.Takeover && (r.Sidecar || v.Doc.Locked())
}

func applyHistory(v *Verdict, now, every int64) {
	record := &v.Entry.Record
	v.History, v.Since = record.History, record.Since
	ended := record.State == store.RecordDone || record.State == store.RecordFailed
	switch {
	case ended && every == 0:
		v.State = model.State(record.State)
		if record.Every != 0 { // The rounds are over, and observers should see that too.
			v.rewrite = &store.Record{State: record.State, History: record.History}
		}
	case record.State == store.RecordDone:
		awaitRound(v, record.Since, now, every, model.Waiting)
	case record.State == store.RecordFailed:
		awaitRound(v, record.Since, now, every, model.Failed)
	case record.State == store.RecordWaiting && record.Since+record.Wait > now:
		v.State, v.Until = model.Waiting, record.Since+record.Wait
	case v.Takeover:
		v.History.Lost++
		v.Since = v.Entry.Deadline
		if record.Alone {
			failForLostLeases(v, now, every)
		}
	}
	v.Alone = v.History.Lost >= lostBeforeAlone
}

// awaitRound gives an entry this state until its next round, and then fresh attempts.
func awaitRound(v *Verdict, lastOutcome, now, every int64, meanwhile model.State) {
	if until := lastOutcome + every; until > now {
		v.State, v.Since, v.Until = meanwhile, lastOutcome, until
	} else {
		v.History = store.History{HasResult: v.History.HasResult, Result: v.History.Result}
	}
}

func failForLostLeases(v *Verdict, now, every int64) {
	v.State, v.Fails = model.Failed, true
	v.History.Error = fmt.Sprintf("its lease was lost %d times, the last while it ran alone: it seems to kill or freeze the process that handles it", v.History.Lost)
	v.rewrite = &store.Record{State: store.RecordFailed, History: v.History}
	if every != 0 {
		v.Until = now + every
	}
}

// ourLastMark is the latest time mark that can be left over from a lease of ours, or -1.
func ourLastMark(e *store.Entry) int64 {
	switch e.Record.State {
	case store.RecordClaimed:
		return e.Deadline - e.Record.LeaseMS
	case store.RecordPending:
		return e.Record.Mark
	}
	return -1
}

func (r Rules) applyForeignMark(v *Verdict, now int64) {
	record, mark := &v.Entry.Record, v.Doc.Time()
	since, latest := mark, mark+v.Doc.Tick()-1 // A time in seconds may have been rounded down.
	switch {
	case record.State == store.RecordForeign && record.Mark == mark:
		since, latest = record.Since, record.Since
	case mark > now:
		since, latest = now, now
		v.rewrite = &store.Record{State: store.RecordForeign, Mark: mark, History: v.History}
	}
	if until := latest + r.Lease.Milliseconds(); until > now {
		v.State, v.Since, v.Until = model.Claimed, since, until
	}
}
