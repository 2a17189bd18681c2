package rules

import (
	"time"

	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// skipped is the result, as JSON, of an entry that an operator has finished.
const skipped = `"skipped"`

// Held reports whether the entry has a live lease of ours, or a fresh mark of another program.
// That can be so in any state: a result or a failure outranks a lease in the verdict.
func (r Rules) Held(v *Verdict, now int64) bool {
	if v.State == model.Claimed || v.Entry.Deadline > now {
		return true
	}
	marked := *v
	if v.Doc.Locked() && v.Doc.Time() > ourLastMark(v.Entry) {
		r.applyForeignMark(&marked, now)
	}
	return marked.State == model.Claimed
}

// Finished reports whether the entry is done, for good or until its next round.
func (v *Verdict) Finished() bool {
	return v.State == model.Done || v.State == model.Waiting && v.Entry.Record.State == store.RecordDone
}

// Every is the pause between rounds of the replica that last wrote about the entry, or 0.
func (v *Verdict) Every() time.Duration {
	return time.Duration(v.Entry.Record.Every) * time.Millisecond
}

// swap is a change that holds only while value and record are as they were judged.
func (v *Verdict) swap(value string) store.Change {
	return store.Change{Field: v.Entry.Field, Seen: v.Entry, Action: store.Swap, Expected: v.Entry.Value, Value: value}
}

// Retry is the change that makes an entry pending, with fresh attempts. In rounds its last result
// stays in place, so a record has to say that the next round is now.
func (r Rules) Retry(hash string, v *Verdict) store.Change {
	if v.Every() == 0 {
		return v.swap(v.Doc.Unfinished(r.Names))
	}
	c := v.swap(v.Doc.Unlocked())
	c.Record = &store.Record{State: store.RecordPending, History: store.History{
		Digest: Digest(hash, v.Entry.Field, v.Doc.Bare()), HasResult: v.History.HasResult, Result: v.History.Result,
	}}
	return c
}

// Skip is the change that finishes an entry without a run. In rounds it joins the next one.
func (r Rules) Skip(hash string, v *Verdict, now int64) store.Change {
	c := v.swap(v.Doc.Finished(now, skipped))
	c.Due, c.Delay = v.Every() > 0, v.Every()
	if r.Sidecar {
		c.Result = skipped
	}
	if r.Sidecar || c.Due {
		c.Record = &store.Record{State: store.RecordDone, History: store.History{
			Attempts: v.History.Attempts, Digest: Digest(hash, v.Entry.Field, v.Doc.Bare()), HasResult: r.Sidecar,
		}}
	}
	return c
}

// Marked reports whether the entry has any inline mark.
func (v *Verdict) Marked() bool { return v.Doc.BareSize() < len(v.Doc.Text()) }

// Strip is the change that takes the marks out of an entry.
func (v *Verdict) Strip() store.Change { return v.swap(v.Doc.Bare()) }
