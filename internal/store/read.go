package store

import (
	"context"
	"slices"

	"github.com/hashclaim/hashclaim/internal/call"
)

const longestPage = 512

var inspectScript = call.Load("inspect")

// View is what one look at some fields showed.
type View struct {
	Now     int64
	Stored  int // records and results, for the whole hash
	Entries []Entry
}

// Look reads fields with their records. It returns fewer if their values pass the budget of a call.
func (h *Hash) Look(ctx context.Context, fields []string) (View, error) {
	return h.inspect(ctx, true, fields[:min(len(fields), longestPage)])
}

func (h *Hash) inspect(ctx context.Context, withValues bool, fields []string) (v View, err error) {
	err = h.run(ctx, inspectScript, h.keys, append(h.args(1+len(fields)), withValues).Strings(fields), func(r *call.Reply) {
		v = View{r.Int(), int(r.Int()), readEntries(r.List())}
	})
	return v, err
}

// AddRecords fills in the records of entries from a Pager. The view that it returns has no entries.
func (h *Hash) AddRecords(ctx context.Context, entries []*Entry) (v View, err error) {
	for step := range slices.Chunk(entries, longestPage) {
		fields := make([]string, len(step))
		for i, e := range step {
			fields[i] = e.Field
		}
		if v, err = h.inspect(ctx, false, fields); err != nil {
			return v, err
		}
		for _, e := range step {
			if len(v.Entries) > 0 && v.Entries[0].Field == e.Field {
				v.Entries[0].Value = e.Value
				*e, v.Entries = v.Entries[0], v.Entries[1:]
			}
		}
	}
	return v, nil
}

var resultsScript = call.Load("results")

// Results reads the sidecar results of the first of these fields, as many as one call's budget allows.
func (h *Hash) Results(ctx context.Context, fields []string) (results []Value, err error) {
	fields = fields[:min(len(fields), longestPage)]
	err = h.run(ctx, resultsScript, h.keys, h.args(len(fields)).Strings(fields), func(r *call.Reply) {
		for r.Len() > 0 {
			results = append(results, readValue(r))
		}
	})
	return results, err
}

// Pager reads a hash once through with plain HSCAN, which costs Redis far less than a script.
type Pager struct {
	hash   *Hash
	cursor uint64
	count  int
	done   bool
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

// Next reads a page of about BatchBytes at most, without records.
func (p *Pager) Next(ctx context.Context) ([]Entry, error) {
	type page struct {
		flat []string
		next uint64
	}
	cursor, count := p.cursor, int64(p.count)
	got, err := call.Do(ctx, func() (page, error) {
		flat, next, err := p.hash.rdb.HScan(ctx, p.hash.Name, cursor, "", count).Result()
		return page{flat, next}, err
	})
	if err != nil {
		return nil, p.hash.explain(err)
	}
	p.cursor, p.done = got.next, got.next == 0

	entries, size := make([]Entry, 0, len(got.flat)/2), 1
	clear(p.spare)
	for i := 0; i+1 < len(got.flat); i += 2 {
		field, value := got.flat[i], got.flat[i+1]
		size += len(field) + len(value)
		p.spare[field] = struct{}{}
		if _, repeated := p.last[field]; !repeated {
			entries = append(entries, Entry{Field: field, Value: Present(value)})
		}
	}
	p.hash.noteSizes(entries)
	if len(p.spare) > 0 {
		p.last, p.spare = p.spare, p.last
		p.count = max(1, min(4*p.count, longestPage, len(p.last)*BatchBytes/size))
	}
	return entries, nil
}
