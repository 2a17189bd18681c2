package engine

import (
	"context"
	"sync"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/store"
)

const (
	// mostRenewed bounds the fields in one renewal call.
	mostRenewed = 512
	// askDelay lets quick handlers end, and requests to cancel gather, before a renewal asks about them.
	askDelay = 100 * time.Millisecond
)

// refresher puts a renewal's time in a job's marks and, with restore, writes its lost record again.
type refresher interface {
	Refresh(j *job, now int64, restore bool)
}

// renewer renews each lease at a third of its length. It is safe for concurrent use.
type renewer struct {
	running   context.Context
	length    time.Duration
	refresher refresher
	reporter  *Reporter
	calls     sync.WaitGroup

	mu      sync.Mutex
	renewAt map[*lease]time.Time
	timer   *time.Timer
	timerAt time.Time // zero while the timer is not set
	askedAt time.Time // of the last RenewSoon
}

func newRenewer(running context.Context, length time.Duration, refresher refresher, reporter *Reporter) *renewer {
	r := &renewer{running: running, length: length, refresher: refresher, reporter: reporter, renewAt: map[*lease]time.Time{}}
	r.timer = time.AfterFunc(length, r.renewDue)
	r.timer.Stop()
	return r
}

func (r *renewer) period() time.Duration { return r.length / 3 }

// Add keeps a lease alive. One whose claim was answered late may be due at once.
func (r *renewer) Add(l *lease) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.planNext(l)
}

// RenewSoon brings all renewals forward, since their answers say which entries are to be cancelled.
func (r *renewer) RenewSoon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.askedAt = time.Now()
	soon := r.askedAt.Add(askDelay)
	for l, at := range r.renewAt {
		if at.After(soon) {
			r.plan(l, soon)
		}
	}
}

// planNext follows a call that has confirmed the lease. One that was sent before the last RenewSoon may have missed a request.
func (r *renewer) planNext(l *lease) {
	if l.confirmed.Before(r.askedAt) {
		r.plan(l, l.confirmed.Add(min(askDelay, r.period())))
	} else {
		r.plan(l, l.confirmed.Add(r.period()))
	}
}

// Remove is for a lease that holds nothing any more.
func (r *renewer) Remove(l *lease) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.renewAt, l); len(r.renewAt) == 0 {
		r.timerAt = time.Time{}
		r.timer.Stop()
	}
	l.expiry.Stop()
	l.cancel(nil)
}

func (r *renewer) plan(l *lease, at time.Time) {
	if r.renewAt[l] = at; r.timerAt.IsZero() || at.Before(r.timerAt) {
		r.timerAt = at
		r.timer.Reset(time.Until(at))
	}
}

// renewal is one call's leases, and their jobs that are still held.
type renewal struct {
	leases []*lease
	counts []store.Renewal
	jobs   []*job
	fields []string
	bytes  int
}

// renewDue renews the leases that are due, and with them those that are nearly so. Each is tried
// again if no answer comes in half a period; an answer that comes later still counts.
func (r *renewer) renewDue() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, calls := time.Now(), map[*store.Hash]*renewal{}
	r.timerAt = time.Time{}
	for l, at := range r.renewAt {
		if at.Sub(now) > r.period()/4 {
			r.plan(l, at)
			continue
		}
		r.plan(l, now.Add(r.period()/2))
		if c := calls[l.hash]; c == nil || len(c.jobs)+len(l.jobs) > mostRenewed || c.bytes > call.MostBytes/2 {
			r.send(c)
			calls[l.hash] = &renewal{}
		}
		calls[l.hash].add(l)
	}
	for _, c := range calls {
		r.send(c)
	}
}

func (c *renewal) add(l *lease) {
	before := len(c.jobs)
	for i := range l.jobs {
		if j := &l.jobs[i]; !j.letGo.Load() {
			c.jobs, c.fields, c.bytes = append(c.jobs, j), append(c.fields, j.field), c.bytes+len(j.field)
		}
	}
	c.leases, c.counts = append(c.leases, l), append(c.counts, store.Renewal{Lease: l.id, Count: len(c.jobs) - before})
}

func (r *renewer) send(c *renewal) {
	if c == nil || len(c.jobs) == 0 {
		return
	}
	r.calls.Go(func() {
		sent, hash := time.Now(), c.leases[0].hash
		ctx, cancel := context.WithTimeout(r.running, r.length)
		defer cancel()
		now, holdings, err := hash.Renew(ctx, c.counts, c.fields)
		if err != nil && !store.IsNotAtWork(err) {
			r.reporter.CallFailed(hash.Name, err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if err != nil {
			r.tryAgainSoon(c)
		} else {
			r.confirm(c, sent, now, holdings)
		}
	})
}

func (r *renewer) tryAgainSoon(c *renewal) {
	soon := time.Now().Add(min(r.period()/8, backoff.Redis.Max))
	for _, l := range c.leases {
		if at, isHeld := r.renewAt[l]; isHeld && at.After(soon) && time.Since(l.confirmed) > r.period()/2 {
			r.plan(l, soon)
		}
	}
}

// confirm takes in the answer to a call that was sent at one time, and that Redis made at another.
func (r *renewer) confirm(c *renewal, sent time.Time, made int64, holdings []store.Holding) {
	for i, j := range c.jobs {
		l := j.lease
		if _, isHeld := r.renewAt[l]; !isHeld {
			continue
		}
		if holdings[i] == store.Taken {
			j.lose()
			continue
		}
		if holdings[i] == store.ToCancel {
			j.cancel(ErrCancelled)
		}
		if holdings[i] != store.Forgotten && sent.After(l.confirmed) {
			l.confirmed = sent
			l.deadline.Store(made + r.length.Milliseconds())
			l.expiry.Reset(time.Until(sent.Add(safeFor(r.length))))
			r.planNext(l)
		}
		r.refresher.Refresh(j, made, holdings[i] == store.Forgotten || holdings[i] == store.Expired)
	}
}
