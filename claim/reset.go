package claim

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// ResetOptions are the choices for [Client.Reset].
type ResetOptions struct {
	// Force drops sidecar results too.
	Force bool
}

// Reset drops our keys for a hash: attempts, errors, back-offs, and the marks and members in use.
// The entries and a pause stay. It fails while any lease on the hash is live and, without Force,
// if there are sidecar results.
func (c *Client) Reset(ctx context.Context, hash string, options ResetOptions) error {
	return c.bare(hash).Reset(ctx, options.Force)
}

// StripOptions are the choices for [Client.Strip].
type StripOptions struct {
	// Force drops results too, inline or sidecar.
	Force bool
	// Progress is told now and then how much of the hash has been read.
	Progress func(read, total int)
}

// Strip takes the inline marks out of every valid entry, and then does what [Client.Reset] does.
// While a lease of ours is live, or without Force if any entry has a result, it fails before it
// has changed anything.
//
// Our keys, which say what the marks are called, go only once no marks are left. So after an
// error it can be called again. Once they are gone, and unless the client's marks or members are
// set, it strips only entries with both a time and a result: anything less may be their own.
func (c *Client) Strip(ctx context.Context, hash string, options StripOptions) (Report, error) {
	a, err := c.newAmender(ctx, hash)
	if err != nil {
		return Report{}, err
	}
	if err := a.CheckReset(ctx, options.Force); err != nil {
		return Report{}, err
	}
	if !a.rules.Sidecar {
		if err := a.strip(ctx, options); err != nil {
			return a.Report, err
		}
	}
	return a.Report, a.Reset(ctx, options.Force)
}

func (a *amender) strip(ctx context.Context, options StripOptions) error {
	if !options.Force {
		if err := a.checkNoResults(ctx); err != nil {
			return err
		}
	}
	a.achieved = func(v *rules.Verdict) bool { return !v.Marked() }
	a.plan = func(v *rules.Verdict, _ int64) (store.Change, Reason) {
		switch {
		case a.guessed && (v.Doc.Result() == "" || v.Doc.Time() == 0):
			return store.Change{}, LeftUnsure
		case v.Doc.Result() != "" && !options.Force:
			return store.Change{}, LeftDone
		}
		return v.Strip(), ""
	}
	err := a.amendPicked(ctx, func(v *rules.Verdict) bool { return v.Marked() || v.State == model.Invalid }, a.progress(options.Progress))
	inUse := []Reason{LeftClaimed, LeftChanged, LeftDone}
	if err == nil && slices.ContainsFunc(a.Left, func(l Left) bool { return slices.Contains(inUse, l.Reason) }) {
		return fmt.Errorf("hash %q: some entries are in use and still have marks, so our keys stay; stop what works on them, and try again", a.Name)
	}
	return err
}

func (h *opened) checkNoResults(ctx context.Context) error {
	for v, err := range h.rules.Each(ctx, h.Hash) {
		if err != nil {
			return err
		}
		if v.Doc.Result() != "" {
			return fmt.Errorf("hash %q: its results, such as that of %q, are among the marks and would be lost; save them with `hashclaim ls --json`, then use --force",
				h.Name, v.Entry.Field)
		}
	}
	return nil
}
