package engine

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/store"
)

const (
	poolTick = 100 * time.Millisecond
	// A task that has waited for a worker for longestWait, and twice the time that it was claimed ahead, is given back.
	longestWait = 200 * time.Millisecond
)

// finisher takes the jobs that have an outcome, or were not started.
type finisher interface {
	Finish(*job)
	// RecordStart stores that a job's handler is about to run.
	RecordStart(*job)
}

// task is what one worker takes on: a job, or the jobs of a batch.
type task struct {
	jobs    []*job
	group   state.GroupID // empty without lanes
	alone   bool          // nothing may run beside it
	takenAt time.Time     // before its claim
	// These say that it runs though the breaker of its hash, or of its group, is open.
	trial, groupTrial bool

	// These are under the pool's lock, or the worker's own.
	startBy, startedAt time.Time
	started            bool
}

func (t *task) hash() *store.Hash { return t.jobs[0].lease.hash }

// pool runs handlers. Its state is under a lock, since a worker that had to ask a goroutine for its
// next task would wait longer than a quick handler runs.
//
// A worker that takes a task starts one more if others wait, and ends when none does. So slow
// handlers all start at once, and quick ones share a few goroutines.
type pool struct {
	stopping context.Context // once it ends, no handler starts
	workers  int
	runner   Runner
	store    *store.Store
	breakers *breakers
	finisher finisher
	reporter *Reporter
	onRoom   func()
	onStart  func(*job)

	mu             sync.Mutex
	waiting        []*task
	running        map[*task]struct{}
	workerStarting bool
	alone          int // how many of those tasks must run alone
	signalAt       int // the number of active tasks at which to call onRoom, or -1
	pace           pace
}

func newPool(stopping context.Context, config *Config, breakers *breakers, finisher finisher, reporter *Reporter) *pool {
	return &pool{
		stopping: stopping, workers: config.Workers, runner: config.Runner, store: config.Store, breakers: breakers,
		finisher: finisher, reporter: reporter, onStart: func(*job) {}, running: map[*task]struct{}{}, signalAt: -1,
	}
}

// Add has tasks run, in their order. horizon is how far ahead they may have been claimed.
func (p *pool) Add(tasks []task, horizon time.Duration) {
	startBy := time.Now().Add(longestWait + 2*horizon)
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range tasks {
		t := &tasks[i]
		if t.startBy, p.waiting = startBy, append(p.waiting, t); t.alone {
			p.alone++
			p.reporter.errors.write(slog.LevelWarn, "the entry has lost its lease twice, so it runs alone; this replica claims nothing until then",
				t.hash().Name, t.jobs[0].field, "")
		}
	}
	p.pace.memory = 2 * horizon
	p.startWorker()
}

// mayStart reports whether the first waiting task can have a worker.
func (p *pool) mayStart() bool {
	if len(p.waiting) == 0 || len(p.running) >= p.workers {
		return false
	}
	if p.alone > 0 {
		for t := range p.running {
			return !t.alone && !p.waiting[0].alone
		}
	}
	return true
}

func (p *pool) startWorker() {
	if p.mayStart() && !p.workerStarting {
		p.workerStarting = true
		go p.work()
	}
}

func (p *pool) work() {
	t := p.next(nil, true)
	defer func() {
		if t != nil { // A handler has called runtime.Goexit.
			p.next(t, false)
			p.finish(t.jobs)
		}
	}()
	for t != nil {
		p.handle(t)
		done := t
		t = p.next(done, true)
		p.finish(done.jobs)
	}
}

// next ends a worker's last task, unless the worker is new, and gives it another if it goes on and one waits.
func (p *pool) next(done *task, goesOn bool) (t *task) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if done == nil {
		p.workerStarting = false
	} else if delete(p.running, done); done.started {
		p.pace.add(now.Sub(done.startedAt))
	}
	if done != nil && done.alone {
		p.alone--
	}
	if goesOn && p.mayStart() {
		t, p.waiting[0], p.waiting = p.waiting[0], nil, p.waiting[1:]
		t.startedAt, p.running[t] = now, struct{}{}
	}
	p.startWorker()
	p.signalRoom()
	return t
}

