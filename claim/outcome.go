package claim

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/marks"
	"github.com/hashclaim/hashclaim/internal/store"
)

type outcomeKind int

const (
	succeeded   outcomeKind = iota
	erred                   // spends an attempt
	hopeless                // fails the entry at once
	postponed               // the handler asked for a later run
	released                // not started, or cancelled by a shutdown
	interrupted             // cancelled because the lease was in doubt
)

// outcome is how a handler's run ended.
type outcome struct {
	kind outcomeKind
	product
	err   error
	after time.Duration // if postponed
	took  time.Duration
}

// classify reads what a handler returned. cause is why its context ended, if it did. A success
// counts even then: the work is done.
func (p *Processor) classify(doc *marks.Doc, result Result, err, cause error) outcome {
	if err == nil {
		if p.config.OnDone == OnDoneDelete {
			return outcome{kind: succeeded}
		}
		product, err := result.check(p.rules, doc)
		if err != nil {
			return outcome{kind: hopeless, err: err}
		}
		return outcome{kind: succeeded, product: product}
	}

	retry, isRetry := errors.AsType[retryError](err)
	switch {
	case errors.Is(cause, ErrShutdown):
		return outcome{kind: released, err: err}
	case errors.Is(cause, ErrLeaseLost):
		return outcome{kind: interrupted, err: err}
	case errors.As(err, new(permanentError)):
		return outcome{kind: hopeless, err: err}
	case isRetry:
		return outcome{kind: postponed, err: err, after: retry.after}
	case errors.Is(cause, ErrTimeout) && !errors.Is(err, ErrTimeout):
		err = fmt.Errorf("%w after %v: %w", ErrTimeout, p.config.Timeout, err)
	}
	return outcome{kind: erred, err: err}
}

// recordAfter is the record that a run without a result leaves, nil if it leaves nothing to
// remember, and the event that says so.
func (p *Processor) recordAfter(t *task) (*store.Record, EventKind) {
	o, h := &t.outcome, t.history
	h.Digest = t.digest
	if o.kind == released && t.history == (store.History{Digest: t.history.Digest}) {
		return nil, EventReleased
	}
	if o.kind == interrupted {
		h.Attempts++
	}
	if o.kind == released || o.kind == interrupted {
		return &store.Record{State: store.RecordPending, History: h}, EventReleased
	}

	// The handler returned, so the entry does not kill its process.
	h.Lost, h.Reruns, h.Error = 0, 0, errorText(o.err)
	wait := o.after
	if o.kind != postponed {
		h.Attempts++
		h.Errors++
		if o.kind == hopeless || h.Errors >= p.config.MaxAttempts {
			return &store.Record{State: store.RecordFailed, History: h}, EventFailed
		}
		wait = backoff.Policy{First: p.config.Backoff, Max: p.config.MaxBackoff}.Delay(h.Errors)
	}
	return &store.Record{State: store.RecordWaiting, Wait: wait.Milliseconds(), History: h}, EventRetry
}

const longestError = 4096

// errorText is an error as it is stored: valid UTF-8, not empty and not too long.
func errorText(err error) string {
	text := fmt.Sprint(err) // Unlike Error, this survives a nil pointer in the interface.
	if len(text) > longestError {
		text = text[:longestError/2] + " [...] " + text[len(text)-longestError/2:]
	}
	if text == "" {
		return fmt.Sprintf("an error of type %T, with no message", err)
	}
	return strings.ToValidUTF8(text, "\ufffd")
}
