package scanner

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/notify"
	"github.com/hashclaim/hashclaim/internal/store"
)

const (
	// afterOutage is how long expired leases are left alone once Redis is back: their holders were
	// probably cut off too, and are about to deliver their results.
	afterOutage = 1500 * time.Millisecond
	// stalledPause follows a look that has found something due, and could not move it.
	stalledPause = 50 * time.Millisecond
	// brokenPause, for each hash, keeps the tries on many that cannot be worked on to about 3% of Redis's time.
	brokenPause = 2 * time.Millisecond
	// lingering is how long a call may go on once the scanner has stopped, so that none lands after the replica has left.
	lingering = 500 * time.Millisecond
)

// never is the time of what is not planned.
var never = time.Now().Add(200 * 365 * 24 * time.Hour)

func nowIf(isDue bool) time.Time {
	if isDue {
		return time.Time{}
	}
	return never
}

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// watch follows one hash. The goroutine in run owns all but its news.
type watch struct {
	*Scanner
	hash   *store.Hash
	number int // in the order in which the hashes were added
	ended  chan struct{}

	newsLock   sync.Mutex
	news       news
	told       notify.Signal
	hasBacklog atomic.Bool

	node     *node
	tracked  bool
	summary  store.Summary // as last read, but for the length, which a probe may have shown since
	hasMoved bool          // it has moved entries since its last look, which a page that was read ahead does not show either
	isNew    bool          // it exists, and has no keys of ours
	bytes    int           // of its last page

	lookAt    time.Time
	named     fieldSet
	mustJoin  bool
	passes    passes
	draining  draining
	failures  int
	takeovers time.Time // from when expired leases are taken over
}

func (w *watch) run() {
	defer close(w.ended)
	calls, endCalls := context.WithCancel(context.WithoutCancel(w.running))
	defer endCalls()
	defer context.AfterFunc(w.running, func() { time.AfterFunc(lingering, endCalls) })()
	defer w.giveUpTurn(calls)

	timer := time.NewTimer(time.Until(never))
	defer timer.Stop()
	for notBefore := (time.Time{}); ; {
		select {
		case <-w.told:
		case <-timer.C:
		case <-w.running.Done():
			return
		}
		if w.hear(w.takeNews()); w.node == nil || w.running.Err() != nil {
			continue
		}
		if !notBefore.After(time.Now()) {
			err := w.step(calls)
			if (errors.Is(err, errRemoved) || errors.Is(err, store.ErrWrongType)) && !w.hash.Named && w.forget() {
				return
			}
			notBefore = time.Now().Add(w.afterStep(err))
		}
		w.serveDrain()
		timer.Reset(max(time.Until(w.nextStepAt()), time.Until(notBefore)))
	}
}

func (w *watch) hear(n news) {
	w.node, w.tracked = n.node, n.tracked
	if p := n.probe; p != nil {
		w.isNew = p.Length > 0 && !p.HasKeys
		if w.summary.Length = p.Length; p.Refused { // A read will say why.
			w.summary.Length = 1
		}
	}
	if n.look || n.rescan {
		w.lookAt = time.Time{}
	}
	if n.wasAway {
		w.spareLeases(0)
	}
	w.mustJoin = w.mustJoin || n.fleetChanged
	w.passes.hear(n.written, n.rescan || !w.named.add(n.fields.list), len(n.fields.list) > 0)
	w.hearOfDrain(n)
}

// duties are the calls that a watch makes, each with the time from which it is due.
var duties = [...]struct {
	dueAt func(*watch) time.Time
	do    func(*watch, context.Context) error
}{
	{func(w *watch) time.Time { return nowIf(w.isGone()) }, (*watch).remove},
	{func(w *watch) time.Time { return nowIf(w.mustJoin || !w.hash.View().Works()) }, (*watch).join},
	{func(w *watch) time.Time { return nowIf(len(w.named.list) > 0) }, (*watch).readNamed},
	{func(w *watch) time.Time { return w.lookAt }, (*watch).readDue},
	{(*watch).nextPageAt, (*watch).scan},
	{(*watch).nextTidyAt, (*watch).tidy},
}

// step does each duty that is due, and none twice, so that none holds up the others.
func (w *watch) step(ctx context.Context) error {
	weight := int64(min(max(w.bytes, w.summary.Length<<8, mostReadBytes/64), mostReadBytes/2))
	if w.nextStepAt().After(time.Now()) || w.node.reads.Acquire(w.running, weight) != nil {
		return nil
	}
	defer w.node.reads.Release(weight)
	for _, duty := range duties {
		if duty.dueAt(w).After(time.Now()) {
			continue
		}
		timed, cancel := context.WithTimeout(ctx, w.config.Store.Timeout(w.failures))
		err := duty.do(w, timed)
		if cancel(); err != nil || w.running.Err() != nil {
			return err
		}
	}
	return nil
}

func (w *watch) nextStepAt() time.Time {
	at := nowIf(w.failures > 0)
	for _, duty := range duties {
		at = earliest(at, duty.dueAt(w))
	}
	return at
}

