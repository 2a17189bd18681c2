package claim

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/engine"
	"github.com/hashclaim/hashclaim/internal/nodes"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/lock"
)

// lockTaker gives the engine.Config.TryLock of an exclusive replica.
func lockTaker(s *store.Store, locker *lock.Locker) func(context.Context, string) (engine.Lock, error) {
	return func(ctx context.Context, hash string) (engine.Lock, error) {
		ctx, cancel := context.WithTimeout(ctx, nodes.CallTimeout)
		defer cancel()
		held, err := locker.Try(ctx, hash)
		switch {
		case err == nil:
			return held, nil
		case errors.Is(err, lock.ErrHeld):
			return nil, nil
		case call.FaultOf(err) == call.Denied:
			return nil, store.Lasting(fmt.Errorf("hash %q: its lock is denied; the ACL user needs the pattern %q: %w", hash, "~"+s.Prefix+"lock*", err))
		case call.FaultOf(err) == call.WrongType:
			return nil, store.Lasting(fmt.Errorf("hash %q: a key beside its lock has another type; rename it, or use --prefix (Config.Prefix): %w", hash, err))
		}
		return nil, fmt.Errorf("hash %q: %w", hash, err)
	}
}

// checkLock fails if the first hash's lock can never be had.
func checkLock(ctx context.Context, config *engine.Config, hashes []string) error {
	if len(hashes) == 0 {
		return nil
	}
	held, err := config.TryLock(ctx, hashes[0])
	if held != nil {
		_ = held.Release(ctx) // At worst it expires.
	}
	if store.IsLasting(err) {
		return err
	}
	return nil
}
