package lock

import (
	"context"
	"errors"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
)

const (
	// releasePatience bounds a release, so its receipt need last no longer.
	releasePatience = 5 * time.Second
	// doubtPatience bounds the clean-up after a call that had no answer, and may yet take effect.
	doubtPatience = 30 * time.Second
	// abandonWait is how long a caller is kept for a clean-up. The rest is done in the background.
	abandonWait = 250 * time.Millisecond
)

// release gives up a bid whether or not ctx has ended, and keeps trying while a receipt would last.
func (l *Locker) release(ctx context.Context, b bid, p parting) error {
	ctx, deadline := context.WithoutCancel(ctx), time.Now().Add(p.receipt)
	for failures := 1; ; failures++ {
		// A silent connection gets only part of the time, which leaves some for another.
		timely, cancel := context.WithTimeout(ctx, min(releasePatience/2, time.Until(deadline)))
		err := l.servers.release(timely, b, p)
		cancel()
		if err == nil || errors.Is(err, ErrLost) || isLasting(err) {
			return err
		}
		pause := backoff.Redis.Delay(failures)
		if time.Until(deadline) <= pause {
			return err
		}
		time.Sleep(pause)
	}
}

// abandon cleans up after a bid that failed for this reason.
func (l *Locker) abandon(ctx context.Context, b bid, reason error) {
	p := parting{receipt: doubtPatience}
	if errors.Is(reason, ErrHeld) || isLasting(reason) {
		p.receipt = releasePatience
	}
	l.releaseSoon(ctx, b, p)
}

// releaseSoon is release for a caller that does not need the outcome: at worst the key expires.
func (l *Locker) releaseSoon(ctx context.Context, b bid, p parting) {
	done := make(chan error, 1)
	go func() { done <- l.release(ctx, b, p) }()
	select {
	case <-done:
	case <-time.After(abandonWait):
	}
}
