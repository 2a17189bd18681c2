package claim

import (
	"context"
	"sync"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/store"
)

// mostRenewed bounds the fields in one renewal call.
const mostRenewed = 512

// renewal is one call's leases, and their tasks that are still held.
type renewal struct {
	requests []store.Renewal
	tasks    [][]*task
	fields   int
}

// keepRenewing renews the lane's leases at a third of their length, until it has none.
func (l *lane) keepRenewing() {
	period := l.config.Lease / 3
	for {
		calls, wait, more := l.dueRenewals(period)
		if !more {
			return
		}
		if len(calls) > 0 {
			l.tryRenewals(calls, period/2)
			wait = min(period/8, backoff.Redis.Max)
		}
		if !backoff.Sleep(l.calling, wait) {
			return
		}
	}
}

// dueRenewals returns the calls to make now, or how long to wait for one. When one lease is due,
// those that are halfway there come along.
func (l *lane) dueRenewals(period time.Duration) (calls []renewal, wait time.Duration, more bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.renewing = len(l.leases) > 0; !l.renewing {
		return nil, 0, false
	}
	wait = period
	for _, ls := range l.leases {
		age := time.Since(ls.confirmed)
		request, tasks := ls.stillHeld()
		if len(tasks) == 0 {
			continue
		}
		if wait = min(wait, period-age); age < period/2 {
			continue
		}
		if len(calls) == 0 || calls[len(calls)-1].fields+len(tasks) > mostRenewed {
			calls = append(calls, renewal{})
		}
		c := &calls[len(calls)-1]
		c.requests, c.tasks, c.fields = append(c.requests, request), append(c.tasks, tasks), c.fields+len(tasks)
	}
	if wait > 0 {
		return nil, wait, true
	}
	return calls, 0, true
}

func (ls *lease) stillHeld() (store.Renewal, []*task) {
	request := store.Renewal{Lease: ls.id}
	var tasks []*task
	for i := range ls.tasks {
		if t := &ls.tasks[i]; !t.letGo.Load() {
			request.Fields, tasks = append(request.Fields, t.field), append(tasks, t)
		}
	}
	return request, tasks
}

// tryRenewals waits for the calls no longer than patience, so that a lost reply does not hold up
// the next try. A reply that comes later still counts.
func (l *lane) tryRenewals(calls []renewal, patience time.Duration) {
	waiting, answered := context.WithTimeout(l.calling, patience)
	var inFlight sync.WaitGroup
	for _, c := range calls {
		inFlight.Go(func() { l.renew(c) })
	}
	l.background.Go(func() {
		inFlight.Wait()
		answered()
	})
	<-waiting.Done()
}

func (l *lane) renew(c renewal) {
	sent := time.Now()
	ctx, cancel := context.WithTimeout(l.calling, l.config.Lease)
	defer cancel()
	now, codes, err := l.hash.Renew(ctx, c.requests)
	if err != nil {
		l.CallFailed(l.hash.Name, err)
		return
	}
	for i, tasks := range c.tasks {
		confirmed := false
		for j, t := range tasks {
			if codes[i][j] == store.Refused {
				t.lose()
				continue
			}
			confirmed = confirmed || codes[i][j] == store.OK
			if !t.finished.Load() && t.refreshing.CompareAndSwap(false, true) {
				l.submit(write{task: t, refreshAt: now, restore: codes[i][j] == store.NoRecord})
			}
		}
		if confirmed {
			tasks[0].lease.confirm(sent, now)
		}
	}
}
