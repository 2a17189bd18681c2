package lock

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
)

// renew makes one try. The next is scheduled first, so one that gets no reply holds up nothing, and
// one that is only slow still counts.
func (t *tenure) renew() {
	interval := t.config.TTL / 6
	if !t.whileHeld(func() { t.renewal.Reset(interval) }) || !t.isHealthy() {
		return
	}
	sent := time.Now()
	switch err := t.servers.renew(t.ctx, t.bid, max(t.config.TTL, t.stay())); {
	case err == nil:
		t.whileHeld(func() { t.confirm(sent) })
	case errors.Is(err, ErrLost):
		t.lose(ErrLost, "its key has gone, or is another's")
	default:
		isFirst := false
		t.whileHeld(func() {
			t.failures++
			isFirst = t.failures == 1
			t.renewal.Reset(min(interval, backoff.Redis.Delay(t.failures)))
		})
		if isFirst {
			t.config.Logger.Warn("a lock could not be renewed; trying again", "lock", t.name, "error", err)
		}
	}
}

// whileHeld calls f under t.mu, unless the tenure has ended.
func (t *tenure) whileHeld(f func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return false
	}
	f()
	return true
}

func (t *tenure) confirm(sent time.Time) {
	if sent.After(t.confirmed) {
		t.confirmed, t.failures = sent, 0
		t.expiry.Reset(t.until(t.config.validity()))
		t.renewal.Reset(t.until(t.config.TTL / 3))
	}
}

func (t *tenure) isHealthy() bool {
	if t.config.HealthCheck == nil {
		return true
	}
	if !t.checking.TryLock() {
		return false // The last check has yet to answer.
	}
	defer t.checking.Unlock()
	if err := t.config.HealthCheck(t.ctx, t.name); err != nil {
		t.lose(fmt.Errorf("%w: its health check failed: %w", ErrLost, err), "its health check failed: "+err.Error())
	}
	return t.ctx.Err() == nil
}