// afterStep reports what has become of a step, and returns how long to leave the hash alone.
func (w *watch) afterStep(err error) (pause time.Duration) {
	reporter, name := w.config.Reporter, w.hash.Name
	waits, isWaiting := errors.AsType[store.WaitError](err)
	if w.draining.err, w.draining.isBlocked = nil, err != nil; store.IsLasting(err) {
		w.draining.err = err
	}
	switch {
	case errors.Is(err, store.ErrGone):
		w.summary.Length = 0
		fallthrough
	case errors.Is(err, store.ErrSettingsChanged) || errors.Is(err, errRemoved):
		w.lookAt = time.Time{}
		return 0
	case err == nil && w.failures > 0:
		w.failures = 0
		reporter.CallWorked(name)
		fallthrough
	case err == nil:
		return 0
	case isWaiting:
		reporter.Waits(name, waits.Reason)
		pause = w.tick()
	default:
		if w.failures++; w.draining.isAsked { // The call may have put off due fields, and not moved them.
			w.passes.owe(routine)
		}
		reporter.CallFailed(name, err)
		pause = backoff.Redis.Delay(w.failures)
	}
	if w.mustJoin = isWaiting || w.mustJoin; isWaiting || store.IsLasting(err) {
		w.mu.Lock()
		defer w.mu.Unlock()
		return max(pause, time.Duration(len(w.watches))*brokenPause)
	}
	w.spareLeases(pause)
	return pause
}

// spareLeases puts off takeovers until a while after this pause. Calls that fail only now and then must not do that for ever.
func (w *watch) spareLeases(pause time.Duration) {
	if w.failures > 1 || time.Since(w.takeovers) > afterOutage {
		w.takeovers = time.Now().Add(pause + afterOutage)
	}
}

// isGone reports whether the hash is a matched one that was empty when it was last seen, with nothing held.
func (w *watch) isGone() bool {
	return !w.hash.Named && w.summary.Length == 0 && w.summary.NextExpiry <= w.summary.Now
}

var errRemoved = errors.New("the hash is gone, and so are our keys for it")

// remove fails with errRemoved once it has removed our keys for a matched hash that is gone.
func (w *watch) remove(ctx context.Context) error {
	tidying, err := w.hash.Tidy(ctx, store.NewTidying())
	if err == nil && tidying.IsGone {
		return errRemoved
	}
	w.lookAt = time.Time{}
	backoff.Sleep(ctx, shortestTick) // Another task still uses them, or the hash is back.
	return err
}

// forget ends the watch, unless there is news of the hash.
func (w *watch) forget() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.told) > 0 {
		return false
	}
	delete(w.watches, w.hash.Name)
	w.config.Reporter.Gone(w.hash.Name)
	return true
}

// join has the replica listed among those of the hash. Any later call does that again if the settings have changed.
func (w *watch) join(ctx context.Context) (err error) {
	switch {
	case w.hash.View().Works() && !w.draining.isBlocked && !w.hash.IsOutOfDate(ctx):
		w.mustJoin = false
		return nil
	case w.isNew:
		_, err = w.hash.JoinNew(ctx)
		w.lookAt = never // Nothing can be due.
	default:
		_, err = w.hash.Join(ctx)
		w.lookAt = time.Time{}
	}
	if w.isNew, w.mustJoin = false, err != nil; err == nil {
		w.config.Reporter.Waits(w.hash.Name, "")
	}
	return err
}

func (w *watch) readNamed(ctx context.Context) error {
	page, err := w.hash.Read(ctx, w.named.list)
	if err != nil {
		return err
	}
	fields := w.named.list[:len(page.Entries)]
	w.named.drop(len(fields))
	if _, err = w.reconcile(ctx, &page, byName, nil); err != nil {
		w.named.add(fields)
	}
	return err
}

// readDue also shows how the hash stands, so it follows every change to our keys.
func (w *watch) readDue(ctx context.Context) error {
	page, err := w.hash.ReadDue(ctx, w.takeovers.After(time.Now()))
	if err != nil {
		return err
	}
	looked, err := w.lookAtChildren(&page)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), w.config.Store.Timeout(w.failures))
	defer cancel()
	w.lookAt, w.hasMoved = never, looked > 0
	made, err := w.reconcile(ctx, &page, byTime, nil)
	if stalled := time.Now().Add(stalledPause); looked > 0 {
		w.lookAt = time.Time{}
	} else if made.changes == 0 && !w.lookAt.After(time.Now()) {
		w.lookAt = stalled
	}
	if w.passes.judgeWrites(&w.summary); w.summary.Queued > 0 && !w.summary.Paused {
		w.config.Listener.Queued(w.hash, w.summary.Queued)
	}
	return err
}

// takeSummary follows every read.
func (w *watch) takeSummary(page *store.Page) {
	if page.Paused != w.summary.Paused {
		w.config.Reporter.Paused(w.hash.Name, page.Paused)
		if page.Paused {
			w.config.Listener.Release(w.hash)
		}
	}
	// Our keys for a named hash outlast its entries.
	if was := &w.summary; w.hash.Named && page.Length == 0 && page.Fence == "" && was.Fence != "" && was.Queued+was.Counts.Open() > 0 {
		w.config.Reporter.HashVanished(w.hash.Name)
	}
	w.summary, w.bytes = page.Summary, max(page.Bytes, w.bytes/2)
	if w.lookBy(page.NextDue); !page.Paused {
		w.lookBy(page.NextDeletion)
	}
	w.lookBy(page.NextExpiry)
	w.hasBacklog.Store(page.Queued > mostFields)
	w.passes.takeSummary(&w.summary)
}

// lookBy brings the next look forward to a time on Redis's clock, unless that is 0.
func (w *watch) lookBy(at int64) {
	if at != 0 {
		w.lookAt = earliest(w.lookAt, time.Now().Add(time.Duration(min(at-w.summary.Now, time.Hour.Milliseconds()))*time.Millisecond))
	}
}
