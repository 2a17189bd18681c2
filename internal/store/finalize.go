package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/state"
)

// FinalizeRequest is a batch of a holder's changes.
type FinalizeRequest struct {
	Changes []state.Change
	// Close are the leases that end once these changes are settled.
	Close []string
	// Target is nil unless some change's output was checked against it.
	Target *Target

	// InDoubt says that an earlier try may have made these changes, though no receipt shows it. Finalize sets it, and
	// a request with changes that got no answer takes it over.
	InDoubt   bool
	receipt   receipt
	firstSent time.Time
}

// finalizeOptions are those of lua/finalize.lua.
type finalizeOptions struct {
	changeOptions
	Sequence  int64      `json:"sequence"`
	Withdrawn bool       `json:"withdrawn,omitempty"`
	Close     []string   `json:"close,omitempty"`
	Target    *Stored    `json:"target,omitempty"`
	Parent    string     `json:"parent,omitempty"`
	Marks     *[3]string `json:"target_marks,omitempty"`
}

var finalizeScript = call.Load("finalize")

// Finalize makes a holder's changes. After an error, send the same request again.
func (h *Hash) Finalize(ctx context.Context, q *FinalizeRequest) (answers Answers, err error) {
	isResent := !q.firstSent.IsZero()
	if !isResent {
		q.receipt, q.firstSent = h.receipts.take(), time.Now()
	}
	if isResent && h.fitting(len(q.Changes), BatchSize, func(i int) int { return q.Changes[i].Size() }) < len(q.Changes) {
		answers, err = h.withdraw(ctx, q) // The link may no longer carry it.
	} else {
		answers, err = h.finalize(ctx, q)
	}
	q.InDoubt = q.InDoubt || isResent && time.Since(q.firstSent) >= receiptLife(h.View().Rules)
	q.recognise(answers.Each)
	if !errors.Is(err, ErrGone) {
		return answers, err
	}

	// An earlier try may have ended the last entries of a matched hash.
	if keeps := func(c state.Change) bool { return c.Action != state.Delete }; q.InDoubt && !slices.ContainsFunc(q.Changes, keeps) {
		return Answers{Each: make([]Answer, len(q.Changes))}, nil
	}
	if answers, err = h.withdraw(ctx, q); err == nil && answers.Answered == 0 {
		err = ErrGone
	}
	return answers, err
}

func (h *Hash) finalize(ctx context.Context, q *FinalizeRequest) (answers Answers, err error) {
	list, changes := listOf(q.Changes)
	options, keys := finalizeOptions{changeOptions: changes, Sequence: q.receipt.sequence, Close: q.Close}, h.keys(q.receipt.kind, "awaited")
	if t := q.Target; t != nil {
		options.Target, options.Parent, keys = &t.Stored, h.AsParent().ID(), slices.Concat(keys, keysFor(h.store.Prefix, t.Hash.Name, t.Stored.Tasks()))
		if !t.Rules.Sidecar {
			options.Marks = new(t.Rules.Names.Usual())
		}
	}
	err = h.work(ctx, func(v *View) error {
		return h.send(ctx, v, request{finalizeScript, keys, encode(options), list, true}, func(r *call.Reply) {
			answers = h.readAnswers(v, r)
			h.receipts.giveBack(q.receipt)
		})
	})
	return answers, err
}

// withdraw gets the answers of an earlier try. If none has run, there are no answers, and none will run.
func (h *Hash) withdraw(ctx context.Context, q *FinalizeRequest) (answers Answers, err error) {
	v, fields := h.View(), make([]state.Change, len(q.Changes))
	for i := range fields {
		fields[i] = state.Change{Field: q.Changes[i].Field, Action: state.Ignore}
	}
	list, changes := listOf(fields)
	options := encode(finalizeOptions{changeOptions: changes, Sequence: q.receipt.sequence, Withdrawn: true})
	err = h.send(ctx, v, request{script: finalizeScript, keys: h.keys(q.receipt.kind), options: options, list: list}, func(r *call.Reply) {
		answers = h.readAnswers(v, r)
		h.receipts.giveBack(q.receipt)
	})
	return answers, err
}

// recognise finds the outcomes that an earlier try has stored, though its receipt is gone. A missing
// field does not show who deleted it, so that counts only if the receipt must have expired.
func (q *FinalizeRequest) recognise(answers []Answer) {
	for i, answer := range answers {
		if c := &q.Changes[i]; answer.Obstacle == Refused && (q.InDoubt || c.Record != nil) && c.IsMade(answer.Entry) {
			answers[i] = Answer{}
		}
	}
}
