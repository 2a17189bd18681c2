package store

import (
	"context"

	"github.com/redis/go-redis/v9"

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

// readPlainly reads fields without a script, which costs Redis half as much. A missing one is "".
func (h *Hash) readPlainly(ctx context.Context, key string, fields []string) ([]string, error) {
	if len(fields) == 0 {
		return nil, nil
	}
	cmd := redis.NewStringSliceCmd(ctx, append(make(call.Args, 0, 2+len(fields)), "hmget", key).Strings(fields)...)
	values, err := call.Do(ctx, func() ([]string, error) {
		_ = h.rdb.Process(ctx, cmd) // The command has the error too.
		return cmd.Result()
	})
	return values, h.explain(err)
}

func (h *Hash) readRecords(ctx context.Context, count int, field func(i int) string) ([]string, error) {
	names := make([]string, count)
	for i := range names {
		names[i] = recordMark + field(i)
	}
	return h.readPlainly(ctx, h.keys[statusKey], names)
}

// AddRecords fills in the records of entries from one page of a Pager. The view that it returns has no entries.
func (h *Hash) AddRecords(ctx context.Context, entries []*Entry) (v View, err error) {
	if !entries[0].readAhead {
		records, err := h.readRecords(ctx, len(entries), func(i int) string { return entries[i].Field })
		if err != nil {
			return v, err
		}
		for i, e := range entries {
			e.rawRecord = records[i]
		}
	}
	// A claim's record means something only with its lease's deadline at the same moment.
	var claimed []*Entry
	for _, e := range entries {
		if e.setRecord(e.rawRecord); e.Record.Lease != "" {
			claimed = append(claimed, e)
		}
	}
	return h.addClaims(ctx, claimed)
}

func (h *Hash) addClaims(ctx context.Context, entries []*Entry) (View, error) {
	fields := make([]string, len(entries))
	for i, e := range entries {
		fields[i] = e.Field
	}
	v, err := h.inspect(ctx, false, fields)
	for i, found := range v.Entries {
		found.Value = entries[i].Value
		*entries[i] = found
	}
	return View{Now: v.Now, Stored: v.Stored}, err
}

var resultsScript = call.Load("results")

// Results reads the long sidecar results of the first of these fields, as many as one call's budget allows.
func (h *Hash) Results(ctx context.Context, fields []string) (results []Value, err error) {
	fields = fields[:min(len(fields), longestPage)]
	err = h.run(ctx, resultsScript, h.keys, h.args(len(fields)).Strings(fields), func(r *call.Reply) {
		for r.Len() > 0 {
			results = append(results, readValue(r))
		}
	})
	return results, err
}

// Fitting is how many of the hash's values fit one call's budget, going by the longest of late.
func (h *Hash) Fitting() int { return max(BatchBytes/int(max(h.longest.Load(), 1)), 1) }

// Read returns those of the fields that exist and are not empty.
func (h *Hash) Read(ctx context.Context, fields []string) (pairs []Pair, err error) {
	values, err := h.readPlainly(ctx, h.Name, fields)
	for i, value := range values {
		if value != "" {
			pairs = append(pairs, Pair{fields[i], value})
		}
	}
	noteSizes(h, pairs, func(p *Pair) int { return len(p.Text) })
	return pairs, err
}
