package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/store"
)

const (
	// linger is how long an outcome waits for the others of its lease, to share a call with them.
	linger = 10 * time.Millisecond

	mostFinalizeCalls = 4 // on one hash

	// A large change that keeps failing may be too much for the link. It goes on trying, but others no longer wait for it.
	triesBeforeMakingWay = 4
)

// write is something to store for a job.
type write struct {
	job     *job
	kind    writeKind
	inDoubt bool          // see store.FinalizeRequest
	at      int64         // the time for its marks
	made    chan struct{} // if not nil, it is closed once the write is stored
}

type writeKind int

const (
	writeOutcome writeKind = iota
	writeMarks
	writeMarksAndRecord // after the record was lost
	writeStart
	writeReport
	writeNothing // to learn whether a producer has written
)

// settlement is entries of one lease that are held no longer.
type settlement struct {
	lease          *lease
	entries, bytes int
	isLast         bool
	requeued       int      // how many of them are pending again
	unstarted      []string // the fields of those that no handler has had
}

// finalizer stores outcomes, in batches. It also stores reports and refreshes marks, so that no two writes race on an
// entry. It is safe for concurrent use.
type finalizer struct {
	store     *store.Store
	reporter  *Reporter
	onSettled func(settlement)
	then      Then
	target    atomic.Pointer[store.Target]
	calls     context.Context // once it ends, outcomes no longer wait for Redis, and count as lost

	// New writes have a lock of their own, so that no worker waits while a batch is worked out.
	newLock   sync.Mutex
	newWrites []write
	isUrgent  bool
	timer     *time.Timer // takes them

	mu     sync.Mutex // also guards each job's claim, once the job is in the pool
	hashes map[*store.Hash]*pendingWrites
}

type pendingWrites struct {
	writes []write
	calls  int
}

func newFinalizer(calls context.Context, config *Config, reporter *Reporter) *finalizer {
	f := &finalizer{store: config.Store, then: config.Then, calls: calls, reporter: reporter, hashes: map[*store.Hash]*pendingWrites{}}
	f.timer = time.AfterFunc(linger, f.takeWrites)
	f.target.Store(config.Then.Target)
	return f
}

// Finish stores a job's outcome.
func (f *finalizer) Finish(j *job) {
	j.finished.Store(true)
	j.cancel(nil)
	// Under a limit on active entries, another is waiting for this one's place.
	f.add(write{job: j}, j.lease.unfinished.Add(-1) == 0 || j.lease.freesPlaces)
}

// Mark writes the inline marks that the claim script has left out. The job's handler waits for that.
func (f *finalizer) Mark(j *job) {
	j.refreshing.Store(true)
	f.writeFirst(write{job: j, kind: writeMarks, at: j.lease.claimedAt})
}

// RecordStart implements finisher.
func (f *finalizer) RecordStart(j *job) { f.writeFirst(write{job: j, kind: writeStart}) }

func (f *finalizer) writeFirst(w write) {
	w.made = make(chan struct{})
	w.job.written = w.made
	f.add(w, true)
}

// Refresh implements refresher.
func (f *finalizer) Refresh(j *job, now int64, restore bool) {
	kind := writeMarks
	if restore {
		kind = writeMarksAndRecord
	}
	if !j.finished.Load() && j.refreshing.CompareAndSwap(false, true) {
		f.add(write{job: j, kind: kind, at: now}, false)
	}
	f.Check(j)
}

// WriteReport implements reportWriter.
func (f *finalizer) WriteReport(j *job, isAwaited bool) {
	f.add(write{job: j, kind: writeReport}, isAwaited)
}

// Check cancels a job if a producer has changed its entry, under state.Restart.
func (f *finalizer) Check(j *job) {
	if f.store.Replica.Settings.OnChange == state.Restart && j.ctx.Err() == nil && j.checking.CompareAndSwap(false, true) {
		f.add(write{job: j, kind: writeNothing}, false)
	}
}

// add has a write sent at once, or else after a moment in which others may join it.
func (f *finalizer) add(w write, isUrgent bool) {
	f.newLock.Lock()
	defer f.newLock.Unlock()
	f.newWrites = append(f.newWrites, w)
	if isUrgent && !f.isUrgent {
		f.isUrgent = true
		go f.takeWrites()
	} else if len(f.newWrites) == 1 {
		f.timer.Reset(linger)
	}
}

func (f *finalizer) takeWrites() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.newLock.Lock()
	writes := f.newWrites
	f.newWrites, f.isUrgent = nil, false
	f.newLock.Unlock()

	touched := map[*store.Hash]bool{}
	for _, w := range writes {
		pending := f.pendingFor(w.job.lease.hash)
		pending.writes, touched[w.job.lease.hash] = append(pending.writes, w), true
	}
	for hash := range touched {
		f.sendAll(hash)
	}
}

