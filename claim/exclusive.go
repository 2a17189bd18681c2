package claim

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/nodes"
	"github.com/hashclaim/hashclaim/internal/slot"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/internal/work"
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
	return lock.New(p.rdb, lock.Config{Prefix: p.config.Prefix, TTL: p.config.Lease, Logger: p.config.Logger, OnEvent: p.config.OnLockEvent})
}

// tryLock returns no lock and no error if another has it.
func (p *Processor) tryLock(ctx context.Context, locker *lock.Locker, hash *store.Hash) (*lock.Lock, error) {
	ctx, cancel := context.WithTimeout(ctx, min(hash.Patience(0), nodes.Patience))
	defer cancel()
	held, err := locker.Try(ctx, hash.Name)
	switch {
	case err == nil || errors.Is(err, lock.ErrHeld):
		return held, nil
	case redis.IsPermissionError(err):
		return nil, store.Lasting(fmt.Errorf("hash %q: its lock is denied; the ACL user needs the pattern %q: %w", hash.Name, "~"+p.config.Prefix+"lock*", err))
	case strings.Contains(err.Error(), "WRONGTYPE"):
		return nil, store.Lasting(fmt.Errorf("hash %q: the key %q is no lock; rename it, or use --prefix", hash.Name, slot.LockKey(p.config.Prefix, hash.Name)))
	}
	return nil, fmt.Errorf("hash %q: %w", hash.Name, err)
}

// checkLock fails if the hash's lock can never be had.
func (p *Processor) checkLock(ctx context.Context, hash *store.Hash) error {
	held, err := p.tryLock(ctx, p.newLocker(), hash)
	if held != nil {
		_ = held.Release(ctx) // At worst it expires.
	}
	if store.IsLasting(err) {
		return err
	}
	return nil
}

// claimInPass is claim, under the hash's lock.
func (r *run) claimInPass(ctx context.Context, l *lane) work.Batch {
	batch, began := work.Batch{PassOver: true}, time.Now()
	if entered, err := l.enter(ctx); entered {
		batch = r.claim(ctx)
	} else {
		r.scanner.Skip(err, time.Since(began))
	}
	l.afterCall(batch.PassOver)
	if batch.PassOver {
		delete(r.passing, l)
	} else {
		r.passing[l] = true
	}
	if room, _ := r.pool.room(); room <= 0 {
		r.yieldPasses(l)
	}
	return batch
}

// enter reports whether the replica may claim from the hash now. afterCall must follow.
func (l *lane) enter(ctx context.Context) (bool, error) {
	p := &l.pass
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lock == nil {
		held, err := l.tryLock(ctx, l.locker, l.hash)
		if held == nil {
			return false, err
		}
		passCtx, end := context.WithCancelCause(l.handling)
		context.AfterFunc(held.Context(), func() { end(ErrLeaseLost) })
		p.lock, p.ctx = held, passCtx
	}
	p.over = p.lock.Context().Err() != nil
	return !p.over, nil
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

// yieldPasses ends the passes on all hashes but one, as soon as they hold nothing. With every
// worker busy, their next claim call may be a long way off.
func (r *run) yieldPasses(except *lane) {
	for l := range r.passing {
		if l != except {
			l.afterCall(true)
			delete(r.passing, l)
		}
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
