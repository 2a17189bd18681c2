package claim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bytedance/sonic"

	"github.com/hashclaim/hashclaim/model"
)

// Handler does the work on one entry. An error or a panic is retried with back-off, unless it is
// [Permanent] or a [RetryAfter].
//
// It must return soon after ctx ends; until it does, its worker and its entry stay taken.
// [context.Cause] is then [ErrTimeout], [ErrLeaseLost] or [ErrShutdown].
type Handler func(ctx context.Context, e model.Entry) (Result, error)

// The causes for which a handler's context ends.
var (
	ErrTimeout   = errors.New("the handler timed out")
	ErrLeaseLost = errors.New("the lease is lost, or could not be renewed in time")
	ErrShutdown  = errors.New("the replica is shutting down")
)

// decoder keeps numbers that go into an interface as json.Number, so that none is rounded.
var decoder = sonic.Config{UseNumber: true, CopyString: true}.Froze()

// JSON makes a handler that decodes each entry into a T. An entry that cannot be decoded fails for
// good. Numbers that go into an interface value are [encoding/json.Number].
func JSON[T any](handle func(ctx context.Context, e model.Entry, value T) (Result, error)) Handler {
	return func(ctx context.Context, e model.Entry) (Result, error) {
		var value T
		if err := decoder.Unmarshal(bytes.TrimPrefix(e.Value, []byte("\ufeff")), &value); err != nil {
			return Result{}, Permanent(fmt.Errorf("cannot decode the entry as %T: %w", value, err))
		}
		return handle(ctx, e, value)
	}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error as one that no retry will mend: the entry fails at once.
// Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type retryError struct {
	error
	after time.Duration
}

func (e retryError) Unwrap() error { return e.error }

// RetryAfter asks for the entry to be run again after d, without spending an attempt. err says
// why, and may be nil.
func RetryAfter(d time.Duration, err error) error {
	if err == nil {
		err = errors.New("the handler asked to be run again later")
	}
	return retryError{err, max(d, 0)}
}
