package store

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/state"
)

const (
	// PageSize keeps a page to about a millisecond of Redis's time.
	PageSize = 256
	// FirstCursor is where a scan starts.
	FirstCursor = "0"
)

// IsCursor reports whether a text has the form of [Page.Next].
func IsCursor(text string) bool {
	number, _, _ := strings.Cut(text, ".")
	_, err := strconv.ParseUint(number, 10, 64)
	return err == nil
}

// ScanRequest has the options of lua/scan.lua.
type ScanRequest struct {
	Cursor string `json:"cursor"`
	Size   int    `json:"size"`
	TurnMS int64  `json:"turn_ms,omitempty"`
	Pace   int    `json:"pace"`
}

// queueing tells a new field from one that is likely to need no run. A value with marks has the text of Lock or of Result.
type queueing struct {
	MaxSize int    `json:"max_size"`
	Largest int    `json:"largest,omitempty"` // a longer value need not be read
	Lock    string `json:"lock,omitempty"`
	Result  string `json:"result,omitempty"`
}

// queueingUnder is nil unless a field with no record is pending, whatever its members.
func queueingUnder(r *state.Rules) *queueing {
	switch names := r.Names.Usual(); {
	case !r.IsPlain() || r.Input != "":
		return nil
	case r.Sidecar:
		return &queueing{MaxSize: r.MaxSize, Largest: largeValue}
	case r.Members != "":
		return &queueing{MaxSize: r.MaxSize, Lock: names[0], Result: names[2]}
	}
	return &queueing{MaxSize: r.MaxSize, Lock: "ocked", Result: "rocessed"} // in any of the usual spellings
}

var scanScript = call.Load("scan")

// Scan reads pages within the budget, from the request's cursor to the hash's end or an error. It asks goOn
// as soon as it has a page's summary, so that Redis reads the next while the caller works on that one.
func (h *Hash) Scan(ctx context.Context, q ScanRequest, goOn func(*Summary) bool) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		next, last := h.askForPage(ctx, q), map[string]struct{}{}
		defer func() {
			if next != nil { // It may write, and must not land after the caller has left.
				_, _ = next()
			}
		}()
		for next != nil {
			page, err := next()
			if next, q.Cursor = nil, page.Next; err == nil && page.Next != "" && goOn(&page.Summary) {
				next = h.askForPage(ctx, q)
			}
			page, err = h.withEntries(page, err)
			if h.noteSizes(page.Entries); page.Unshown > 0 {
				h.longest.Store(min(page.Longest, call.MostBytes))
			}
			if page.Entries = withoutRepeats(page.Entries, last); !yield(page, err) || err != nil {
				return
			}
		}
	}
}

// askForPage returns at once, with a function that waits for the page.
func (h *Hash) askForPage(ctx context.Context, q ScanRequest) func() (Page, error) {
	read := sync.OnceValues(func() (Page, error) { return h.scanPage(ctx, q) })
	go func() { _, _ = read() }()
	return read
}

func (h *Hash) scanPage(ctx context.Context, q ScanRequest) (Page, error) {
	return h.readPage(ctx, func(v *View) request {
		return request{script: scanScript, keys: h.keys("scanning"), options: encode(struct {
			ScanRequest
			Longest int64     `json:"longest,omitempty"`
			Queue   *queueing `json:"queue,omitempty"`
		}{q, h.longest.Load(), queueingUnder(v.Rules)})}
	})
}

// ScanPage reads a single page.
func (h *Hash) ScanPage(ctx context.Context, q ScanRequest) (Page, error) {
	return h.withEntries(h.scanPage(ctx, q))
}

// Pages reads every entry that is in the hash from the scan's start to its end, in bounded memory. It writes nothing.
func (h *Hash) Pages(ctx context.Context) iter.Seq2[Page, error] {
	return h.Scan(ctx, ScanRequest{Cursor: FirstCursor, Size: 3 * PageSize / 2}, func(*Summary) bool { return true })
}

// withoutRepeats drops the entries that the last page had too, and makes this page the last. HSCAN
// repeats the fields around its cursor when the hash shrinks.
func withoutRepeats(entries []state.Entry, last map[string]struct{}) []state.Entry {
	entries = slices.DeleteFunc(entries, func(e state.Entry) bool {
		_, repeated := last[e.Field]
		return repeated
	})
	if len(entries) > 0 {
		clear(last)
	}
	for i := range entries {
		last[entries[i].Field] = struct{}{}
	}
	return entries
}

// Statuses is Pages, an entry at a time, as the rules of the view judge it. Each status lasts until the next.
func (h *Hash) Statuses(ctx context.Context) iter.Seq2[*state.Status, error] {
	return func(yield func(*state.Status, error) bool) {
		var status state.Status
		for page, err := range h.Pages(ctx) {
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range page.Entries {
				if status = page.View.Rules.Judge(&page.Entries[i], page.Now); !yield(&status, nil) {
					return
				}
			}
		}
	}
}
