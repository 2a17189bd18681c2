package claim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/hashclaim/hashclaim/internal/causes"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// Info is where one entry stands.
type Info struct {
	Field string
	State model.State
	// Value is the entry as it is stored, marks and all. Show leaves out one that is far past the size limit.
	Value []byte
	// Attempts counts the runs on these bytes. With inline marks it is forgotten once the entry is done.
	Attempts int
	// Error is the last error, or why the entry is invalid.
	Error string
	// Result is the result's JSON text, or nil. In rounds it is the last one.
	Result json.RawMessage
	// Holder names the replica that has claimed the entry. It is empty for another program's mark.
	Holder string
	// Since is when the state began. NextAt is when the entry runs again, or when a claimed
	// one's lease ends unless it is renewed. Each is zero if it is not known.
	Since, NextAt time.Time
}

func newInfo(v *rules.Verdict) Info {
	info := Info{
		Field: v.Entry.Field, State: v.State, Attempts: v.History.Attempts, Error: v.History.Error,
		Since: timeOf(v.Since), NextAt: timeOf(v.Until),
	}
	if !v.Entry.Value.Withheld() {
		info.Value = []byte(v.Entry.Value.Text)
	}
	if result := cmp.Or(v.Doc.Result(), v.History.Result); result != "" {
		info.Result = []byte(result)
	}
	if v.State == model.Claimed && !v.Takeover {
		info.Holder = v.Entry.Record.Holder()
	}
	return info
}

func timeOf(milliseconds int64) time.Time {
	if milliseconds == 0 {
		return time.Time{}
	}
	return time.UnixMilli(milliseconds).UTC()
}

// ListOptions picks entries for [Client.List].
type ListOptions struct {
	// States are the states to list. Default all.
	States []model.State
	// Error lists only the entries whose error has this text, as in [RetryOptions.Error].
	Error string
}

// List streams a hash's entries in no order, in bounded memory. The sequence ends after an error.
func (c *Client) List(ctx context.Context, hash string, options ListOptions) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		h, err := c.open(ctx, hash)
		if err != nil {
			yield(Info{}, err)
			return
		}
		hasError := causes.Matcher(options.Error)
		for page, err := range h.rules.Survey(ctx, h.Hash) {
			if err != nil {
				yield(Info{}, err)
				return
			}
			picked := slices.DeleteFunc(page.Verdicts, func(v rules.Verdict) bool {
				return len(options.States) > 0 && !slices.Contains(options.States, v.State) || !hasError(v.History.Error)
			})
			if !h.yieldInfos(ctx, picked, yield) {
				return
			}
		}
	}
}

// yieldInfos fetches long sidecar results as it goes, a call's worth at a time.
func (h *opened) yieldInfos(ctx context.Context, verdicts []rules.Verdict, yield func(Info, error) bool) bool {
	var unread []string
	for i := range verdicts {
		if verdicts[i].History.HasLongResult() {
			unread = append(unread, verdicts[i].Entry.Field)
		}
	}
	var results []store.Value
	for i := range verdicts {
		info := newInfo(&verdicts[i])
		if verdicts[i].History.HasLongResult() {
			if len(results) == 0 {
				var err error
				if results, err = h.Results(ctx, unread); err != nil {
					yield(Info{}, err)
					return false
				}
				unread = unread[len(results):]
			}
			if !results[0].Missing {
				info.Result = []byte(results[0].Text)
			}
			results = results[1:]
		}
		if !yield(info, nil) {
			return false
		}
	}
	return true
}

// ErrNotFound is in the error for a field that does not exist.
var ErrNotFound = errors.New("no such field")

// Show reads one entry.
func (c *Client) Show(ctx context.Context, hash, field string) (Info, error) {
	h, err := c.open(ctx, hash)
	if err != nil {
		return Info{}, err
	}
	view, err := h.Look(ctx, []string{field})
	if err != nil {
		return Info{}, err
	}
	if len(view.Entries) == 0 || view.Entries[0].Value.Missing {
		return Info{}, fmt.Errorf("hash %q: %w: %q", hash, ErrNotFound, field)
	}
	var info Info
	h.yieldInfos(ctx, []rules.Verdict{h.rules.Judge(hash, &view.Entries[0], view.Now)}, func(i Info, e error) bool {
		info, err = i, e
		return false
	})
	return info, err
}
