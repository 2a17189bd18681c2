package rules

import (
	"context"
	"iter"
	"time"

	"github.com/hashclaim/hashclaim/internal/store"
)

// Page is the verdicts on one page of a hash.
type Page struct {
	Cursor   uint64 // where the page starts
	Now      int64
	Verdicts []Verdict
	// Bytes and Records are how much was read of the values, and how many records were asked for.
	Bytes, Records int
	Took           time.Duration // to read the values, and the records that were read with them
	// Stored is the number of records and results for the whole hash, if records were asked for.
	Stored int
}

// Survey judges every entry that is in the hash from its start to its end, in bounded memory.
// It writes nothing, and stops after an error.
func (r Rules) Survey(ctx context.Context, hash *store.Hash) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		view := store.View{Stored: 1}
		for pager := hash.Pages(); !pager.Done(); {
			page, err := r.judgePage(ctx, hash, pager, &view)
			if !yield(page, err) || err != nil {
				return
			}
		}
	}
}

func (r Rules) judgePage(ctx context.Context, hash *store.Hash, pager *store.Pager, view *store.View) (Page, error) {
	page := Page{Cursor: pager.Cursor()}
	entries, err := pager.Next(ctx, r.Sidecar || view.Stored > 0)
	if err != nil {
		return page, err
	}

	page.Verdicts, page.Took = make([]Verdict, len(entries)), pager.Took()
	var undecided []*store.Entry
	for i := range entries {
		page.Bytes += entries[i].Value.Size
		if page.Verdicts[i] = r.Read(&entries[i]); view.Stored > 0 || page.Verdicts[i].Open() {
			undecided = append(undecided, &entries[i])
		}
	}
	if page.Records = len(undecided); page.Records == 0 {
		return page, nil
	}
	if *view, err = hash.AddRecords(ctx, undecided); err != nil {
		return page, err
	}
	page.Now, page.Stored = view.Now, view.Stored
	for i := range page.Verdicts {
		r.applyRecord(&page.Verdicts[i], hash.Name, page.Now)
	}
	return page, nil
}

// Each is Survey, an entry at a time.
func (r Rules) Each(ctx context.Context, hash *store.Hash) iter.Seq2[*Verdict, error] {
	return func(yield func(*Verdict, error) bool) {
		for page, err := range r.Survey(ctx, hash) {
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range page.Verdicts {
				if !yield(&page.Verdicts[i], nil) {
					return
				}
			}
		}
	}
}
