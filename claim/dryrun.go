package claim

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"slices"

	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/model"
)

// Preview is what a run would have made of one entry.
type Preview struct {
	Hash, Field string
	// State is the one that the entry would be left in: done, waiting or failed.
	State model.State
	// Result is what would be stored. It is nil unless the entry would be done and kept.
	Result json.RawMessage
	// Replacement is the entry that would take its place, if any, less its marks.
	Replacement []byte
	Err         error
}

const dryRunLimit = 10

// DryRun runs the handler on pending entries, one at a time, and writes nothing to Redis. It takes
// [Config.Limit] entries, or 10. Nothing is claimed, so the fence is 0, and what the handler does
// elsewhere is real. The sequence ends after an error.
func (p *Processor) DryRun(ctx context.Context) iter.Seq2[Preview, error] {
	return func(yield func(Preview, error) bool) {
		search, err := p.open(ctx, false)
		if err != nil {
			yield(Preview{}, err)
			return
		}
		left := cmp.Or(p.config.Limit, dryRunLimit)
		for _, hash := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(search.Hashes, search.Matched)))) {
			for v, err := range p.rules.Each(ctx, search.Open(hash)) {
				if err = cmp.Or(err, ctx.Err()); err != nil {
					yield(Preview{}, err)
					return
				}
				if v.State != model.Pending {
					continue
				}
				if left--; !yield(p.preview(ctx, hash, v), nil) || left == 0 {
					return
				}
			}
		}
	}
}

func (p *Processor) preview(ctx context.Context, hash string, v *rules.Verdict) Preview {
	t := task{history: v.History, digest: rules.Digest(hash, v.Entry.Field, v.Doc.Bare())}
	ctx, cancel := p.withTimeout(ctx)
	defer cancel()
	p.invoke(ctx, &v.Doc, model.Entry{
		Hash: hash, Field: v.Entry.Field, Value: []byte(v.Doc.Text()), Attempt: v.History.Attempts + 1, IdempotencyKey: t.digest,
	}, func(o outcome) { t.outcome = o })

	preview := Preview{Hash: hash, Field: v.Entry.Field, State: model.Done, Err: t.outcome.err}
	if t.outcome.kind != succeeded {
		preview.State = model.Waiting
		if _, kind := p.recordAfter(&t); kind == EventFailed {
			preview.State = model.Failed
		}
	}
	if t.outcome.result != "" {
		preview.Result = json.RawMessage(t.outcome.result)
	}
	if t.outcome.replacement != nil {
		preview.Replacement = []byte(t.outcome.replacement.Bare())
	}
	return preview
}