func (f *finalizer) pendingFor(hash *store.Hash) *pendingWrites {
	if f.hashes[hash] == nil {
		f.hashes[hash] = &pendingWrites{}
	}
	return f.hashes[hash]
}

// batch is one call of lua/finalize.lua.
type batch struct {
	hash    *store.Hash
	request store.FinalizeRequest
	writes  []write
	effects []state.Effect
	leases  map[*lease]int // how many of each one's outcomes it has
}

func (f *finalizer) sendAll(hash *store.Hash) {
	pending := f.pendingFor(hash)
	for pending.calls < mostFinalizeCalls {
		b := pending.nextBatch(f.target.Load(), f.store.Budget.ToSend())
		if len(b.writes) == 0 {
			break
		}
		b.hash, pending.calls = hash, pending.calls+1
		go f.send(b)
	}
	if pending.calls == 0 && len(pending.writes) == 0 {
		delete(f.hashes, hash)
	}
}

// nextBatch takes the writes that fit one call. A lease's changes are in one call at a time, so
// that the call with its last can close it. A call has one change of an entry, since each goes by the record from before the call.
func (p *pendingWrites) nextBatch(target *store.Target, budget int) *batch {
	room := min(len(p.writes), store.BatchSize)
	b := &batch{leases: map[*lease]int{}, writes: make([]write, 0, room), effects: make([]state.Effect, 0, room)}
	b.request.Changes = make([]state.Change, 0, room)
	size, isFull, running := 0, false, map[*job]bool{}
	p.writes = slices.DeleteFunc(p.writes, func(w write) bool {
		if isFull || w.job.lease.writing || running[w.job] {
			return false
		}
		if w.fitOutput(target) {
			b.request.Target = target
		}
		change, effect, needed := w.change()
		if !needed {
			return true
		}
		if size += change.Size(); size > budget && len(b.writes) > 0 {
			isFull = true
			return false
		}
		b.writes, b.effects, b.request.Changes = append(b.writes, w), append(b.effects, effect), append(b.request.Changes, change)
		b.request.InDoubt = b.request.InDoubt || w.inDoubt
		outcomes := b.leases[w.job.lease]
		if w.kind == writeOutcome {
			outcomes++
		} else {
			running[w.job] = true
		}
		b.leases[w.job.lease] = outcomes
		isFull = len(b.writes) == store.BatchSize
		return true
	})
	for l, outcomes := range b.leases {
		if l.writing = true; outcomes == l.unsettled {
			b.request.Close = append(b.request.Close, l.id)
		}
	}
	return b
}

func (w write) change() (change state.Change, effect state.Effect, needed bool) {
	j := w.job
	switch {
	case w.kind == writeOutcome:
		j.outcome.Took = j.took
		change, effect = j.claim.Finalize(j.lease.state(), &j.outcome)
		if r := j.report.Load(); r != nil && effect != state.Done {
			if report, checkpoint, lasts := r.take(); lasts {
				j.claim.AddReport(&change, report, checkpoint)
			}
		}
		return change, effect, true
	case j.finished.Load():
	case w.made != nil && j.claim.Changed():
		j.cancel(ErrChanged)
	case w.kind == writeReport:
		report, checkpoint, _ := j.report.Load().take()
		return j.claim.Report(j.lease.state(), report, checkpoint), "", true
	case w.kind == writeNothing:
		j.checking.Store(false) // This call may be too early for the next write.
		return j.claim.Check(j.lease.state()), "", !j.claim.Changed()
	case w.kind == writeStart:
		return j.claim.Start(j.lease.state()), "", true
	default:
		change, needed = j.claim.Refresh(j.lease.state(), w.at, w.kind == writeMarksAndRecord)
	}
	j.refreshing.Store(needed)
	return change, "", needed
}

// send waits for Redis for as long as the run lasts: a finished result is worth it.
func (f *finalizer) send(b *batch) {
	var answers store.Answers
	makeWay := sync.OnceFunc(func() { f.hashes[b.hash].end(b) })
	err := f.store.Persist(f.calls, f.reporter, b.hash.Name, func(ctx context.Context, failures int) (err error) {
		if first := &b.request.Changes[0]; failures == triesBeforeMakingWay && first.Size() > call.MostBytes {
			f.reporter.log.Warn("a large outcome cannot be delivered; if the link is slow, raise the client's read_timeout and write_timeout",
				"hash", b.hash.Name, "field", shortField(first.Field), "bytes", first.Size())
			f.mu.Lock()
			makeWay()
			f.sendAll(b.hash)
			f.mu.Unlock()
		}
		answers, err = f.try(ctx, b, failures == 0)
		return err
	})

	f.mu.Lock()
	defer f.mu.Unlock()
	makeWay()
	pending := f.pendingFor(b.hash)
	pending.writes = slices.Insert(pending.writes, 0, f.takeAnswers(b, answers, err)...)
	f.sendAll(b.hash)
}

