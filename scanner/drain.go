package scanner

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/state"
)

const (
	// mostRecounts bounds the closing passes over a hash that keeps growing by entries that need no work.
	mostRecounts = 3
	// claimErrorLife outlasts the time to the next claim call that would meet the same error.
	claimErrorLife = 3 * time.Second
)

// drainPause is between a drain's looks at a hash on which only other replicas have work left.
var drainPause = backoff.Policy{First: 2 * time.Millisecond, Max: 250 * time.Millisecond}

// Count is how a drain has left one hash.
type Count struct {
	Hash  string
	Tally state.Tally
}

// drainRequest asks a watch to answer once its hash has no work left. A closing one also has it read the
// whole hash, unless Redis has told of no write since the last pass began, and answer at once if work turns up.
type drainRequest struct {
	closing bool
	answer  chan drainAnswer
}

type drainAnswer struct {
	isDrained bool
	tally     state.Tally
	err       error // lasting
}

// draining is a watch's part in a drain.
type draining struct {
	isAsked bool
	request *drainRequest
	fence   string // when the hash was last found to have no work
	looks   int
	told    sync.Once // that it waits for others
	// lastPass is the value of passes.ended that a closing request waits for. hasTidied says that a tidying has ended since it came.
	lastPass  int
	hasTidied bool
	recounts  int

	isBlocked     bool  // the last step has failed
	err, claimErr error // lasting
	claimFailedAt time.Time
}

// hearOfDrain also calls for the pass that a closing request needs.
func (w *watch) hearOfDrain(n news) {
	d, p := &w.draining, &w.passes
	if n.broken != nil {
		d.claimErr, d.claimFailedAt = n.broken, time.Now()
	}
	if n.drain == nil {
		return
	}
	d.isAsked, d.request, d.looks, d.lastPass, d.hasTidied = true, n.drain, 0, p.ended, false
	if !d.isClosing() {
		return
	}
	if p.owed != none || !w.tracked || w.summary.Unknown() > 0 && p.current == nil {
		p.owe(urgent)
		p.current = nil
	}
	if p.notBefore = (time.Time{}); p.owed != none || p.current != nil {
		d.lastPass++
	}
}

func (d *draining) isClosing() bool { return d.request != nil && d.request.closing }

// pause is the time until a watch asks again about another replica's work. It is the usual one unless a drain waits for that.
func (d *draining) pause(usual time.Duration) time.Duration {
	if d.request == nil {
		return usual
	}
	d.looks++
	return min(drainPause.Delay(d.looks), usual)
}

// Idle says that the replica holds nothing of a hash, and has found its queue empty. A drain looks at it then.
func (s *Scanner) Idle(hash string) { s.tell(hash, func(n *news) { n.look = true }) }

// Broken says that claims on a hash meet an error that will not pass. A drain goes on without that hash.
func (s *Scanner) Broken(hash string, err error) { s.tell(hash, func(n *news) { n.broken = err }) }

// hasWork reports whether the hash is known to have a run ahead of it or under way. A later start time does not count.
func (w *watch) hasWork() bool {
	s, current, rules := &w.summary, w.passes.current, w.hash.View().Rules
	// Children and entries that are to be deleted at once may have been put off for a moment.
	isSoon := func(at int64) bool { return at != 0 && at < s.Now+time.Second.Milliseconds() }
	if rules.Split != "" && isSoon(s.NextDue) || rules.DeleteDone && !s.Paused && isSoon(s.NextDeletion) {
		return true
	}
	return s.Queued > 0 && !s.HeldUp || w.passes.leftUnqueued || s.Counts.Open() > 0 || current != nil && (current.findsWork || current.unqueued)
}

// serveDrain answers a request, if it can be.
func (w *watch) serveDrain() {
	d, p, s := &w.draining, &w.passes, &w.summary
	if d.request == nil {
		return
	}
	answer := drainAnswer{err: d.err}
	if time.Since(d.claimFailedAt) < claimErrorLife {
		answer.err = errors.Join(d.err, d.claimErr)
	}
	hasNews := d.isBlocked || len(w.named.list) > 0 || !w.lookAt.After(time.Now()) || w.isGone()
	switch {
	case answer.err != nil:
		answer.isDrained = true
	case hasNews:
		return
	case d.isClosing() && w.hasWork():
	case w.hasWork():
		if s.Queued == 0 && s.Counts.Dependent() == s.Counts.Open() && s.Counts.Open() > 0 {
			d.told.Do(func() { w.config.Reporter.DrainWaits(w.hash.Name, w.hash.View().Rules.Settings) })
		}
		if s.Queued == 0 {
			w.lookAt = earliest(w.lookAt, time.Now().Add(d.pause(drainPause.Max)))
		}
		return
	case w.hasMoved:
		w.lookAt = time.Time{}
		return
	case !d.isClosing():
		if d.fence = s.Fence; p.current != nil && s.Unknown() > 0 {
			return
		}
	case p.ended < d.lastPass || (p.tidying != nil || p.wantsTidy) && !d.hasTidied:
		return
	default:
		if s.Unknown() > 0 {
			d.recounts++
		}
		answer.isDrained = s.Fence == d.fence && (s.Unknown() <= 0 || d.recounts >= mostRecounts)
		answer.tally = s.Tally(w.hash.View().Rules, 0)
	}
	d.request.answer <- answer
	d.request = nil
}

// ask makes a request of each watch, and returns their answers. A watch that has ended gives none: its hash may be back.
func (s *Scanner) ask(watches []*watch, closing bool) []drainAnswer {
	requests, answers := make([]*drainRequest, len(watches)), make([]drainAnswer, len(watches))
	for i, w := range watches {
		requests[i] = &drainRequest{closing, make(chan drainAnswer, 1)}
		w.tell(func(n *news) { n.drain = requests[i] })
	}
	for i, w := range watches {
		select {
		case answers[i] = <-requests[i].answer:
		case <-w.ended:
		}
	}
	return answers
}

// Drain returns once no hash has work left, by a pass that began after the last write to it. A hash with a
// lasting error is left out, and its error is returned. It fails with the context's error if the scanner stops first.
func (s *Scanner) Drain() ([]Count, error) {
	ctx, config := s.running, &s.config
	search := func(find func(context.Context, time.Duration) error) error {
		return config.Store.Persist(ctx, config.Reporter, "", func(context.Context, int) error { return find(ctx, 0) })
	}
	if err := search(s.discoverOrphans); err != nil {
		return nil, errors.Join(ctx.Err(), err)
	}
	for ctx.Err() == nil {
		before := s.all()
		s.ask(before, false)
		if err := search(s.discover); err != nil {
			return nil, errors.Join(ctx.Err(), err)
		}
		var checks errgroup.Group
		for _, n := range s.assignNodes() {
			checks.Go(func() error { return n.check(ctx) })
		}
		if checks.Wait() != nil { // A write may have gone untold.
			backoff.Sleep(ctx, s.tick())
			continue
		}

		watches := s.all()
		if !slices.Equal(before, watches) {
			continue
		}
		answers := s.ask(watches, true)
		if !slices.ContainsFunc(answers, func(a drainAnswer) bool { return !a.isDrained }) && ctx.Err() == nil {
			return summarize(watches, answers)
		}
	}
	return nil, ctx.Err()
}

func summarize(watches []*watch, answers []drainAnswer) (counts []Count, err error) {
	for i, a := range answers {
		if err = errors.Join(err, a.err); a.tally != nil {
			counts = append(counts, Count{watches[i].hash.Name, a.tally})
		}
	}
	return counts, err
}
