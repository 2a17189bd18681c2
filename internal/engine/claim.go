package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/store"
)

// errNotPending ends the job of an entry that the queue had wrongly. No handler sees it.
var errNotPending = errors.New("the entry is no longer pending")

// claimCall claims the next entries of a hash, from when it is sent until it is answered. It runs
// lua/claim.lua once, or as often as a batch needs.
type claimCall struct {
	source *source
	load   *nodeLoad
	places int // in the pool
	idle   int // those of them that have a worker
	want   int // entries
	sent   time.Time
	// These are the counts of the source and the claimer when it was sent.
	heard, writes int
	waitedUntil   int64
	overdue       bool // its places are no longer kept for it
	answered      bool

	// These are set outside the claimer's lock.
	turn      *lockTurn
	parts     []claimPart
	claimed   int
	roundTrip time.Duration
	err       error
}

// claimPart is one run of the script.
type claimPart struct {
	store.ClaimReply
	lease string
	began time.Time // on the replica's clock, no later than the lease did
}

func (c *claimer) startCall(h *source, places, idle int, load *nodeLoad) {
	call := &claimCall{source: h, load: load, places: places, idle: idle, want: places, sent: time.Now(), heard: h.heard, writes: c.writes, turn: h.turn}
	if c.config.Batch > 1 {
		call.want = min(c.config.Batch, c.limit.left()-c.wanted)
	}
	if !h.promisedAt.After(call.sent) {
		call.waitedUntil = h.promised
	}
	h.calls, c.underWay = h.calls+1, c.underWay+1
	c.reserve(call, 1)
	h.spaceCalls(places)

	// A silent node must not keep places that the other nodes' entries could fill.
	lateAfter := 100*time.Millisecond + 4*c.roundTrip
	late := time.AfterFunc(lateAfter, func() {
		c.change(h.hash, func(*source) {
			if !call.answered && !call.overdue {
				call.overdue, h.overdue, load.slow = true, h.overdue+1, true
				c.reserve(call, -1)
			}
		})
	})
	go func() {
		call.err = c.makeCall(call, func() { late.Reset(lateAfter) })
		late.Stop()
		c.change(h.hash, func(*source) { c.finishCall(call) })
	}()
}

// reserve keeps a call's places for it or, with a sign of -1, frees them.
func (c *claimer) reserve(call *claimCall, sign int) {
	c.reserved, c.wanted = c.reserved+sign*call.places, c.wanted+sign*call.want
	call.source.wanted, call.load.calls = call.source.wanted+sign*call.want, call.load.calls+sign
}

// makeCall runs outside the claimer's lock. onAnswer says that the node is not silent.
func (c *claimer) makeCall(call *claimCall, onAnswer func()) (err error) {
	hash := call.source.hash
	if c.config.TryLock != nil && call.turn == nil {
		if call.turn, err = c.locks.enter(c.releasing, hash.Name); call.turn == nil {
			return cmp.Or(err, errLockHeld)
		}
	}
	for bytes := 0; ; onAnswer() {
		request := hash.NewClaim()
		request.Want, request.Idle, request.WaitedUntil = call.places, call.idle, call.waitedUntil
		if c.config.Batch > 1 {
			request.Batch = &store.BatchShape{Size: call.want - call.claimed, Bytes: c.config.Policy.MaxSize - bytes, WaitMS: max(c.config.BatchWait.Milliseconds(), 0)}
		}
		if call.claimed > 0 {
			request.GoesOn = new(call.parts[0].Claims[0].GroupID())
		}
		part, err := c.send(call, request)
		if err != nil {
			return err
		}
		for i := range part.Claims {
			bytes += part.Claims[i].Size() - len(part.Claims[i].Field())
		}
		// A batch goes on only until the first part's lease is due for renewal.
		isTrial, isLate := part.IsTrial || len(part.Trials) > 0, time.Since(call.sent) > c.config.Store.Replica.Terms.Lease/3
		if request.Batch == nil || len(part.Claims) == 0 || part.Queued == 0 || part.IsFull || call.claimed == call.want || isTrial || isLate {
			return nil
		}
	}
}

// send runs the script until it answers, since only the answer tells what it has claimed.
func (c *claimer) send(call *claimCall, request *store.ClaimRequest) (*claimPart, error) {
	hash, part, firstSent := call.source.hash, claimPart{lease: request.Lease}, time.Now()
	err := c.config.Store.Persist(c.releasing, c.Reporter, hash.Name, func(ctx context.Context, _ int) (err error) {
		if c.claims.Err() != nil {
			request.Want = 0
		}
		part.began = time.Now()
		part.ClaimReply, err = hash.Claim(ctx, request, &c.config.Policy)
		if call.roundTrip = time.Since(part.began); part.Repeated {
			part.began = firstSent
		}
		return err
	})
	if err == nil {
		call.parts, call.claimed = append(call.parts, part), call.claimed+len(part.Claims)
	}
	return &part, err
}

