package scanner

import (
	"context"
	"time"

	"github.com/hashclaim/hashclaim/internal/marks"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
)

// A feed that has claimed expressFrom entries within the last paceWindow or so reads the backlog
// ahead. Its pages are that window's worth, so slow entries are never kept from other replicas.
const paceWindow, expressFrom = 50 * time.Millisecond, 64

// express reads and judges a backlog's pages beside the claim calls, which then have nothing to
// decode. What it has read is not held: if the replica stops, a sweep finds those entries.
type express struct {
	fresh []store.Pair
	docs  []*marks.Doc // of fresh

	place store.Place
	ahead chan page // set while a page is on its way

	windowEnds             time.Time
	thisWindow, lastWindow int
}

// page is the entries of one page that may be pending, by how they are claimed.
type page struct {
	fresh  []store.Pair
	docs   []*marks.Doc
	marked []rules.Verdict // pending by their bytes, and to be offered
	unsure []string        // to be looked at with their records

	next store.Place
	err  error
}

// notePace counts claimed entries, and returns how many came of late.
func (e *express) notePace(claimed int) int {
	if now := time.Now(); now.After(e.windowEnds) {
		if e.lastWindow = e.thisWindow; now.Sub(e.windowEnds) > paceWindow {
			e.lastWindow = 0
		}
		e.thisWindow, e.windowEnds = 0, now.Add(paceWindow)
	}
	e.thisWindow += claimed
	return max(e.thisWindow, e.lastWindow)
}

func (e *express) isBusy() bool { return len(e.fresh) > 0 || e.ahead != nil }

// readAhead sends for the next page, if the pace is high and the last page is running out.
func (f *feed) readAhead(ctx context.Context, pace int) {
	if pace < expressFrom || f.ahead != nil || len(f.fresh)+len(f.queue) >= min(pace, 4*store.BatchSize) {
		return
	}
	ahead, at := make(chan page, 1), f.place
	f.ahead = ahead
	go func() {
		ctx, cancel := context.WithTimeout(ctx, f.hash.Patience(0))
		defer cancel()
		pairs, next, err := f.hash.NextPage(ctx, at, pace)
		p := f.sortPage(pairs)
		p.next, p.err = next, err
		ahead <- p
	}()
}

func (s *Scanner) sortPage(pairs []store.Pair) page {
	p, docs := page{fresh: pairs[:0], docs: make([]*marks.Doc, 0, len(pairs))}, make([]marks.Doc, len(pairs))
	for i, pair := range pairs {
		switch doc, err := s.Rules.Parse(store.Present(pair.Text)); {
		case err != nil || doc.Result() != "" && s.Rules.Every == 0:
		case doc.IsPlain():
			docs[i] = doc
			p.fresh, p.docs = append(p.fresh, pair), append(p.docs, &docs[i])
		case s.Rules.Sidecar || doc.Locked() || doc.Result() != "":
			p.unsure = append(p.unsure, pair.Field)
		default:
			p.marked = append(p.marked, s.Rules.Read(&store.Entry{Field: pair.Field, Value: store.Present(pair.Text)}))
		}
	}
	return p
}

// takePage takes in the page that is on its way. It waits for it only if room would be left otherwise.
func (f *feed) takePage(room int) error {
	if f.ahead == nil || len(f.ahead) == 0 && len(f.fresh)+len(f.queue) >= room {
		return nil
	}
	p := <-f.ahead
	if f.ahead, f.place = nil, p.next; p.err != nil || p.next.Over() {
		f.place = store.Place{}
	}
	f.addPage(p)
	return p.err
}

func (f *feed) addPage(p page) {
	if len(f.fresh) == 0 {
		f.fresh, f.docs = p.fresh, p.docs
	} else {
		f.fresh, f.docs = append(f.fresh, p.fresh...), append(f.docs, p.docs...)
	}
	for _, v := range p.marked {
		f.enqueue(v)
	}
	f.hint(p.unsure)
}

// offerFresh fills the request's room, and its budget, from the entries that were read ahead.
func (f *feed) offerFresh(q *request, size int) {
	n := 0
	for ; n < min(len(f.fresh), q.Want-len(q.Offers)); n++ {
		if size += len(f.fresh[n].Text); size >= store.BatchBytes && n+len(q.Offers) > 0 {
			break
		}
	}
	q.Fresh, q.freshDocs = f.fresh[:n], f.docs[:n]
}

// settleFresh drops the entries that a call has answered. It has the refused ones looked at.
func (f *feed) settleFresh(q *request, codes []store.Code) {
	var refused []string
	for i, code := range codes {
		if code != store.OK {
			refused = append(refused, q.Fresh[i].Field)
		}
	}
	f.hint(refused)
	if f.fresh, f.docs = f.fresh[len(codes):], f.docs[len(codes):]; len(f.fresh) == 0 {
		f.fresh, f.docs = nil, nil
	}
}

func (f *feed) hint(fields []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hints = append(f.hints, fields[:min(len(fields), mostHints-len(f.hints))]...)
}
