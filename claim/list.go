package claim

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/causes"
	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// ListOptions picks entries for [Client.List].
type ListOptions struct {
	// States are the states to list. Default all.
	States []model.State
	// Error lists only the entries whose error has this text, as in [RetryOptions.Error].
	Error string
	// Group lists only the group of this name: new("") is the entries without the member. It is an
	// error if the hash has entries and no stored [Config.GroupBy].
	Group *string
}

// listing is one call of List or ListPage.
type listing struct {
	*openHash
	ListOptions
	hasError func(string) bool
}

func (c *Client) newListing(ctx context.Context, hash string, options ListOptions) (*listing, error) {
	h, err := c.open(ctx, hash, openOptions{})
	if err == nil && options.Group != nil {
		err = h.checkGrouped()
	}
	return &listing{h, options, causes.Matcher(options.Error)}, err
}

// needsNoScan reports whether the set of failed fields has all that is asked for.
func (l *listing) needsNoScan() bool {
	return slices.Equal(l.States, []model.State{model.Failed}) && l.stored.IsScanned() && l.stored.Unknown() <= 0
}

// picked is the entries of a page that the options pick.
func (l *listing) picked(ctx context.Context, page []state.Status) iter.Seq2[listed, error] {
	return l.withResults(ctx, slices.DeleteFunc(page, func(s state.Status) bool {
		return len(l.States) > 0 && !slices.Contains(l.States, s.State) || !l.hasError(s.History.Error) ||
			l.Group != nil && l.rules.Group(s.Entry.Value.Text) != *l.Group
	}))
}

// List streams a hash's entries in no order, in bounded memory. The sequence ends after an error.
func (c *Client) List(ctx context.Context, hash string, options ListOptions) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		l, err := c.newListing(ctx, hash, options)
		if err != nil {
			yield(Info{}, err)
			return
		}
		entries := l.readAll(ctx, nil)
		if l.needsNoScan() {
			entries = l.readFailed(ctx, nil)
		}
		for page, err := range entries {
			if err != nil {
				yield(Info{}, err)
				return
			}
			for entry, err := range l.picked(ctx, page) {
				if !yield(newInfo(entry), err) || err != nil {
					return
				}
			}
		}
	}
}

// ErrBadCursor is in the error for a cursor that [Client.ListPage] did not return, or that a restart or a failover has outdated.
var ErrBadCursor = errors.New("not a cursor")

// A page ends once it has fullPage entries, or has taken mostPageCalls calls to look for them.
const fullPage, mostPageCalls = 100, 32

// failedCursor starts a cursor into the failed fields. The last one follows, in base64.
const failedCursor = "f"

// ListPage is [Client.List] a page at a time. Start with an empty cursor, and go on from next until that is
// empty. A cursor holds nothing open, and works with any client.
//
// A page has about 100 entries, but may have none before the end: it ends after a bounded search. An entry
// that is there throughout is on some page, and may be on two if the hash shrinks meanwhile.
func (c *Client) ListPage(ctx context.Context, hash, cursor string, options ListOptions) (entries []Info, next string, err error) {
	encoded, isFailed := strings.CutPrefix(cursor, failedCursor)
	last, err := base64.RawURLEncoding.DecodeString(encoded)
	if cursor != "" && !store.IsCursor(cursor) && (!isFailed || err != nil) {
		return nil, "", fmt.Errorf("%w: %.40q; give the one that came with the last page, or none to start again", ErrBadCursor, cursor)
	}
	switch l, err := c.newListing(ctx, hash, options); {
	case err != nil:
		return nil, "", err
	case isFailed:
		return l.failedPage(ctx, []string{string(last)})
	case cursor == "" && l.needsNoScan():
		return l.failedPage(ctx, nil)
	default:
		return l.scannedPage(ctx, cmp.Or(cursor, store.FirstCursor))
	}
}

func (l *listing) failedPage(ctx context.Context, after []string) (entries []Info, next string, _ error) {
	calls := 0
	for page, err := range l.readFailed(ctx, after) {
		if err != nil {
			return nil, "", err
		}
		if calls++; len(entries) >= fullPage || calls > mostPageCalls {
			return entries, next, nil
		}
		next = failedCursor + base64.RawURLEncoding.EncodeToString([]byte(page[len(page)-1].Entry.Field))
		for entry, err := range l.picked(ctx, page) {
			if err != nil {
				return nil, "", err
			}
			entries = append(entries, newInfo(entry))
		}
	}
	return entries, "", nil
}

func (l *listing) scannedPage(ctx context.Context, cursor string) (entries []Info, next string, _ error) {
	for calls, size, bytes := 0, fullPage, 0; cursor != "" && len(entries) < fullPage && bytes < call.MostBytes && calls < mostPageCalls; calls++ {
		page, err := l.ScanPage(ctx, store.ScanRequest{Cursor: cursor, Size: size})
		if errors.Is(err, store.ErrCursorLost) {
			err = fmt.Errorf("%w any more: %w", ErrBadCursor, err)
		}
		if err != nil {
			return nil, "", err
		}
		for entry, err := range l.picked(ctx, l.judge(&page)) {
			if err != nil {
				return nil, "", err
			}
			entries, bytes = append(entries, newInfo(entry)), bytes+len(entry.Entry.Value.Text)+len(entry.Result)
		}
		cursor, size = page.Next, store.PageSize
	}
	return entries, cursor, nil
}

// listed is an entry's status, with what may stand beside its record. Result is JSON text, or "".
type listed struct {
	*state.Status
	Result string
	Report state.Report
}

func newListed(s *state.Status) listed {
	return listed{Status: s, Result: cmp.Or(s.Doc.Result(), s.History.Result)}
}

// withResults fetches long sidecar results and reports as it goes.
func (h *openHash) withResults(ctx context.Context, page []state.Status) iter.Seq2[listed, error] {
	return func(yield func(listed, error) bool) {
		var withResult, withReport []string
		for i := range page {
			if page[i].History.HasLongResult() {
				withResult = append(withResult, page[i].Entry.Field)
			}
			if page[i].History.HasReport {
				withReport = append(withReport, page[i].Entry.Field)
			}
		}
		results, reports := h.Beside(store.LongResult, withResult), h.Beside(store.Report, withReport)
		for i := range page {
			entry, err := newListed(&page[i]), error(nil)
			if entry.History.HasLongResult() {
				entry.Result, err = results.Next(ctx)
			}
			if err == nil && entry.History.HasReport {
				var text string
				text, err = reports.Next(ctx)
				entry.Report = state.DecodeReport(text)
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}
