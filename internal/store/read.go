package store

import (
	"context"

	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/state"
)

// Page is some entries, and a summary of their hash, at one moment.
type Page struct {
	Summary
	// Next is where a scan goes on, or "" at its end. Bytes is what the call read inside Redis.
	Next  string `json:"next"`
	Bytes int    `json:"bytes"`
	// Pass is the number of a pass that begins with this page, and finds all that was written before Began.
	// OthersTurn says that another replica is making one.
	Pass       int64 `json:"pass"`
	Began      int64 `json:"began"`
	OthersTurn bool  `json:"others_turn"`

	// Unshown counts the fields that a scan has left out of Entries, since it has seen to it that they are queued, and
	// Added those that were not before. Longest is the longest entry that it knows of.
	Unshown int   `json:"unshown"`
	Added   int   `json:"added"`
	Longest int64 `json:"longest"`

	Entries []state.Entry `json:"-"`
	// View has the settings under which it was read.
	View *View `json:"-"`

	lists *call.Reply // the entries, until they are decoded
}

var (
	readScript = call.Load("read")
	dueScript  = call.Load("due")
)

// Read reads the first of these fields, as many as one call's budget allows.
func (h *Hash) Read(ctx context.Context, fields []string) (Page, error) {
	return h.readWith(ctx, request{script: readScript, options: noOptions, list: h.firstFields(fields, BatchSize)})
}

// ReadFailed reads some of the entries whose records say that they have failed, in the order of their fields. after has the last one's, or none.
func (h *Hash) ReadFailed(ctx context.Context, after []string) (Page, error) {
	return h.readWith(ctx, request{script: readScript, list: after, options: encode(struct {
		Failed int `json:"failed"`
	}{BatchSize})})
}

// PeekDue reads the entries that come due first, and leaves them due.
func (h *Hash) PeekDue(ctx context.Context) (Page, error) {
	return h.readWith(ctx, request{script: readScript, options: encode(struct {
		Due int `json:"due"`
	}{PageSize})})
}

// ReadDue reads the fields that have come due, and keeps them from other replicas for a moment.
func (h *Hash) ReadDue(ctx context.Context, spareLeases bool) (Page, error) {
	return h.readWith(ctx, request{script: dueScript, options: encode(struct {
		Size        int  `json:"size"`
		SpareLeases bool `json:"spare_leases"`
	}{PageSize, spareLeases})})
}

func (h *Hash) readWith(ctx context.Context, q request) (Page, error) {
	return h.withEntries(h.readPage(ctx, func(*View) request { return q }))
}

// readPage reads for a replica only under the settings in force. It leaves the entries for withEntries to decode.
func (h *Hash) readPage(ctx context.Context, requestFor func(*View) request) (page Page, err error) {
	isReplica := h.View().Task != nil && h.store.Replica != nil
	read := func(v *View) error {
		q := requestFor(v)
		q.checked = isReplica
		return h.send(ctx, v, q, func(r *call.Reply) {
			call.Decode(r, &page)
			page.lists, page.View = r, v
		})
	}
	if isReplica {
		err = h.work(ctx, read)
	} else {
		err = read(h.View())
	}
	return page, err
}

func (h *Hash) withEntries(page Page, err error) (Page, error) {
	if err != nil {
		return page, err
	}
	page.Entries = h.readEntries(page.View, page.lists, page.IsScanned())
	return page, h.explain(page.lists.Err())
}

// readEntries reads the lists of lua/include/reply.lua.
func (h *Hash) readEntries(v *View, r *call.Reply, isScanned bool) []state.Entry {
	fields, values := r.List(), r.List()
	entries := make([]state.Entry, fields.Len())
	for i := range entries {
		e := &entries[i]
		e.Hash, e.Field, e.Value, e.Scanned = h.Name, fields.Text(), readValue(values), isScanned
	}
	readRecords(r, len(entries), func(i int) *state.Entry { return &entries[i] })
	for _, task := range v.reads {
		for i := range entries {
			e := &entries[i]
			e.Others = append(e.Others, state.Entry{Hash: e.Hash, Field: e.Field, Value: e.Value, Task: task})
		}
		readRecords(r, len(entries), func(i int) *state.Entry { return &entries[i].Others[len(entries[i].Others)-1] })
	}
	for i, parents := 0, r.List(); parents.Len() > 0; i++ {
		entries[i].Parent = readValue(parents).Text
	}
	return entries
}

// readRecords reads one task's two lists.
func readRecords(r *call.Reply, count int, entry func(i int) *state.Entry) {
	records, deadlines := r.List(), r.List()
	for i := 0; i < count && records.Len() > 0; i++ {
		var deadline int64
		if deadlines.Len() > 0 {
			deadline = deadlines.Int()
		}
		if !records.SkipNil() {
			entry(i).SetRecord(records.Text(), deadline)
		}
	}
}

func readValue(r *call.Reply) state.Value {
	switch {
	case r.IsText():
		return state.Present(r.Text())
	case r.SkipNil():
		return state.Value{Missing: true}
	}
	return state.Value{Size: int(r.Int())}
}

// noteSizes remembers the longest entry. That fades over a few thousand, so that one stray does not keep the scripts' steps short for ever.
func (h *Hash) noteSizes(entries []state.Entry) {
	longest := h.longest.Load()
	for i := range entries {
		longest = max(longest-longest/1024, int64(min(len(entries[i].Field)+entries[i].Value.Size, call.MostBytes)))
	}
	h.longest.Store(longest)
}
