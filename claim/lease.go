package claim

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/internal/work"
)

// lane is a run's leases on one hash, and the outcomes on their way to it. Its renewer and its
// writer run only while they have work, so an idle hash costs no goroutine.
type lane struct {
	*run
	hash *store.Hash
	pass pass

	mu       sync.Mutex
	leases   map[string]*lease
	writes   []write
	renewing bool
	writing  bool
}

// lease is the entries of one claim call.
type lease struct {
	lane          *lane
	id            string
	fence         int64
	alone         bool
	firstDeadline int64
	tasks         []task

	ctx    context.Context
	cancel context.CancelCauseFunc
	end    func()
	expiry *time.Timer

	deadline  atomic.Int64 // as last confirmed, on Redis's clock
	confirmed time.Time    // when the last call that confirmed it was sent; under the lane's lock
	unsettled int          // the writer's
}

// safeFor is how long handlers may run after a call that confirmed their lease was sent. The tenth
// that is left is their time to stop, and room for clocks that run at different rates.
func (l *lane) safeFor() time.Duration { return l.config.Lease - l.config.Lease/10 }

func (l *lane) open(batch work.Batch) *lease {
	ls := &lease{
		lane: l, id: batch.Lease, fence: batch.Fence, alone: batch.Alone,
		tasks: make([]task, len(batch.Claims)), confirmed: batch.Sent, unsettled: len(batch.Claims),
	}
	ls.firstDeadline = batch.ClaimedAt + l.config.Lease.Milliseconds()
	ls.deadline.Store(ls.firstDeadline)
	// A lease's handlers all start at once, so one timeout serves them.
	timed, stopTimeout := l.withTimeout(l.handlerContext())
	ls.ctx, ls.cancel = context.WithCancelCause(timed)
	for i := range batch.Claims {
		ls.tasks[i].init(ls, &batch.Claims[i], batch.ClaimedAt)
	}
	stopWatching := context.AfterFunc(ls.ctx, func() {
		for i := range ls.tasks {
			if t := &ls.tasks[i]; !t.finished.Load() && !t.letGo.Load() {
				t.watchOverstay()
			}
		}
	})
	ls.end = func() {
		stopWatching()
		stopTimeout()
	}
	left := time.Until(batch.Sent.Add(l.safeFor()))
	if left <= 0 {
		ls.cancel(ErrLeaseLost) // The reply came too late for any handler to start.
	}
	ls.expiry = time.AfterFunc(left, func() {
		ls.cancel(ErrLeaseLost)
		l.log.Warn("a lease could not be renewed in time, so its handlers are cancelled", "hash", l.hash.Name, "lease", ls.id)
	})

	l.mu.Lock()
	defer l.mu.Unlock()
	l.leases[ls.id] = ls
	if !l.renewing {
		l.renewing = true
		l.background.Go(l.keepRenewing)
	}
	return ls
}

// confirm puts off the lease's expiry, given when a renewal was sent, and when Redis made it.
func (ls *lease) confirm(sent time.Time, made int64) {
	l := ls.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.leases[ls.id] == ls && sent.After(ls.confirmed) {
		ls.confirmed = sent
		ls.deadline.Store(made + l.config.Lease.Milliseconds())
		ls.expiry.Reset(time.Until(sent.Add(l.safeFor())))
	}
}

// settle notes that one of the lease's entries is held no longer, and ends the lease with the last.
func (ls *lease) settle() {
	if ls.unsettled--; ls.unsettled > 0 {
		return
	}
	ls.lane.mu.Lock()
	delete(ls.lane.leases, ls.id)
	ls.lane.mu.Unlock()
	ls.expiry.Stop()
	ls.end()
}

func (l *lane) holds(lease string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.leases[lease] != nil
}

func (l *lane) isEmpty() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.leases) == 0
}
