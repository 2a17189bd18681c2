package claim

import (
	"context"
	"sync"
)

// pool is the workers, and the count of what the replica holds. An entry is held from its claim
// until Redis has its outcome, but takes up a worker only while its handler runs.
type pool struct {
	workers int
	tasks   chan *task
	handle  func(*task)
	exited  sync.WaitGroup

	mu            sync.Mutex
	running, held int
	changed       chan struct{} // closed at the next drop in a count; nil while nobody waits for that
	drained       chan struct{} // the same for a drop to 0
}

func newPool(workers int, handle func(*task)) *pool {
	p := &pool{workers: workers, tasks: make(chan *task, workers), handle: handle}
	for range workers {
		p.exited.Go(p.work)
	}
	return p
}

func (p *pool) work() {
	closed := false
	defer func() {
		if !closed { // A handler has called runtime.Goexit.
			p.drop(1, 0)
			p.exited.Go(p.work)
		}
	}()
	for t := range p.tasks {
		p.handle(t)
		p.drop(1, 0)
	}
	closed = true
}

func (p *pool) close() {
	close(p.tasks)
	p.exited.Wait()
}

func (p *pool) hold(entries int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held += entries
}

func (p *pool) start(t *task) {
	p.mu.Lock()
	p.running++
	p.mu.Unlock()
	p.tasks <- t
}

// settle says that entries are held no longer.
func (p *pool) settle(entries int) { p.drop(0, entries) }

func (p *pool) drop(running, held int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running -= running
	p.held -= held
	announce(&p.changed)
	if p.running == 0 {
		announce(&p.drained)
	}
}

func announce(c *chan struct{}) {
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
