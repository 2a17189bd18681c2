package claim

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/state/marks"
	"github.com/hashclaim/hashclaim/internal/store"
)

const (
	// loadLinger is how long a record waits for a slow source to fill its batch.
	loadLinger = 50 * time.Millisecond
	// loadPrompt is how many of a load's writes the replicas see at once. For more than that, a scan is cheaper.
	loadPrompt = 1024
)

// loaded is a record that has passed the checks.
type loaded struct {
	at           place
	field, value string
	doc          marks.Doc
	invalid      error
}

// loadBatch gathers records, compares them with their entries, and writes those that differ.
type loadBatch struct {
	hash    *openHash
	options LoadOptions
	// wasEmpty spares the looks, until a write finds its field there.
	wasEmpty bool

	mu      sync.Mutex // shared with the linger
	records []loaded
	size    int
	linger  *time.Timer
	summary LoadSummary
	err     error
}

func (b *loadBatch) add(ctx context.Context, record loaded) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := len(record.field) + len(record.value)
	if len(b.records) == store.PutSize || b.size+size > b.hash.client.store.Budget.ToSend() {
		b.flush(ctx)
	}
	if len(b.records) == 0 {
		b.linger = time.AfterFunc(loadLinger, func() { _ = b.finish(ctx) }) // The next call has the error.
	}
	b.records, b.size = append(b.records, record), b.size+size
	return b.err
}

// finish sends what has been gathered, and returns the first error from Redis.
func (b *loadBatch) finish(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flush(ctx)
	return b.err
}

func (b *loadBatch) flush(ctx context.Context) {
	if len(b.records) == 0 {
		return
	}
	b.linger.Stop()
	for rest := b.records; len(rest) > 0 && b.err == nil; {
		rest, b.err = b.step(ctx, rest)
	}
	b.records, b.size = b.records[:0], 0
}

// step deals with as many records as one look covers, and returns the others. A write holds only
// if its field is still as it was seen, or two loads of one file could undo a result between them.
func (b *loadBatch) step(ctx context.Context, records []loaded) (rest []loaded, err error) {
	entries, err := b.entriesOf(ctx, records)
	if err != nil {
		return nil, err
	}

	put := store.PutRequest{MaxSize: b.hash.rules.MaxSize, Prompt: b.summary.New+b.summary.Changed < loadPrompt}
	var written []*loaded
	for i := range entries {
		record, stored := &records[i], &entries[i].Value
		switch {
		case !stored.Missing && b.isUnchanged(record, *stored):
			b.count(&b.summary.Unchanged, record)
		case !stored.Missing && b.options.OnlyNew:
			b.count(&b.summary.Kept, record)
		default:
			put.Writes, written = append(put.Writes, store.Write{Field: record.field, Value: record.value, Over: stored}), append(written, record)
		}
	}

	var reply store.PutReply
	if len(written) > 0 && !b.options.DryRun {
		if reply, err = b.hash.Put(ctx, put); err != nil {
			return nil, err
		}
	}
	for i, record := range written {
		switch {
		case slices.Contains(reply.Unwritten, i):
			rest, b.wasEmpty = append(rest, *record), false
		case put.Writes[i].Over.Missing:
			b.count(&b.summary.New, record)
		default:
			b.count(&b.summary.Changed, record)
		}
	}
	return append(rest, records[len(entries):]...), nil
}

func (b *loadBatch) entriesOf(ctx context.Context, records []loaded) ([]state.Entry, error) {
	if b.wasEmpty {
		return slices.Repeat([]state.Entry{{Value: state.Value{Missing: true}}}, len(records)), nil
	}
	fields := make([]string, len(records))
	for i := range records {
		fields[i] = records[i].field
	}
	page, err := b.hash.Read(ctx, fields)
	return page.Entries, err
}

// isUnchanged sets the marks aside, except for a result that the record itself brings.
func (b *loadBatch) isUnchanged(record *loaded, stored state.Value) bool {
	if stored == state.Present(record.value) {
		return true
	}
	doc, err := b.hash.rules.Parse(stored)
	return err == nil && record.invalid == nil && doc.Bare() == record.doc.Bare() &&
		(record.doc.Result() == "" || record.doc.Result() == doc.Result())
}

func (b *loadBatch) count(kind *int, record *loaded) {
	*kind++
	if record.invalid == nil {
		return
	}
	if b.summary.Invalid++; b.summary.Invalid == 1 {
		b.summary.FirstInvalid = fmt.Sprintf("%s: %s", record.at, record.invalid)
	}
}
