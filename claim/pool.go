package claim

import (
	"context"
	"sync"
)

// pool is the workers, and the count of what the replica holds. An entry is held from its claim
// until Redis has its outcome, but takes up a worker only while its handler runs.
//
// A worker that takes a task starts one more if others wait, and ends when none does. So slow
// handlers all start at once, and quick ones share a few goroutines.
type pool struct {
	workers int
	handle  func(*task)
	exited  sync.WaitGroup

	mu            sync.Mutex
	waiting       []*task
	summoned      bool          // a new worker has yet to take its first task
	running, held int           // those that wait count as running
	changed       chan struct{} // closed at the next drop in a count; nil while nobody waits for that
	drained       chan struct{} // the same for a drop to 0
}

func (p *pool) work() {
	t := p.next(true)
	defer func() {
		if t != nil { // A handler has called runtime.Goexit.
			p.drop(1, 0)
		}
	}()
	for ; t != nil; t = p.next(false) {
		p.handle(t)
	}
}

// next ends a worker's last task, unless it is new, and gives it another if one waits.
func (p *pool) next(isNew bool) (t *task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if isNew {
		p.summoned = false
	} else {
		p.running--
	}
	if len(p.waiting) > 0 {
		t, p.waiting[0], p.waiting = p.waiting[0], nil, p.waiting[1:]
		p.summon()
	}
	if len(p.waiting) == 0 { // Not sooner, or the next claim would be for the first few that ended.
		p.announce()
	}
	return t
}

func (p *pool) summon() {
	if len(p.waiting) > 0 && !p.summoned {
		p.summoned = true
		p.exited.Go(p.work)
	}
}

func (p *pool) hold(entries int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held += entries
}

func (p *pool) start(tasks []*task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running += len(tasks)
	p.waiting = append(p.waiting, tasks...)
	p.summon()
}

// settle says that entries are held no longer.
func (p *pool) settle(entries int) { p.drop(0, entries) }

func (p *pool) drop(running, held int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running -= running
	p.held -= held
	p.announce()
}

func (p *pool) announce() {
	closeSignal(&p.changed)
	if p.running == 0 {
		closeSignal(&p.drained)
	}
}

func closeSignal(c *chan struct{}) {
	if *c != nil {
		close(*c)
		*c = nil
	}
}

// free is the idle workers, but none once outcomes pile up because Redis is not taking them.
func (p *pool) free() int { return min(p.workers-p.running, 2*p.workers-p.held) }

func (p *pool) empty() bool { return p.running == 0 && p.held == 0 }

// room is how many entries can start now, and whether the replica holds nothing.
func (p *pool) room() (room int, empty bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.free(), p.empty()
}

func (p *pool) busy() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.running
}

func (p *pool) waitRoom(ctx context.Context) {
	p.wait(ctx, &p.changed, func() bool { return p.free() > 0 })
}

func (p *pool) waitIdle(ctx context.Context) {
	p.wait(ctx, &p.drained, func() bool { return p.running == 0 })
}

func (p *pool) waitEmpty(ctx context.Context) { p.wait(ctx, &p.drained, p.empty) }

func (p *pool) wait(ctx context.Context, signal *chan struct{}, met func() bool) {
	for ctx.Err() == nil {
		p.mu.Lock()
		if met() {
			p.mu.Unlock()
			return
		}
		if *signal == nil {
			*signal = make(chan struct{})
		}
		changed := *signal
		p.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
