// Package call makes Redis calls that end when their context does, and loads the scripts.
package call

import "context"

// Do runs f, and returns early if ctx ends. With its default options go-redis lets a call in
// flight outlive its context, so f may go on after Do has returned, and may still take effect.
func Do[T any](ctx context.Context, f func() (T, error)) (T, error) {
	return Start(f).Wait(ctx)
}

type outcome[T any] struct {
	value T
	err   error
}

// Pending is a call on its way.
type Pending[T any] chan outcome[T]

// Start is the first half of Do.
func Start[T any](f func() (T, error)) Pending[T] {
	done := make(Pending[T], 1)
	start(func() {
		value, err := f()
		done <- outcome[T]{value, err}
	})
	return done
}

// Wait is the second half of Do. It may be called once.
func (p Pending[T]) Wait(ctx context.Context) (T, error) {
	select {
	case o := <-p:
		return o.value, o.err
	case <-ctx.Done():
		var zero T
		return zero, ctx.Err()
	}
}
