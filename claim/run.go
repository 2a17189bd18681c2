package claim

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/internal/work"
	"github.com/hashclaim/hashclaim/lock"
	"github.com/hashclaim/hashclaim/scanner"
)

const (
	// quietRecheck is how often a replica that is emptying itself for an entry checks that the
	// entry still needs that.
	quietRecheck = time.Second

	// lastWords is how long each closing step may wait for a Redis that is away.
	lastWords = 2 * time.Second

	// heapReserve is allocated and never touched. In a process with next to no heap, the collector
	// would otherwise run every 600 entries, and take a quarter of the replica's time.
	heapReserve = 8 << 20
)

// run is one call of Run or Drain. It ends in three steps: claiming, then handling, then calling.
type run struct {
	*Processor
	*reporter
	scanner *scanner.Scanner
	pool    *pool
	locker  *lock.Locker   // nil unless the run is exclusive
	passing map[*lane]bool // those in mid-pass; the dispatcher's
	limit   *limit

	claiming, handling, calling context.Context
	stopClaiming, stopCalling   context.CancelFunc
	stopHandling                context.CancelCauseFunc
	background                  sync.WaitGroup

	lanesMu sync.Mutex
	lanes   map[string]*lane
}

func newRun(ctx context.Context, p *Processor, search work.Search) *run {
	r := &run{Processor: p, lanes: map[string]*lane{}, locker: p.newLocker(), passing: map[*lane]bool{}, limit: newLimit(p.config.Limit)}
	r.claiming, r.stopClaiming = context.WithCancel(ctx)
	r.handling, r.stopHandling = context.WithCancelCause(context.WithoutCancel(ctx))
	r.calling, r.stopCalling = context.WithCancel(context.WithoutCancel(ctx))
	r.reporter = newReporter(p.config, func() {
		r.stopClaiming()
		r.stopHandling(ErrLeaseLost)
	})
	r.pool = &pool{workers: p.config.Workers, handle: func(t *task) { r.runTask(ctx, t) }}
	search.Observer = r
	r.scanner = scanner.New(r.claiming, p.rdb, search)
	return r
}

func (r *run) laneOf(hash *store.Hash) *lane {
	r.lanesMu.Lock()
	defer r.lanesMu.Unlock()
	if r.lanes[hash.Name] == nil {
		r.lanes[hash.Name] = &lane{run: r, hash: hash, leases: map[string]*lease{}}
	}
	return r.lanes[hash.Name]
}

// Holds implements work.Observer.
func (r *run) Holds(hash, lease string) bool {
	r.lanesMu.Lock()
	defer r.lanesMu.Unlock()
	return r.lanes[hash] != nil && r.lanes[hash].holds(lease)
}

// Forget implements work.Observer.
func (r *run) Forget(hash string) {
	r.forget(hash)
	r.lanesMu.Lock()
	defer r.lanesMu.Unlock()
	if l := r.lanes[hash]; l != nil && l.isEmpty() {
		delete(r.lanes, hash)
	}
}

func (r *run) work(ctx context.Context) error {
	defer r.keepPresent()()
	defer runtime.KeepAlive(make([]byte, heapReserve))
	r.background.Go(func() { r.enforceGrace(ctx) })

	// Claim calls outlive the claiming by a little, so that what they took can be given back.
	calls, endCalls := context.WithCancel(r.calling)
	defer endCalls()
	context.AfterFunc(r.claiming, func() { time.AfterFunc(lastWords, endCalls) })
	r.dispatch(calls)
	r.stopClaiming()
	for _, batch := range r.scanner.Close(calls) {
		r.hold(batch, 0)
	}

	r.pool.waitEmpty(context.Background())
	r.leave()
	r.stopHandling(ErrShutdown)
	r.stopCalling()
	r.pool.exited.Wait()
	r.background.Wait()
	return r.fatal()
}

// dispatch claims entries as workers come free. It takes no more than can start at once.
func (r *run) dispatch(calls context.Context) {
	for makingRoom := false; !r.limit.reached(); {
		r.pool.waitRoom(r.claiming)
		turn := r.scanner.Wait(r.claiming)
		if turn.NeedsQuiet && !makingRoom && r.pool.busy() > 0 {
			r.log.Warn("an entry must run alone, so this replica claims nothing until its handlers have returned", "hash", turn.Hash.Name)
		}
		if makingRoom = turn.NeedsQuiet; makingRoom {
			quiet, cancel := context.WithTimeout(r.claiming, quietRecheck)
			r.pool.waitEmpty(quiet)
			cancel()
		}
		if r.claiming.Err() != nil {
			return
		}
		var batch work.Batch
		if r.locker == nil {
			batch = r.claim(calls)
		} else {
			batch = r.claimInPass(calls, r.laneOf(turn.Hash))
		}
		if batch.Alone {
			r.log.Warn("the entry has lost its lease twice, so it runs alone", "hash", batch.Hash.Name, "field", batch.Claims[0].Field)
			r.pool.waitEmpty(r.claiming)
		}
	}
}

// claim makes one call and starts what it got.
func (r *run) claim(ctx context.Context) work.Batch {
	room, empty := r.pool.room()
	room = r.limit.trim(min(room, r.config.mostAtOnce()))
	batch := r.scanner.Claim(ctx, room, empty)
	r.hold(batch, room)
	return batch
}

// hold starts up to room of a batch's entries, and gives the rest back.
func (r *run) hold(batch work.Batch, room int) {
	if len(batch.Claims) == 0 {
		return
	}
	l := r.laneOf(batch.Hash).open(batch)
	r.pool.hold(len(l.tasks))
	starting := make([]*task, 0, len(l.tasks))
	for i := range l.tasks {
		if t := &l.tasks[i]; i < room && !t.changed {
			r.limit.count(batch.Hash.Name, t.field)
			starting = append(starting, t)
		} else {
			t.finish(outcome{kind: released})
		}
	}
	r.pool.start(starting)
}

// enforceGrace cancels the handlers some time after ctx ends, and then gives up on a Redis that is away.
func (r *run) enforceGrace(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-r.calling.Done():
		return
	}
	if running := r.pool.busy(); running > 0 {
		r.log.Info("stopping; running handlers may finish", "running", running, "grace", max(r.config.Grace, 0))
	}
	grace := time.NewTimer(r.config.Grace)
	defer grace.Stop()
	select {
	case <-grace.C:
	case <-r.graceSkipped:
	case <-r.handling.Done():
	}
	r.stopHandling(ErrShutdown)

	r.pool.waitIdle(r.calling)
	backoff.Sleep(r.calling, lastWords)
	r.stopCalling()
}

// leave gives up this run's locks, and removes its receipts and our keys for a hash that it has
// emptied. All that would otherwise expire or be done by the next run, so errors do not matter.
func (r *run) leave() {
	for _, l := range r.lanes {
		l.afterCall(true)
	}
	ctx, cancel := context.WithTimeout(r.calling, lastWords/2)
	defer cancel()
	for _, l := range r.lanes {
		_, _, _ = l.hash.Tidy(ctx, "0")
		_ = l.hash.DropReceipts(ctx)
	}
}