// end lets other calls have the batch's place and its leases.
func (p *pendingWrites) end(b *batch) {
	p.calls--
	for l := range b.leases {
		l.writing = false
	}
}

// takeAnswers settles a batch's writes, and returns those that have to be worked out again.
func (f *finalizer) takeAnswers(b *batch, answers store.Answers, err error) (again []write) {
	settled := map[*lease]*settlement{}
	for i, w := range b.writes {
		j, change := w.job, &b.request.Changes[i]
		answer := store.Answer{Obstacle: store.Refused}
		if i < len(answers.Each) {
			answer = answers.Each[i]
		}
		switch {
		case w.kind != writeOutcome && j.letGo.Load():
		case err == nil && i >= len(answers.Each):
			w.inDoubt = b.request.InDoubt
			again = append(again, w)
		case answer.Obstacle == store.Changed:
			f.observe(j, answer.Entry, answers.Now)
			again = append(again, w)
		case answer.Obstacle == store.Occupied:
			j.outcome = state.Outcome{Kind: state.FailedForGood, Err: fmt.Errorf(
				"hash %q has another entry in the field %.200q, which one of its children needs; delete that, or give the child another name",
				b.request.Target.Hash.Name, j.field+"/"+answer.Child)}
			again = append(again, w)
		case w.kind != writeOutcome:
			w.answered(answer)
		default:
			if settled[j.lease] == nil {
				settled[j.lease] = &settlement{lease: j.lease}
			}
			settled[j.lease].add(j, answer.Obstacle == "" && change.Record != nil && change.Record.IsPending())
			if hasVanished(answer.Entry, answers, err) {
				f.reporter.HashVanished(b.hash.Name)
			}
			f.conclude(j, change, b.effects[i], answer.Obstacle == "", err)
		}
	}
	for _, s := range settled {
		f.onSettled(*s)
	}
	return again
}

// observe takes in an entry that was not as expected, and cancels its handler if that is called for.
func (f *finalizer) observe(j *job, found *state.Entry, now int64) {
	if j.claim.Observe(j.lease.hash.View().Rules, *found, now); j.claim.Changed() && f.store.Replica.Settings.OnChange == state.Restart {
		j.cancel(ErrChanged)
	} else if j.claim.CancelAsked() {
		j.cancel(ErrCancelled)
	}
}

// answered follows any write but an outcome. The answer has no entry if Redis never got it.
func (w write) answered(answer store.Answer) {
	switch j, stored := w.job, answer.Obstacle == ""; {
	case w.kind == writeReport && (stored || answer.Entry == nil || !answer.Entry.HasRecord()): // The renewer restores a lost record.
		j.report.Load().answered(stored)
	case w.kind == writeNothing: // If it was refused, the renewer will know why.
	case !stored:
		j.lose()
	case w.kind != writeStart:
		j.claim.Marked(w.at)
		j.refreshing.Store(false)
		fallthrough
	default:
		if w.made != nil {
			close(w.made)
		}
	}
}

// hasVanished reports whether a held entry is gone together with our keys, which nothing of ours does.
func hasVanished(e *state.Entry, answers store.Answers, err error) bool {
	return errors.Is(err, store.ErrGone) || e != nil && e.Value.Missing && !e.HasRecord() && answers.NeverClaimed
}

func (s *settlement) add(j *job, isRequeued bool) {
	s.lease.unsettled--
	if s.entries, s.bytes, s.isLast = s.entries+1, s.bytes+j.size, s.lease.unsettled == 0; isRequeued {
		s.requeued++
	}
	if j.outcome.Kind == state.NotStarted {
		s.unstarted = append(s.unstarted, j.field)
	}
}

// conclude ends a job, and says what became of it.
func (f *finalizer) conclude(j *job, change *state.Change, effect state.Effect, stored bool, err error) {
	event := j.event(EventKind(effect))
	event.Duration, event.Err = j.took, cmp.Or(j.outcome.Err, j.claim.Failure())
	if change.Record != nil && change.Record.Cancelled != "" {
		event.Err = ErrCancelled
	}
	if !stored {
		event.Kind, event.Err = Lost, err
	}
	if s := j.claim.Invalid(); s != nil {
		f.reporter.Invalid(s)
	}
	// The job lives as long as the slowest of its lease, and must not keep its bytes that long.
	j.letGo.Store(true)
	j.claim, j.outcome = state.Claim{}, state.Outcome{}
	f.reporter.outcome(event, change)
}
