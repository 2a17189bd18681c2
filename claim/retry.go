package claim

import (
	"context"

	"github.com/hashclaim/hashclaim/internal/causes"
	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/model"
)

// RetryOptions picks entries for [Client.Retry]. Its zero value picks all failed ones but the
// cancelled, which only Fields or the Error "cancelled" pick.
type RetryOptions struct {
	// Fields are retried whether they are failed, waiting or done, and no others are.
	Fields []string
	// Error narrows what the other options pick to the entries whose last error has this
	// text. In it, * stands for a word and ** for any text.
	Error string
	// Done adds the done entries, and those that wait for their next round.
	Done bool
	// Waiting adds the entries that wait after an error, but not those that wait for their next round.
	Waiting bool
	// Progress is told now and then how much of the hash has been read, unless Fields are given.
	Progress func(read, total int)
	// FromStart drops the entries' checkpoints.
	FromStart bool
	// SpareDone leaves alone those of Fields that are done, for a choice that was made a while ago.
	SpareDone bool
	// KeepStartTime holds Fields to their start times, as entries are that nobody has named. See [Config.NotBefore].
	KeepStartTime bool
}

// Retry makes entries pending, with fresh attempts, and wakes the replicas. A done entry loses its
// result, except in rounds. It works in small steps, and leaves alone an entry that has a live lease.
func (c *Client) Retry(ctx context.Context, hash string, options RetryOptions) (Report, error) {
	h, err := c.open(ctx, hash, openOptions{askReplicas: true})
	if err != nil {
		return Report{}, err
	}
	return h.retry(ctx, options)
}

// retry also closes open breakers.
func (h *openHash) retry(ctx context.Context, options RetryOptions) (Report, error) {
	hasError, isNamed := causes.Matcher(options.Error), len(options.Fields) > 0
	planned, parents := 0, []string(nil)
	e := edit{hash: h, achieved: func(s *state.Status) bool {
		return s.Open() && !s.WaitsAfterError() || s.HasChildren() && !s.IsCancelled() && !s.History.Incomplete // Such a parent goes on by itself.
	}}
	e.plan = func(s *state.Status) (state.Change, Reason) {
		switch {
		case s.State == model.Pending && (!options.FromStart || !s.History.HasReport):
			return state.Change{}, LeftPending
		case s.State == model.Done && options.SpareDone && isNamed:
			return state.Change{}, LeftDone
		case s.FailsWithOtherTask() || len(s.WaitsFor) > 0:
			return state.Change{}, LeftOtherTask
		case !hasError(s.History.Error):
			return state.Change{}, LeftOtherError
		case s.IsCancelled() && !isNamed && options.Error != state.ErrCancelled.Error():
			return state.Change{}, LeftCancelled
		}
		s.History.HasReport = s.History.HasReport && !options.FromStart
		if planned++; s.HasChildren() {
			parents = append(parents, s.Entry.Field)
		}
		return s.Retry(s.Now, isNamed && !options.KeepStartTime), ""
	}
	defer func() {
		if planned > 0 && (h.stored.Breaker != nil || h.rules.GroupBy != "") {
			h.CloseBreakers(ctx)
		}
	}()

	e.before = func() error {
		defer func() { parents = nil }()
		return h.onChildren(ctx, parents, func(children *openHash, fields []string) (Report, error) {
			return children.retry(ctx, RetryOptions{Fields: fields, SpareDone: true, KeepStartTime: true, FromStart: options.FromStart})
		})
	}
	if isNamed {
		return e.run(ctx, h.readNamed(ctx, options.Fields))
	}
	e.pick = func(s *state.Status) bool {
		return (s.State == model.Failed || options.Waiting && s.WaitsAfterError() || options.Done && s.Finished()) && hasError(s.History.Error)
	}
	return e.run(ctx, h.readAll(ctx, options.Progress))
}

// SkipOptions picks entries for [Client.Skip].
type SkipOptions struct {
	Fields []string
}

// Skip finishes pending, waiting and failed entries with the result "skipped", and runs no
// handler. It leaves alone an entry that is done or has a live lease.
//
// On a hash from which nothing has been claimed, it stores the marks as a first claim would: the
// client's if any are set, or else those of a live replica, or else the default ones.
func (c *Client) Skip(ctx context.Context, hash string, options SkipOptions) (Report, error) {
	h, err := c.open(ctx, hash, openOptions{askReplicas: true})
	if err != nil {
		return Report{}, err
	}
	e := edit{hash: h, adopts: true, achieved: func(s *state.Status) bool { return s.Finished() && s.History.Skipped }}
	e.plan = func(s *state.Status) (state.Change, Reason) {
		if s.Finished() {
			return state.Change{}, LeftDone
		}
		return s.Skip(s.Now), ""
	}
	return e.run(ctx, h.readNamed(ctx, options.Fields))
}

// CancelOptions picks entries for [Client.Cancel].
type CancelOptions struct {
	Fields []string
}

// Cancel fails pending and waiting entries with the error "cancelled". For a running one it stores a
// request, and does not wait: the handler's context ends with [ErrCancelled] within a second, or without
// pub/sub at the next renewal, and the entry fails likewise unless the handler succeeds all the same.
//
// The request outlives the holder and rounds, but not a change of the entry's bytes.
func (c *Client) Cancel(ctx context.Context, hash string, options CancelOptions) (Report, error) {
	h, err := c.open(ctx, hash, openOptions{askReplicas: true})
	if err != nil {
		return Report{}, err
	}
	return h.cancel(ctx, options.Fields)
}

// cancel follows an entry that moves on meanwhile, as from pending to claimed.
func (h *openHash) cancel(ctx context.Context, fields []string) (Report, error) {
	var parents []string
	e := edit{hash: h, takesHeld: true, replans: 4, achieved: (*state.Status).IsCancelled}
	e.plan = func(s *state.Status) (state.Change, Reason) {
		switch {
		case s.State == model.Done:
			return state.Change{}, LeftDone
		case s.State == model.Failed && s.Until == 0 && !s.Entry.IsLeased(s.Now) && (!s.HasChildren() || s.IsCancelled()): // It has no next round.
			return state.Change{}, LeftFailed
		}
		if h.rules.Split != "" { // One that is to run again still has those of its last run.
			parents = append(parents, s.Entry.Field)
		}
		return s.Cancel(s.Now), ""
	}
	report, err := e.run(ctx, h.readNamed(ctx, fields))
	if err != nil {
		return report, err
	}
	return report, h.onChildren(ctx, parents, func(children *openHash, fields []string) (Report, error) { return children.cancel(ctx, fields) })
}

// onChildren acts on the children of each of these parents.
func (h *openHash) onChildren(ctx context.Context, parents []string, act func(children *openHash, fields []string) (Report, error)) error {
	if len(parents) == 0 {
		return nil
	}
	children, err := newClient(h.client.store, ClientConfig{}).open(ctx, string(h.rules.Split), openOptions{})
	for _, parent := range parents {
		var fields []string
		if err == nil {
			fields, err = h.childrenOf(ctx, parent)
		}
		if err == nil && len(fields) > 0 {
			_, err = act(children, fields)
		}
	}
	return err
}
