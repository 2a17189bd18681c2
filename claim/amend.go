package claim

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// Report says what [Client.Retry], [Client.Skip] or [Client.Strip] did. After an error it covers
// what was done until then.
type Report struct {
	// Changed counts the entries that were retried, skipped or stripped.
	Changed int
	// Left are the entries that were asked for but left as they were, by reason.
	Left []Left
}

// Left is the entries that were left alone for one reason.
type Left struct {
	Reason Reason
	Count  int
	// Fields names the first ten.
	Fields []string
}

// Reason is why an entry was left alone. Later releases may add reasons.
type Reason string

// The reasons.
const (
	LeftClaimed    Reason = "claimed"     // it has a live lease, or another program's fresh mark
	LeftChanged    Reason = "changed"     // a producer or a replica wrote to it meanwhile
	LeftMissing    Reason = "missing"     // the field does not exist
	LeftInvalid    Reason = "invalid"     // it is never written to
	LeftPending    Reason = "pending"     // it needs no retry
	LeftDone       Reason = "done"        // it keeps its result
	LeftUnsure     Reason = "unsure"      // what look like its marks may be its own members; see [Client.Strip]
	LeftOtherError Reason = "other_error" // its error lacks [RetryOptions.Error]
)

const mostFieldsNamed = 10

func (r *Report) leave(field string, reason Reason) {
	at := slices.IndexFunc(r.Left, func(l Left) bool { return l.Reason == reason })
	if at < 0 {
		at, r.Left = len(r.Left), append(r.Left, Left{Reason: reason})
	}
	left := &r.Left[at]
	if left.Count++; left.Count <= mostFieldsNamed {
		left.Fields = append(left.Fields, strings.Clone(field))
	}
}

// amender makes an operator's change to entries that nobody holds, a batch at a time. Each change
// holds only if the entry is still as it was judged, and is not tried again on what is there instead.
type amender struct {
	opened
	Report

	// guessed says that nothing told which marks are in use, so the default ones are taken.
	guessed bool

	// plan is the change for a valid entry that nobody holds, or else the reason to leave it.
	plan func(v *rules.Verdict, now int64) (store.Change, Reason)
	// achieved recognises the outcome. A call whose reply was lost is sent again, and then refused.
	achieved func(*rules.Verdict) bool
	// adopts has the marks stored before the first write, which replicas with other marks would not see.
	adopts bool
}

// newAmender goes by the live replicas' marks if none are stored or configured. They may have
// been paused before their first claim, and values meant for sidecar marks must not be written to.
func (c *Client) newAmender(ctx context.Context, hash string) (*amender, error) {
	stored, err := c.bare(hash).Describe(ctx, false)
	if err != nil {
		return nil, err
	}
	where, members := c.config.Marks, c.config.Members
	if stored.Marks == "" && where == "" && len(members) == 0 {
		replicas, _ := c.Replicas(ctx) // Heartbeats may be denied.
		if at := slices.IndexFunc(replicas, func(r Replica) bool { return r.Serves(hash) }); at >= 0 {
			where, members = replicas[at].Marks, replicas[at].Members
		}
	}
	h, err := c.openAs(hash, stored, where, members)
	return &amender{opened: h, guessed: stored.Marks == "" && where == "" && len(members) == 0}, err
}

// amendNamed takes each field once.
func (a *amender) amendNamed(ctx context.Context, fields []string) error {
	return a.judge(ctx, slices.Compact(slices.Sorted(slices.Values(fields))), a.amend)
}

// amendPicked reads the whole hash. After each page it says how many entries that had.
func (a *amender) amendPicked(ctx context.Context, pick func(*rules.Verdict) bool, afterPage func(read int)) error {
	for page, err := range a.rules.Survey(ctx, a.Hash) {
		if err != nil {
			return err
		}
		var fields []string
		for i := range page.Verdicts {
			if v := &page.Verdicts[i]; pick(v) {
				fields = append(fields, v.Entry.Field)
			}
		}
		// A page's values and records are from two moments, so the picked ones are read again, as one.
		err = a.judge(ctx, fields, func(ctx context.Context, verdicts []rules.Verdict, now int64) error {
			return a.amend(ctx, slices.DeleteFunc(verdicts, func(v rules.Verdict) bool {
				return !pick(&v) && !a.rules.Held(&v, now)
			}), now)
		})
		if err != nil {
			return err
		}
		afterPage(len(page.Verdicts))
	}
	return nil
}

// judge reads fields and hands their verdicts to use, a call's worth at a time.
func (a *amender) judge(ctx context.Context, fields []string, use func(ctx context.Context, verdicts []rules.Verdict, now int64) error) error {
	for len(fields) > 0 {
		view, err := a.Look(ctx, fields[:min(len(fields), store.BatchSize)])
		if err != nil {
			return err
		}
		verdicts := make([]rules.Verdict, len(view.Entries))
		for i := range verdicts {
			verdicts[i] = a.rules.Judge(a.Name, &view.Entries[i], view.Now)
		}
		if err := use(ctx, verdicts, view.Now); err != nil {
			return err
		}
		fields = fields[len(view.Entries):]
	}
	return nil
}

// obstacle is the reason, if there is one, why no operator may change the entry.
func (a *amender) obstacle(v *rules.Verdict, now int64) Reason {
	switch {
	case v.Entry.Value.Missing:
		return LeftMissing
	case v.State == model.Invalid:
		return LeftInvalid
	case a.rules.Held(v, now):
		return LeftClaimed
	}
	return ""
}

func (a *amender) amend(ctx context.Context, verdicts []rules.Verdict, now int64) error {
	byEvery := map[time.Duration][]store.Change{}
	for i := range verdicts {
		v := &verdicts[i]
		var change store.Change
		reason := a.obstacle(v, now)
		if reason == "" {
			change, reason = a.plan(v, now)
		}
		if reason != "" {
			a.leave(v.Entry.Field, reason)
		} else {
			byEvery[v.Every()] = append(byEvery[v.Every()], change)
		}
	}
	for every, changes := range byEvery {
		if err := a.write(ctx, a.AsWriter(string(a.marks), a.rules.Names.String(), every), changes); err != nil {
			return err
		}
	}
	return nil
}

func (a *amender) write(ctx context.Context, writer *store.Hash, changes []store.Change) error {
	if a.adopts {
		if err := writer.Adopt(ctx); err != nil {
			return err
		}
		a.adopts = false
	}
	codes, err := writer.Amend(ctx, changes)
	var refused []string
	for i, code := range codes {
		if code == store.OK {
			a.Changed++
		} else {
			refused = append(refused, changes[i].Field)
		}
	}
	if err != nil {
		return err
	}
	return a.judge(ctx, refused, func(_ context.Context, verdicts []rules.Verdict, now int64) error {
		for i := range verdicts {
			if reason := a.obstacle(&verdicts[i], now); reason == "" && a.achieved(&verdicts[i]) {
				a.Changed++
			} else {
				a.leave(verdicts[i].Entry.Field, cmp.Or(reason, LeftChanged))
			}
		}
		return nil
	})
}

// progress is an afterPage that keeps a caller's Progress function informed.
func (a *amender) progress(tell func(read, total int)) func(int) {
	sum := 0
	return func(read int) {
		if sum += read; tell != nil {
			tell(sum, max(sum, int(a.stored.Length)))
		}
	}
}
