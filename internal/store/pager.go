package store

import (
	"context"
	"time"

	"github.com/hashclaim/hashclaim/internal/call"
)

// Pair is a field and its value.
type Pair struct{ Field, Text string }

// scanned is one reply to HSCAN.
type scanned struct {
	pairs   []Pair
	records []string // of the pairs, if they were asked for
	bytes   int
	next    uint64
	took    time.Duration
}

func (h *Hash) startScan(ctx context.Context, cursor uint64, count int, withRecords bool) call.Pending[scanned] {
	return call.Start(func() (scanned, error) {
		began := time.Now()
		flat, next, err := h.rdb.HScan(ctx, h.Name, cursor, "", int64(count)).Result()
		err = h.explain(err)
		page := scanned{pairs: make([]Pair, len(flat)/2), next: next}
		for i := range page.pairs {
			page.pairs[i] = Pair{flat[2*i], flat[2*i+1]}
			page.bytes += len(flat[2*i]) + len(flat[2*i+1])
		}
		noteSizes(h, page.pairs, func(p *Pair) int { return len(p.Text) })
		if withRecords && err == nil {
			page.records, err = h.readRecords(ctx, len(page.pairs), func(i int) string { return page.pairs[i].Field })
		}
		page.took = time.Since(began)
		return page, err
	})
}

// Pager reads a hash once through with plain HSCAN, which costs Redis far less than a script. It
// keeps one page ahead of its caller.
type Pager struct {
	hash   *Hash
	cursor uint64
	count  int
	done   bool
	took   time.Duration
	ahead  call.Pending[scanned]
	// HSCAN repeats the fields around its cursor when the hash shrinks.
	last, spare map[string]struct{}
}

// Pages starts at the beginning of the hash.
func (h *Hash) Pages() *Pager {
	return &Pager{hash: h, count: 1, last: map[string]struct{}{}, spare: map[string]struct{}{}}
}

// Done reports whether the last page has been read.
func (p *Pager) Done() bool { return p.done }

// Cursor is where the next page starts.
func (p *Pager) Cursor() uint64 { return p.cursor }

// Took is how long the last page took to read.
func (p *Pager) Took() time.Duration { return p.took }

// Next reads a page of about BatchBytes at most. Its entries need AddRecords, and withRecords says
// that this page and the next are likely to get that, so that their records are read ahead too.
func (p *Pager) Next(ctx context.Context, withRecords bool) ([]Entry, error) {
	if p.ahead == nil {
		p.ahead = p.hash.startScan(ctx, p.cursor, p.count, withRecords)
	}
	page, err := p.ahead.Wait(ctx)
	if p.ahead = nil; err != nil {
		return nil, err
	}
	if p.took = page.took; len(page.pairs) > 0 {
		p.count = max(1, min(4*p.count, longestPage, len(page.pairs)*BatchBytes/(page.bytes+1)))
	}
	if p.cursor, p.done = page.next, page.next == 0; !p.done {
		p.ahead = p.hash.startScan(ctx, p.cursor, p.count, withRecords)
	}
	return p.withoutRepeats(page), nil
}

func (p *Pager) withoutRepeats(page scanned) []Entry {
	pairs := page.pairs
	if len(pairs) == 0 {
		return nil
	}
	clear(p.spare)
	entries := make([]Entry, len(pairs))
	n := 0
	for i, pair := range pairs {
		p.spare[pair.Field] = struct{}{}
		if _, repeated := p.last[pair.Field]; !repeated {
			entries[n].Field, entries[n].Value = pair.Field, Present(pair.Text)
			if page.records != nil {
				entries[n].rawRecord, entries[n].readAhead = page.records[i], true
			}
			n++
		}
	}
	p.last, p.spare = p.spare, p.last
	return entries[:n]
}
