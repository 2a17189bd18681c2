package claim

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/nodes"
	"github.com/hashclaim/hashclaim/lock"
)

// pass is a lane's hold on its hash's named lock, under Config.Exclusive. It lasts until the
// scanner has found nothing more and the last outcome is written.
type pass struct {
	mu   sync.Mutex
	lock *lock.Lock // nil between passes
	ctx  context.Context
	over bool // the last claim call left nothing to claim
}

func (p *Processor) newLocker() *lock.Locker {
	if !p.config.Exclusive {
		return nil
	}
	return lock.New(p.rdb, lock.Config{Prefix: p.config.Prefix, TTL: p.config.Lease, Logger: p.config.Logger})
}

// checkLock fails if the ACL keeps this user from a hash's lock.
func (p *Processor) checkLock(ctx context.Context, hash string) error {
	ctx, cancel := context.WithTimeout(ctx, nodes.Patience)
	defer cancel()
	held, err := p.newLocker().Try(ctx, hash)
	if err == nil {
		_ = held.Release(ctx) // At worst it expires.
	} else if redis.IsPermissionError(err) {
		return fmt.Errorf("hash %q: its lock is denied; the ACL user needs the pattern %q: %w", hash, "~"+p.config.Prefix+"lock*", err)
	}
	return nil
}

// enter reports whether the replica may claim from the hash now. afterCall must follow.
func (l *lane) enter(ctx context.Context) bool {
	p := &l.pass
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lock == nil {
		ctx, cancel := context.WithTimeout(ctx, l.hash.Patience(0))
		defer cancel()
		held, err := l.locker.Try(ctx, l.hash.Name)
		if err != nil {
			if !errors.Is(err, lock.ErrHeld) {
				l.CallFailed(l.hash.Name, err)
			}
			return false
		}
		passCtx, end := context.WithCancelCause(l.handling)
		context.AfterFunc(held.Context(), func() { end(ErrLeaseLost) })
		p.lock, p.ctx = held, passCtx
	}
	p.over = p.lock.Context().Err() != nil
	return !p.over
}

// afterCall ends the pass if this call was its last and nothing is held.
func (l *lane) afterCall(passOver bool) {
	l.pass.mu.Lock()
	l.pass.over = passOver
	l.pass.mu.Unlock()
	l.endPass()
}

// endPass releases the lock of a pass that is over, once nothing is held.
func (l *lane) endPass() {
	p := &l.pass
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lock == nil || !p.over || !l.isEmpty() {
		return
	}
	held := p.lock
	p.lock = nil
	if _, err := call.Do(l.calling, func() (struct{}, error) { return struct{}{}, held.Release(l.calling) }); err != nil {
		l.log.Warn("the lock on the hash did not end cleanly", "hash", l.hash.Name, "error", err)
	}
}

// handlerContext is what a new lease's handlers run under.
func (l *lane) handlerContext() context.Context {
	l.pass.mu.Lock()
	defer l.pass.mu.Unlock()
	if l.pass.lock != nil {
		return l.pass.ctx
	}
	return l.handling
}
