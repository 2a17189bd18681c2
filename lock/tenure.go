package lock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// tenure is the holding of a key, shared by the Lock that acquired it and those that re-entered.
// It runs on timers, so it has a goroutine only during a renewal.
type tenure struct {
	*Locker
	grant
	began time.Time

	ctx  context.Context // of the renewals
	stop context.CancelFunc

	checking sync.Mutex // held during a health check

	mu        sync.Mutex
	locks     []*Lock
	lost      error
	confirmed time.Time // when the last call that confirmed it was sent
	failures  int       // of renewals since then
	expiry    *time.Timer
	renewal   *time.Timer
	overdue   *time.Timer // nil without WarnAfter
}

// tenureKey finds a tenure in a context.
type tenureKey struct {
	locker *Locker
	name   string
}

func (l *Locker) begin(parent context.Context, g grant) *Lock {
	t := &tenure{Locker: l, grant: g, began: time.Now(), confirmed: g.sent}
	t.ctx, t.stop = context.WithCancel(context.WithoutCancel(parent))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.expiry = time.AfterFunc(t.until(l.config.validity()), func() { t.lose(ErrLost, "it could not be renewed in time") })
	t.renewal = time.AfterFunc(t.until(l.config.TTL/3), t.renew)
	if l.config.WarnAfter > 0 {
		acquirer := callers()
		t.overdue = time.AfterFunc(l.config.WarnAfter, func() { t.warnOverdue(acquirer) })
	}
	return t.newLock(parent)
}

// until is the time left until d after the last confirmation. Like newLock and end, it needs t.mu.
func (t *tenure) until(d time.Duration) time.Duration { return time.Until(t.confirmed.Add(d)) }

func (t *tenure) newLock(parent context.Context) *Lock {
	l := &Lock{tenure: t}
	l.ctx, l.cancel = context.WithCancelCause(context.WithValue(parent, tenureKey{t.Locker, t.name}, t))
	t.locks = append(t.locks, l)
	return l
}

func (t *tenure) end() {
	t.stop()
	t.expiry.Stop()
	t.renewal.Stop()
	if t.overdue != nil {
		t.overdue.Stop()
	}
}

// reenter returns neither a lock nor an error if the tenure has been released.
func (t *tenure) reenter(parent context.Context) (*Lock, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case len(t.locks) == 0:
		return nil, nil
	case t.lost != nil:
		return nil, t.lost
	}
	return t.newLock(parent), nil
}

// lose cancels the holders first, since the log and the hook may be slow.
func (t *tenure) lose(cause error, why string) {
	t.mu.Lock()
	if t.ctx.Err() != nil {
		t.mu.Unlock()
		return
	}
	t.lost = cause
	t.end()
	for _, l := range t.locks {
		l.cancel(cause)
	}
	t.mu.Unlock()
	t.config.Logger.Warn("a lock was lost, so its holder is cancelled", "lock", t.name, "reason", why)
	t.config.emit(Event{Kind: EventLost, Name: t.name, Duration: time.Since(t.began), Err: cause})
}

// stay is what is left of Config.Hold.
func (t *tenure) stay() time.Duration { return t.config.Hold - time.Since(t.began) }

func (t *tenure) leave(ctx context.Context, l *Lock) error {
	t.mu.Lock()
	l.cancel(nil)
	t.locks = slices.DeleteFunc(t.locks, func(other *Lock) bool { return other == l })
	lost, isLast := t.lost, len(t.locks) == 0
	if isLast {
		t.end()
	}
	t.mu.Unlock()
	if !isLast {
		return lost
	}

	p := parting{stay: t.stay(), receipt: releasePatience}
	if lost != nil {
		t.releaseSoon(ctx, t.bid, p) // The key may still be ours.
		return lost
	}
	event := Event{Kind: EventReleased, Name: t.name, Duration: time.Since(t.began)}
	switch err := t.release(ctx, t.bid, p); {
	case errors.Is(err, ErrLost):
		event.Kind, event.Err = EventLost, err
	case err != nil:
		event.Err = fmt.Errorf("cannot release lock %q, which will expire: %w", t.name, err)
	}
	t.config.emit(event)
	return event.Err
}