// handle runs the handler, but not on an entry that has changed or whose lease is in doubt.
func (p *pool) handle(t *task) {
	p.awaitWrites(t.jobs)
	jobs := uncancelled(t.jobs)
	if t.started = len(jobs) > 0 && p.readInputs(jobs) && p.resume(jobs) && p.mayCall(t); !t.started {
		return
	}
	for _, j := range jobs {
		event := j.event(Started)
		event.Waited = time.Duration(j.lease.claimedAt-j.claim.PendingSince())*time.Millisecond + t.startedAt.Sub(j.lease.began)
		p.onStart(j)
		p.reporter.report(event)
	}
	if len(t.jobs) > 1 {
		p.runBatch(t, jobs)
		return
	}
	defer p.breakers.note(t, jobs)
	p.runner.call(jobs[0].ctx, jobs, p.reporter.errors, new(bool))
}

// awaitWrites returns once Redis has what it must know before these jobs start, or they are cancelled.
func (p *pool) awaitWrites(jobs []*job) {
	for _, j := range jobs {
		if j.awaitWrite() && j.recordsStart && j.ctx.Err() == nil {
			p.finisher.RecordStart(j)
		} else {
			j.written = nil
		}
	}
	for _, j := range jobs {
		j.awaitWrite()
	}
}

func (p *pool) mayCall(t *task) bool { return p.stopping.Err() == nil && !p.breakers.holdsBack(t) }

func uncancelled(jobs []*job) []*job {
	isCancelled := func(j *job) bool { return j.ctx.Err() != nil }
	if !slices.ContainsFunc(jobs, isCancelled) {
		return jobs
	}
	return slices.DeleteFunc(slices.Clone(jobs), isCancelled)
}

func (p *pool) finish(jobs []*job) {
	for _, j := range jobs {
		if !j.finished.Load() {
			p.finisher.Finish(j)
		}
	}
}

// Run gives back tasks that wait too long, so that slow handlers keep no entries from other replicas. Of those that
// must run alone it keeps one. It ends with ctx.
func (p *pool) Run(ctx context.Context) {
	ticks := time.NewTicker(poolTick)
	defer ticks.Stop()
	for {
		select {
		case now := <-ticks.C:
			p.release(func(t *task, place int) bool {
				return (!t.alone || p.alone > 1) && (place >= p.workers-len(p.running) || p.alone > 0) && now.After(t.startBy)
			})
		case <-ctx.Done():
			return
		}
	}
}

// Release gives back the waiting tasks of a hash, or of all if it is nil.
func (p *pool) Release(hash *store.Hash) {
	p.release(func(t *task, _ int) bool { return hash == nil || t.hash() == hash })
}

func (p *pool) release(pick func(t *task, place int) bool) {
	var released []*job
	p.mu.Lock()
	for place, t := range p.waiting {
		if pick(t, place) {
			if released, p.waiting[place] = append(released, t.jobs...), nil; t.alone {
				p.alone--
			}
		}
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(t *task) bool { return t == nil })
	p.startWorker()
	p.signalRoom()
	p.mu.Unlock()
	p.finish(released)
}

// Running is how many tasks have a worker.
func (p *pool) Running() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.running)
}

// Pace is how quickly tasks have ended of late.
func (p *pool) Pace() pace {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pace.fade(time.Now())
	return p.pace
}

// RoomFor returns how many tasks are running or waiting, and whether that is no more than most. If it is more,
// or one of them must run alone, the pool calls onRoom once that has changed.
func (p *pool) RoomFor(most int) (active int, hasRoom bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	active = len(p.running) + len(p.waiting)
	if hasRoom = active <= most && p.alone == 0; !hasRoom {
		p.signalAt = most
	}
	return active, hasRoom
}

func (p *pool) signalRoom() {
	if len(p.running)+len(p.waiting) <= p.signalAt && p.alone == 0 {
		p.signalAt = -1
		go p.onRoom()
	}
}
