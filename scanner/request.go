package scanner

import (
	"slices"
	"time"

	"github.com/hashclaim/hashclaim/internal/marks"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
)

// longestPlain keeps the claim script's own decoding to entries too short to be nested too deep.
const longestPlain = 2000

// request is one claim call, and what its reply will refer to.
type request struct {
	store.ClaimRequest
	offered   []*rules.Verdict
	freshDocs []*marks.Doc
	alone     bool
}

func (f *feed) newRequest(room int, quiet bool) *request {
	names := f.Rules.Names
	q := &request{ClaimRequest: store.ClaimRequest{Plain: store.Plain{
		Longest: min(longestPlain, f.Rules.MaxSize), ResultName: `"` + names.ResultName() + `"`,
		Watched: names.Watched(), Opening: names.Opening(),
	}}}

	f.mu.Lock()
	f.freed = false
	f.mu.Unlock()

	switch {
	case len(f.solos) > 0 && quiet:
		q.Want, q.alone = 1, true
		f.offer(q, &f.solos)
		return q
	case len(f.solos) > 0:
		// Another replica may have taken them meanwhile, and then this one can go back to work.
		for _, v := range f.solos {
			q.Look = append(q.Look, v.Entry.Field)
			delete(f.queued, v.Entry.Field)
		}
		f.solos = nil
		return q
	}

	q.Want, q.DueLimit, q.EndBacklog = room, room, f.dry
	f.offerFresh(q, f.offer(q, &f.queue))
	q.TakeoversOnly = len(f.queue) > 0
	q.Page = len(f.queue) == 0 && !f.isBusy()

	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	f.readyAt, f.dozing, f.hasWork = now.Add(jitter(longestRest)), false, false
	if q.Poll = q.Page && !now.Before(f.pollAt); q.Poll {
		f.pollAt = now.Add(jitter(f.Poll))
	}
	if f.fewPlain { // What is due gets as long a turn as the page, or retries would wait for the backlog's end.
		q.ShortestPage = store.BatchSize
		if q.Page {
			q.DueLimit = store.BatchSize
		}
	}
	if len(f.queue) < store.BatchSize {
		n := min(len(f.hints), store.BatchSize)
		q.Look, f.hints = f.hints[:n:n], f.hints[n:]
	}
	return q
}

// offer moves entries from the head of a queue into the request, and returns their size.
func (f *feed) offer(q *request, queue *[]*rules.Verdict) (size int) {
	for _, v := range *queue {
		if len(q.Offers) == q.Want || len(q.Offers) > 0 && size+v.Entry.Value.Size >= store.BatchBytes {
			break
		}
		size += v.Entry.Value.Size
		v.History.Digest = rules.Digest(f.hash.Name, v.Entry.Field, v.Doc.Bare())
		offer := store.Offer{Entry: v.Entry, Tick: v.Doc.Tick(), History: v.History, Alone: q.alone}
		offer.Head, offer.Tail = v.Doc.ClaimedAround()
		offer.History.Attempts++
		q.Offers, q.offered = append(q.Offers, offer), append(q.offered, v)
		delete(f.queued, v.Entry.Field)
	}
	*queue = slices.Delete(*queue, 0, len(q.Offers))
	return size
}
