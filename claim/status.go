package claim

import (
	"context"

	"github.com/hashclaim/hashclaim/internal/causes"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/work"
	"github.com/hashclaim/hashclaim/model"
)

// Status counts a hash's entries by state. A hash that does not exist has a Total of 0.
type Status struct {
	Hash    string `json:"hash"`
	Total   int    `json:"total"`
	Pending int    `json:"pending"`
	Claimed int    `json:"claimed"`
	Waiting int    `json:"waiting"`
	Done    int    `json:"done"`
	Failed  int    `json:"failed"`
	Invalid int    `json:"invalid"`
	Paused  bool   `json:"paused"`
}

func newStatus(hash string, t work.Tally) Status {
	s := Status{
		Hash: hash, Pending: t[model.Pending], Claimed: t[model.Claimed], Waiting: t[model.Waiting],
		Done: t[model.Done], Failed: t[model.Failed], Invalid: t[model.Invalid],
	}
	for _, count := range t {
		s.Total += count
	}
	return s
}

// Status reads the whole hash, a page at a time, so on a busy hash it is not one moment's picture.
func (c *Client) Status(ctx context.Context, hash string) (Status, error) {
	return c.count(ctx, hash, nil, func(*rules.Verdict) {})
}

// progressStep is how many entries are counted between two calls of a Progress function.
const progressStep = 10_000

func (c *Client) count(ctx context.Context, hash string, progress func(read, total int), visit func(*rules.Verdict)) (Status, error) {
	h, err := c.open(ctx, hash)
	if err != nil {
		return Status{}, err
	}
	tally, read := work.Tally{}, 0
	for v, err := range h.rules.Each(ctx, h.Hash) {
		if err != nil {
			return Status{}, err
		}
		tally[v.State]++
		visit(v)
		if read++; read%progressStep == 0 && progress != nil {
			progress(read, max(read, int(h.stored.Length)))
		}
	}
	status := newStatus(hash, tally)
	status.Paused = h.stored.Paused
	return status, nil
}

// Overview is a [Status], and why its failed entries failed.
type Overview struct {
	Status
	// Errors are the ten commonest errors, the commonest first. With over a thousand kinds of
	// error, a count can be too low.
	Errors []ErrorGroup `json:"errors"`
	// OtherErrors counts the failed entries that are in none of those groups.
	OtherErrors int `json:"other_errors"`
}

// ErrorGroup is failed entries whose errors are the same, or differ only in ids.
type ErrorGroup struct {
	// Error has * for an id, and ** for the middle of a long text. It suits [RetryOptions.Error].
	Error string `json:"error"`
	Count int    `json:"count"`
	// Field is one of the entries.
	Field string `json:"field"`
}

// OverviewOptions are the choices for [Client.Overview].
type OverviewOptions struct {
	// Progress is told now and then how much of a large hash has been read.
	Progress func(read, total int)
}

const mostErrorGroups = 10

// Overview is [Client.Status], and groups the failures by error as it reads, in bounded memory.
func (c *Client) Overview(ctx context.Context, hash string, options OverviewOptions) (Overview, error) {
	var tally causes.Tally
	status, err := c.count(ctx, hash, options.Progress, func(v *rules.Verdict) {
		if v.State == model.Failed {
			tally.Add(v.Entry.Field, v.History.Error)
		}
	})
	if err != nil {
		return Overview{}, err
	}
	overview := Overview{Status: status, Errors: []ErrorGroup{}, OtherErrors: status.Failed}
	for _, group := range tally.Commonest(mostErrorGroups) {
		overview.Errors = append(overview.Errors, ErrorGroup(group))
		overview.OtherErrors -= group.Count
	}
	return overview, nil
}