func (c *claimer) finishCall(call *claimCall) {
	h := call.source
	call.answered, call.load.slow, h.calls, c.underWay = true, false, h.calls-1, c.underWay-1
	if call.overdue {
		h.overdue--
	} else {
		c.reserve(call, -1)
	}
	if h.turn == nil && call.turn != nil {
		h.turn, c.turns = call.turn, c.turns+1
	}
	if len(call.parts) > 0 {
		c.takeReply(call, &call.parts[len(call.parts)-1].ClaimReply)
	}
	switch {
	case store.IsNotAtWork(call.err):
		h.queued = 0
	case store.IsLasting(call.err):
		c.config.OnBroken(h.hash.Name, call.err)
		h.spacedUntil = time.Now().Add(backoff.Redis.Max)
	case call.err != nil:
		h.spacedUntil = time.Now().Add(min(c.config.Poll, backoff.Redis.Max))
	}
	if call.claimed > 0 {
		c.hold(call)
	}
}

// takeReply learns how the queue stands, unless there has been news of it since the call was sent.
func (c *claimer) takeReply(call *claimCall, reply *store.ClaimReply) {
	h, now := call.source, time.Now()
	c.roundTrip = cmp.Or(c.roundTrip, call.roundTrip)
	c.roundTrip = min(c.roundTrip+(call.roundTrip-c.roundTrip)/8, time.Second)
	c.breakers.see(h.hash, reply.BreakerError, call.sent)

	nextAt := now.Add(time.Duration(min(max(reply.NextAt-reply.Now, 0), time.Hour.Milliseconds())) * time.Millisecond)
	if reply.NextAt != h.promised || call.claimed > 0 {
		h.promised, h.promisedAt = min(reply.NextAt, reply.Now+time.Hour.Milliseconds()), nextAt
	} else if h.promisedAt.After(now) { // The server's clock may stand still.
		nextAt = h.promisedAt
	}
	switch {
	case h.heard != call.heard:
		h.queued = max(h.queued-call.claimed, reply.Queued)
	case reply.Paused:
		h.queued = 0
	case reply.Queued == 0 && reply.BreakerError != nil: // Only a claim shows that another replica has closed it.
		h.queued, h.nextAt = 1, now.Add(backoff.Redis.Max)
	default:
		h.queued, h.nextAt = reply.Queued, nextAt
	}
	if reply.Paused {
		c.pool.Release(h.hash)
	}
}

// hold opens a call's leases, and has its entries run. If the call was overdue and their places are
// taken, they wait in the pool, which gives them back if that takes long.
func (c *claimer) hold(call *claimCall) {
	h, first, parent := call.source, &call.parts[0], c.handlers
	if h.turn != nil {
		parent = h.turn.handlers
	}
	jobs := make([]*job, 0, call.claimed)
	for i := range call.parts {
		if part := &call.parts[i]; len(part.Claims) > 0 {
			l := newLease(parent, call, part, c.config.Store.Replica.Terms.Lease, c.config.Logger)
			c.leases[l] = struct{}{}
			for i := range l.jobs {
				jobs = append(jobs, &l.jobs[i])
			}
		}
	}
	for _, j := range jobs {
		if call.load.bytes += j.size; !j.claim.Runs() || c.claims.Err() != nil || c.limit.left() <= 0 {
			j.cancel(errNotPending)
		}
		c.limit.count(h.hash.Name, j.field, 1)
	}
	h.held += len(jobs)

	tasks, unrun := c.tasksOf(jobs, call, first)
	for i, j := range jobs { // From here on the claims are the finalizer's.
		if j.ctx.Err() == nil && j.claim.NeedsMarks() {
			c.finalizer.Mark(j)
		}
		if i == 0 || j.lease != jobs[i-1].lease {
			c.renewer.Add(j.lease)
		}
		if call.writes != c.writes { // One may have come between the claim and its answer.
			c.finalizer.Check(j)
		}
	}
	c.pool.Add(tasks, c.horizon())
	c.pool.finish(unrun)
}

// tasksOf makes a task of each job, or of a batch. An entry that must run alone leaves its batch. The jobs of a task
// with nothing to run are returned.
func (c *claimer) tasksOf(jobs []*job, call *claimCall, first *claimPart) (tasks []task, unrun []*job) {
	tasks = make([]task, 0, call.places)
	for jobs := range slices.Chunk(jobs, c.config.Batch) {
		at := slices.IndexFunc(jobs, func(j *job) bool { return j.ctx.Err() == nil && j.claim.Alone() })
		for i, j := range jobs {
			if at >= 0 && i != at {
				j.cancel(errNotPending)
			}
		}
		if !slices.ContainsFunc(jobs, func(j *job) bool { return j.ctx.Err() == nil }) {
			unrun = append(unrun, jobs...)
			continue
		}
		group := jobs[0].claim.GroupID()
		tasks = append(tasks, task{jobs: jobs, group: group, takenAt: call.sent, alone: at >= 0, trial: first.IsTrial, groupTrial: slices.Contains(first.Trials, group)})
	}
	return tasks, unrun
}
