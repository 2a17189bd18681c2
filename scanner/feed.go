package scanner

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/internal/work"
	"github.com/hashclaim/hashclaim/model"
)

const (
	// quietTurn outlasts the time between two looks of a replica that is making room.
	quietTurn = 3 * time.Second

	// afterOutage is how long expired leases are left alone once Redis is back: their holders were
	// probably cut off too, and are about to deliver their results.
	afterOutage = 1500 * time.Millisecond
)

// feed makes the claim calls on one hash. Outside its schedule, only the claiming goroutine touches it.
type feed struct {
	*Scanner
	schedule
	express
	hash    *store.Hash
	matched bool // found by a glob, and dropped when it is gone

	// Pending entries that wait to be offered. They are not held: any replica may get there first.
	queue, solos []*rules.Verdict
	queued       map[string]*rules.Verdict

	unanswered    *request
	failures      int
	takeoversFrom time.Time

	scanned, found int  // in the current window of the backlog
	dry            bool // the last window had too little work
	fewPlain       bool // most of the last page was referred, so a page should outlast several calls
}

func (f *feed) claim(ctx context.Context, room int, quiet bool) work.Batch {
	began, q := time.Now(), f.unanswered
	if q == nil {
		if err := cmp.Or(f.takePage(room), f.takeNews(ctx)); err != nil {
			f.fail(nil, err, time.Since(began))
			return work.Batch{}
		}
		q = f.newRequest(room, quiet)
	} else if q.alone && !quiet {
		return work.Batch{}
	}

	ctx, cancel := context.WithTimeout(ctx, f.hash.Patience(f.failures))
	defer cancel()
	reply, err := f.hash.Claim(ctx, &q.ClaimRequest)
	if err != nil {
		f.fail(q, err, time.Since(began))
		return work.Batch{}
	}
	if f.unanswered = nil; f.failures > 0 {
		f.failures, f.takeoversFrom = 0, time.Now().Add(afterOutage)
		f.Observer.CallWorked(f.hash.Name)
	}

	batch := f.batch(q, &reply)
	f.settleFresh(q, reply.Fresh)
	if pace := f.notePace(len(batch.Claims)); reply.Backlog && !reply.Paused {
		f.readAhead(f.ctx, pace)
	}
	pending, settled := f.sortReferred(ctx, &reply, quiet && len(batch.Claims) == 0)
	f.trackBacklog(&reply, reply.Found+pending)
	f.plan(q, &reply, reply.Found+pending, settled)
	return batch
}

// sortReferred queues the referred entries that are pending, and returns how many those are. settled
// says that none of the others is held, by us or by another program.
func (f *feed) sortReferred(ctx context.Context, reply *store.ClaimReply, quiet bool) (pending int, settled bool) {
	// One busy replica stops claiming to make room for such entries. The others carry on.
	takesSolos := sync.OnceValue(func() bool {
		ours, _ := f.hash.TakeTurn(ctx, store.ToQuieten, quietTurn)
		return ours || quiet
	})
	var chores chores
	settled = true
	for i := range reply.Referred {
		v := f.Rules.Judge(f.hash.Name, &reply.Referred[i], reply.Now)
		settled = settled && v.State != model.Claimed && v.State != model.Pending
		switch {
		case v.Takeover && time.Now().Before(f.takeoversFrom), f.isHeldHere(&v):
		case v.State == model.Pending && v.Alone && !takesSolos():
		case v.State == model.Pending:
			f.enqueue(v)
			pending++
		default:
			f.addChore(&chores, v, reply.Now, i < reply.Due)
		}
	}
	if err := f.doChores(ctx, chores); err != nil {
		f.Observer.CallFailed(f.hash.Name, err)
	}
	return pending, settled
}

// isHeldHere reports whether the entry's lease has run out under a handler of this very replica.
func (f *feed) isHeldHere(v *rules.Verdict) bool {
	return v.Takeover && f.Observer.Holds(f.hash.Name, v.Entry.Record.Lease)
}

func (f *feed) enqueue(v rules.Verdict) {
	// A queue must not pin the whole reply that its entries came in.
	entry := *v.Entry
	v.Entry = &entry

	if old := f.queued[entry.Field]; old != nil {
		isOld := func(queued *rules.Verdict) bool { return queued == old }
		f.queue, f.solos = slices.DeleteFunc(f.queue, isOld), slices.DeleteFunc(f.solos, isOld)
	}
	f.queued[entry.Field] = &v
	switch {
	case v.Alone:
		f.solos = append(f.solos, &v)
	case v.Takeover:
		f.queue = slices.Insert(f.queue, 0, &v)
	default:
		f.queue = append(f.queue, &v)
	}
}

func (f *feed) batch(q *request, reply *store.ClaimReply) work.Batch {
	b := work.Batch{
		Hash: f.hash, Lease: reply.Lease, Sent: reply.Sent, ClaimedAt: reply.ClaimedAt, Fence: reply.Fence,
		Alone: q.alone && len(reply.Claimed) > 0, Claims: make([]work.Claim, len(reply.Claimed), len(reply.Claimed)+len(reply.Fresh)),
	}
	offered := q.offered // The script claims offers first, and in their order.
	for i, e := range reply.Claimed {
		at := slices.IndexFunc(offered, func(v *rules.Verdict) bool { return v.Entry.Field == e.Field })
		if at >= 0 {
			b.Claims[i] = work.Claim{Field: e.Field, Doc: &offered[at].Doc, History: offered[at].History}
			offered = offered[at+1:]
			continue
		}
		offered = nil

		value, intact := e.Value, !e.Value.Missing
		if reply.Repeated && !f.Rules.Sidecar {
			var unclosed string
			unclosed, intact = strings.CutSuffix(value.Text, q.Plain.Ending(reply.ClaimedAt))
			value = store.Present(unclosed + "}")
		}
		doc, err := f.Rules.Parse(value)
		b.Claims[i] = work.Claim{Field: e.Field, Doc: &doc, Overwritten: !intact || err != nil || doc.Result() != ""}
	}

	values := reply.FreshValues
	for i, code := range reply.Fresh {
		if code != store.OK {
			continue
		}
		c := work.Claim{Field: q.Fresh[i].Field, Doc: q.freshDocs[i]}
		if f.Rules.Sidecar {
			c.Overwritten, values = values[0] != c.Doc.Text(), values[1:]
		}
		b.Claims = append(b.Claims, c)
	}
	return b
}
