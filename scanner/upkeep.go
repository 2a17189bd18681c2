package scanner

import (
	"context"

	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// chores are the changes that entries which are not pending need, such as dropping an old record.
type chores struct {
	changes  []store.Change
	verdicts []rules.Verdict
}

func (f *feed) addChore(c *chores, v rules.Verdict, now int64, due bool) {
	if v.State == model.Invalid {
		f.Observer.SawInvalid(f.hash.Name, v)
	}
	if change, needed := v.Upkeep(now, due); needed {
		c.changes, c.verdicts = append(c.changes, change), append(c.verdicts, v)
	}
}

func (f *feed) doChores(ctx context.Context, c chores) error {
	codes, err := f.hash.Amend(ctx, c.changes)
	for i, code := range codes {
		if code == store.OK && c.verdicts[i].Fails {
			f.Observer.FailedEntry(f.hash.Name, c.verdicts[i])
		}
		if code == store.OK && c.changes[i].Due {
			f.Expect(f.hash.Name, c.changes[i].Delay)
		}
	}
	return err
}

// startTidying removes records of deleted fields from a hash that is too small to be swept: a page
// each poll, or for as long as it finds some. The caller holds the lock.
func (f *feed) startTidying() {
	if f.tidying || f.ctx.Err() != nil {
		return
	}
	f.tidying = true
	cursor := f.tidyCursor
	f.background.Go(func() {
		for {
			// An error here is one that the claim calls meet and report too.
			next, removed, err := f.hash.Tidy(f.ctx, cursor)
			if err == nil {
				cursor = next
			}
			if removed == 0 || cursor == "0" {
				break
			}
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.tidying, f.tidyCursor = false, cursor
	})
}
