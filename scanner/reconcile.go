package scanner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// source is why a page was read.
type source int

const (
	byPass source = iota
	byName
	byTime
)

// reconciled is what has become of a page.
type reconciled struct {
	changes int // that were made
	queued  int // entries that may be new to the queue
}

// correction is a change, and the status that it is for.
type correction struct {
	change state.Change
	status *state.Status
}

// reconcile moves a page's entries to the states that the rules give them. For a page of a pass, that counts those that can have no record.
func (w *watch) reconcile(ctx context.Context, page *store.Page, from source, pass *pass) (made reconciled, err error) {
	w.takeSummary(page)
	w.paths.see(page, w.config.Reporter)
	needed, optional := w.corrections(page, from, pass)
	if unlock := w.lockFor(ctx, &needed, &optional); unlock != nil {
		defer unlock()
	}
	if err = w.correct(ctx, page, needed, store.UpdateOptions{}, &made); err != nil {
		return made, err
	}

	end := pass.end(page)
	if err = w.correct(ctx, page, optional, store.UpdateOptions{Optional: len(optional) > 0, Pass: end}, &made); errors.Is(err, store.ErrFull) && pass != nil {
		// The pass goes on, since its later pages may have entries whose deletion makes room.
		w.config.Reporter.CallFailed(w.hash.Name, err)
		for _, c := range optional {
			if !c.status.Entry.HasRecord() {
				pass.unrecorded.Add(c.status)
			}
			pass.unqueued = pass.unqueued || c.status.State == model.Pending
		}
		err = w.correct(ctx, page, nil, store.UpdateOptions{Pass: pass.end(page)}, &made)
	}
	queued := min(w.summary.Queued+made.queued, page.Length)
	if made.queued, made.changes = made.queued+page.Added, made.changes+page.Added; made.queued > 0 && !page.Paused {
		w.summary.Queued = queued
		w.config.Listener.Queued(w.hash, w.summary.Queued)
	}
	if made.changes > made.queued && (pass == nil || page.Next == "") { // The summary is out of date.
		w.lookAt = time.Time{}
	}
	return made, err
}

// corrections judges a page. Only changes that free memory, or lead to that, are needed while Redis is at maxmemory.
func (w *watch) corrections(page *store.Page, from source, pass *pass) (needed, optional []correction) {
	view, sparesLeases := page.View, w.takeovers.After(time.Now())
	s := new(state.Status)
	for i := range page.Entries {
		e := &page.Entries[i]
		if *s = view.Rules.Judge(e, page.Now); s.State == model.Invalid {
			w.config.Reporter.Invalid(s)
		}
		if state.CheckField(e.Field) != nil {
			if pass != nil {
				pass.unrecorded.Add(s)
			}
			continue
		}
		if pass != nil {
			pass.hadEarlierFormat = pass.hadEarlierFormat || e.HasEarlierFormat()
		}
		change, differs := s.Reconcile(page.Now)
		isPending := s.State == model.Pending
		// A due field has to leave the due set, and a pending one may be missing from the queue.
		if !differs && (e.IsLeased(page.Now) || from != byTime && (!isPending || from == byPass && page.Unknown() <= 0)) || s.Takeover && sparesLeases {
			continue
		}
		if change.WasDue = from == byTime; from != byPass && change.Priority == state.Found && !s.ComesInBulk() {
			change.Priority = state.Prompt
		}
		if change.Record == nil || isPending && view.Rules.FreesMemory() || !isPending && view.Rules.Retains() {
			needed = append(needed, correction{change, new(*s)})
		} else {
			optional = append(optional, correction{change, new(*s)})
		}
	}
	return needed, optional
}

// lockFor takes the hash's lock, if the replica is exclusive and any correction changes an entry. Without the lock, those are left for later.
func (w *watch) lockFor(ctx context.Context, lists ...*[]correction) (unlock func()) {
	changesEntry := func(c correction) bool { return c.change.Action == state.Swap || c.change.Action == state.Delete }
	if w.config.Lock == nil || !slices.ContainsFunc(lists, func(list *[]correction) bool { return slices.ContainsFunc(*list, changesEntry) }) {
		return nil
	}
	unlock = w.config.Lock(ctx, w.hash.Name)
	for _, list := range lists {
		if unlock == nil {
			*list = slices.DeleteFunc(*list, changesEntry)
		}
	}
	return unlock
}

func (w *watch) correct(ctx context.Context, page *store.Page, corrections []correction, options store.UpdateOptions, made *reconciled) error {
	changes := make([]state.Change, len(corrections))
	for i := range corrections {
		changes[i] = corrections[i].change
	}
	obstacles, err := w.hash.Update(ctx, page.View, changes, options)
	for i, obstacle := range obstacles {
		change, s := &changes[i], corrections[i].status
		switch {
		case obstacle == store.Changed:
			w.named.add([]string{change.Field})
		case obstacle != "":
		case change.Action == state.Delete:
			w.config.Reporter.Deleted(s)
		case s.Fails:
			w.config.Reporter.Failed(s)
		case s.State == model.Pending:
			made.queued++
		}
		if obstacle == "" {
			made.changes, w.hasMoved = made.changes+1, true
		}
	}
	return err
}
