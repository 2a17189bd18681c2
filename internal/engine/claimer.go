package engine

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/store"
)

const (
	mostHashCalls, mostNodeCalls = 8, 32
	// mostAhead and mostAheadBytes bound what is claimed beyond the idle workers.
	mostAhead, mostAheadBytes = 4 * store.BatchSize, 8 << 20
	// rateStep is the longest pause between claim calls under a rate. It is well within the slack, and
	// calls do not wait for each other, so the rate is reached however far away Redis is.
	rateStep = 25 * time.Millisecond
)

// claimer decides when to claim how much from which hash: as much as the pool can soon start. It is safe for concurrent use.
type claimer struct {
	*Engine
	// releasing ends shortly after claiming does, so that entries claimed at the last moment can still be given back.
	releasing context.Context

	mu        sync.Mutex
	changed   sync.Cond
	sources   map[*store.Hash]*source
	lines     lines
	leases    map[*lease]struct{}
	limit     *limit
	roundTrip time.Duration // of claim calls, of late
	underWay  int           // calls
	turns     int           // the locks that it has, or is releasing
	reserved  int           // the places in the pool that those calls may fill
	wanted    int           // the entries that they may claim
	writes    int           // how often producers' writes were heard of
}

// source is what the claimer knows of one hash's queue.
type source struct {
	hash   *store.Hash
	queued int // as last heard
	wanted int // of those, by the calls under way
	heard  int // counts what has been heard of the queue, so that an answer does not undo later news

	calls, overdue int // under way, and those of them that are late
	held           int
	inLine         bool
	turn           *lockTurn // the hash's lock, under Config.TryLock

	nextAt, spacedUntil time.Time // no call is made before either: by Redis's word, and by the rate
	timer               *time.Timer
	// promised is a time at which Redis has said that a claim can get something, and promisedAt that time on the replica's clock.
	promised   int64
	promisedAt time.Time
}

func newClaimer(e *Engine) *claimer {
	releasing, end := context.WithCancel(e.calls)
	c := &claimer{Engine: e, releasing: releasing, sources: map[*store.Hash]*source{}, lines: lines{loads: map[*store.Node]*nodeLoad{}}, leases: map[*lease]struct{}{}, limit: newLimit(e.config.Limit)}
	c.changed.L = &c.mu
	context.AfterFunc(e.claims, func() {
		time.AfterFunc(lastWords, end)
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, h := range c.sources {
			c.update(h)
		}
		c.changed.Broadcast()
	})
	return c
}

// Wait returns once claiming has ended, and nothing is held.
func (c *claimer) Wait() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.claims.Err() == nil || c.underWay > 0 || len(c.leases) > 0 || c.turns > 0 {
		c.changed.Wait()
	}
}

// change edits what is known of a hash, and makes the calls that follow from that.
func (c *claimer) change(hash *store.Hash, edit func(*source)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.sources[hash]
	if h == nil {
		h = &source{hash: hash}
		c.sources[hash] = h
	}
	edit(h)
	c.update(h)
	c.startCalls()
	c.endTurn(h)
	c.changed.Broadcast()
}

// Queued has the claimer ask at once, whatever Redis has said before: a limit may have changed too.
func (c *claimer) Queued(hash *store.Hash, entries int) {
	c.change(hash, func(h *source) { h.queued, h.heard, h.nextAt = entries, h.heard+1, time.Time{} })
}

// Started says that a job's handler is about to run. The last that the limit allows ends the claims.
func (c *claimer) Started(j *job) {
	if c.limit == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.limit.start(j.lease.hash.Name, j.field) {
		c.stopClaims()
	}
}

// Settled says that outcomes are stored, or lost.
func (c *claimer) Settled(s settlement) {
	c.change(s.lease.hash, func(h *source) {
		h.held, s.lease.load.bytes = h.held-s.entries, s.lease.load.bytes-s.bytes
		for _, field := range s.unstarted {
			c.limit.count(h.hash.Name, field, -1)
		}
		if s.isLast {
			delete(c.leases, s.lease)
		}
		if s.requeued > 0 || s.lease.freesPlaces {
			h.queued, h.heard, h.nextAt = h.queued+s.requeued, h.heard+1, time.Time{}
		}
	})
}

// freesPlaces reports whether other entries may be waiting for a held one to end.
func freesPlaces(v *store.View) bool {
	return v.Limits().MaxActive > 0 || v.IsLimited() && v.Rules.HasLanes()
}

// Written has the finalizer check the held entries among these fields, or with none all of the hash's.
func (c *claimer) Written(hash string, fields []string) {
	if c.config.Store.Replica.Settings.OnChange != state.Restart {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writes++
	for l := range c.leases {
		for i := range l.jobs {
			if j := &l.jobs[i]; l.hash.Name == hash && (len(fields) == 0 || slices.Contains(fields, j.field)) {
				c.finalizer.Check(j)
			}
		}
	}
}

// update follows every change to a hash: it puts it in line, sets a time for that, or forgets it.
func (c *claimer) update(h *source) {
	if h.timer != nil {
		h.timer.Stop()
	}
	switch wait := h.wait(); {
	case h.inLine:
	case (h.queued <= 0 || c.claims.Err() != nil) && h.calls == 0 && h.held == 0:
		c.endTurn(h)
		delete(c.sources, h.hash)
		c.config.OnIdle(h.hash.Name)
	case !c.mayCall(h):
	case wait > 0:
		h.timer = time.AfterFunc(wait, func() { c.change(h.hash, func(*source) {}) })
	default:
		c.lines.join(h, h.hash.Node())
	}
	if c.claims.Err() != nil {
		c.endTurn(h)
	}
}

func (h *source) wait() time.Duration { return max(time.Until(h.nextAt), time.Until(h.spacedUntil)) }

// mayCall reports whether a hash has entries to claim, and waits for no answer: to a call that is
// overdue, or to outcomes that pile up because Redis is not taking them.
func (c *claimer) mayCall(h *source) bool {
	workers, batch := c.config.Workers, c.config.Batch
	pilesUp := h.held >= 2*workers*batch && h.held >= 2*(workers+c.ahead(h))*batch
	// A batch that takes several calls would compete with the next for its entries.
	isAlone := batch > store.BatchSize || c.config.TryLock != nil && h.turn == nil
	return h.queued > h.wanted && h.calls < mostHashCalls && (h.calls == 0 || !isAlone) && h.overdue == 0 && !pilesUp && !h.turn.isLost()
}

// horizon is how far the claimer looks ahead: a few round trips, and enough for calls to be worth their cost.
func (c *claimer) horizon() time.Duration { return 20*time.Millisecond + 3*c.roundTrip }

// ahead is how many tasks may be claimed beyond the idle workers: those that they will start
// within the horizon, going by their recent pace. Limits count claims, and hold for the handlers'
// starts only if nothing is claimed ahead. The same goes for the exact order of a lone worker.
func (c *claimer) ahead(h *source) int {
	if v := h.hash.View(); v.IsLimited() || c.limit != nil || v.Rules.OrderBy != "" && c.config.Workers == 1 {
		return 0
	}
	return min(c.pool.Pace().capacity(c.config.Workers, c.horizon()), max(mostAhead/c.config.Batch, 1))
}

// dispatch is for when the pool has room.
func (c *claimer) dispatch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.startCalls()
}

// startCalls makes claim calls for as long as the pool has room, and some hash has entries.
func (c *claimer) startCalls() {
	for c.claims.Err() == nil {
		h, load := c.lines.next()
		if h == nil {
			return
		}
		want, idle, goOn := c.want(h, load)
		if !goOn {
			return
		}
		if c.lines.advance(load); want > 0 {
			c.startCall(h, want, idle, load)
		}
		c.update(h)
	}
}

// want is how many tasks to ask of the hash whose turn it is, and for how many of them a worker is idle. Without
// goOn, nobody's turn comes until something has changed.
func (c *claimer) want(h *source, load *nodeLoad) (want, idle int, goOn bool) {
	if !c.mayCall(h) || h.wait() > 0 {
		return 0, 0, true
	}
	most, ahead := min(h.queued-h.wanted, store.BatchSize, c.limit.left()-c.wanted), c.ahead(h)
	if rate := h.hash.View().Limits().Rate; rate > 0 {
		most = min(most, 1+int(rate*store.RateSlack.Seconds()))
	}
	if load.slow || c.config.Batch > 1 {
		most = min(most, 1)
	}
	if load.bytes >= mostAheadBytes {
		ahead = 0
	}

	// While every worker has an entry, it pays to wait for room for a larger call.
	worthwhile := max(min(most, ahead/2), 1)
	active, hasRoom := c.pool.RoomFor(max(c.config.Workers+ahead-worthwhile, c.config.Workers-1) - c.reserved)
	idle = max(c.config.Workers-active-c.reserved, 0)
	return min(most, c.config.Workers+ahead-active-c.reserved), idle, hasRoom && most > 0
}

// spaceCalls puts off the hash's next call until the rate has more to give. Replicas take turns by chance.
func (h *source) spaceCalls(claims int) {
	if rate := h.hash.View().Limits().Rate; rate > 0 {
		gap := time.Duration(min(float64(claims)/rate, rateStep.Seconds()) * float64(time.Second))
		h.spacedUntil = time.Now().Add(gap - rand.N(gap/3+1))
	}
}
