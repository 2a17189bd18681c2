package scanner

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/store"
)

const (
	// longestRest bounds the time between claim calls, whatever the poll, so that a lease taken
	// since the last call is noticed within a second of its end.
	longestRest = 900 * time.Millisecond

	// longestStall bounds the pause of a hash whose calls take long to fail.
	longestStall = 30 * time.Second

	// mostHints bounds the woken fields that wait for a look. A sweep finds the rest.
	mostHints = 4096

	// rateStep is how much later than its rate allows a call may come. Claims then go in batches, and
	// replicas take turns.
	rateStep = 15 * time.Millisecond

	// fullRecheck is how soon a replica asks again when too many entries are held, unless it frees a place itself.
	fullRecheck = 200 * time.Millisecond

	// A backlog is over once fewer than one in dryRatio of the last dryWindow entries were pending.
	dryWindow, dryRatio = 256, 16
)

// schedule is the part of a feed that several goroutines touch, under the scanner's lock.
type schedule struct {
	readyAt   time.Time // when the next claim call is worth making
	notBefore time.Time // the back-off after an error, which no wake-up cuts short
	pollAt    time.Time // when to read the hash again
	hints     []string  // fields to look at
	heldUntil time.Time // the limits that all replicas share allow no claim before this
	freed     bool      // the replica has let go of entries since the last call was sent
	// hasWork says that the next call is more than a routine look.
	hasWork bool
	stalled bool // its last call failed, in a way that may pass
	paused  bool
	// needsQuiet says that the next call is for an entry that must run alone.
	needsQuiet bool
	broken     error // the lasting error that the last call got

	endSweep context.CancelFunc // set while a background sweep runs
	inCensus bool               // Drain's own pass is running
	hurry    bool               // somebody is waiting for the next sweep

	inBacklog bool
	written   []string  // fields that the server has told of
	newsAt    time.Time // when they may next be read

	// sought is how many fields have been added that neither a message nor a sweep has named. Sweeps
	// hurry until that is none, or seekingSweeps of them have ended.
	sought, seekingSweeps int

	signs

	tidying    bool
	tidyCursor string
}

func (s *schedule) readyIn(now time.Time) time.Duration {
	return max(s.readyAt.Sub(now), s.notBefore.Sub(now), s.heldUntil.Sub(now))
}

func (s *schedule) readyBy(at time.Time) {
	if at.Before(s.readyAt) {
		s.readyAt = at
	}
}

func (s *schedule) readyWhenDue(now time.Time, reply *store.ClaimReply) {
	if reply.NextDue >= 0 {
		s.readyBy(now.Add(time.Duration(reply.NextDue-reply.Now) * time.Millisecond))
	}
}

// usualRest is the time between claim calls on an idle hash that does not doze.
func (s *Scanner) usualRest() time.Duration { return min(s.Poll, longestRest) }

// jitter shortens d by up to a fifth, so that replicas do not poll in step.
func jitter(d time.Duration) time.Duration {
	return d - rand.N(d/5+1)
}

func (f *feed) trackBacklog(reply *store.ClaimReply, found int) {
	if !reply.Backlog {
		f.scanned, f.found, f.dry = 0, 0, false
	} else if reply.Read == store.ReadPage {
		f.fewPlain = reply.Found == 0 || 2*found < reply.Scanned
		if f.scanned, f.found = f.scanned+reply.Scanned, f.found+found; f.scanned >= dryWindow {
			f.scanned, f.found, f.dry = 0, 0, f.found*dryRatio < f.scanned
		}
	}
}

// plan decides when to call again, and starts what the reply shows to be needed.
func (f *feed) plan(q *request, reply *store.ClaimReply, found int, settled bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	f.broken, f.inBacklog = nil, reply.Backlog
	if f.stalled { // The others may well have waited for the same server.
		for _, other := range f.feeds {
			if other.stalled {
				other.stalled, other.notBefore = false, time.Time{}
			}
		}
	}
	if f.paused != reply.Paused {
		f.paused = reply.Paused
		f.Observer.SawPause(f.hash.Name, f.paused)
	}
	if reply.Paused {
		f.queue, f.solos, f.hints, f.needsQuiet, f.hasWork = nil, nil, nil, false, false
		f.express, f.written = express{}, nil
		clear(f.queued)
		f.readyAt, f.pollAt = now.Add(jitter(max(f.usualRest(), f.lap()))), now
		return
	}

	// Where there was work there may be more; and a poll that ran out of budget has yet to happen.
	pollAgain := reply.Read == store.ReadAll && found > 0 || q.Poll && reply.Read == ""
	if pollAgain {
		f.pollAt = now
	}
	if reply.Read == store.ReadAll || f.pulse.Length < 0 {
		f.pulse.Length, f.sought = reply.Length, 0
	}
	if len(f.written) > 0 {
		f.readyBy(f.newsAt)
	}
	f.readyBy(f.pollAt)
	f.readyWhenDue(now, reply)
	f.needsQuiet = len(f.solos) > 0
	f.hasWork = f.hasWork || pollAgain || f.needsQuiet || reply.Backlog || len(f.queue) > 0 || len(f.hints) > 0 ||
		f.isBusy() || 0 <= reply.NextDue && reply.NextDue <= reply.Now
	if f.hasWork {
		f.readyBy(now)
	}
	f.holdBack(now, reply)

	if reply.Read == store.ReadLarge {
		f.startSweep()
	}
	if reply.Untidy && reply.Read == store.ReadAll {
		f.startTidying()
	}
	if !q.Poll || f.hasWork || len(f.written) > 0 {
		return
	}
	if f.matched && reply.Length == 0 && reply.NextDue < 0 && !reply.Untidy {
		f.remove(f)
	}
	f.doze(now, reply, settled)
}

// holdBack puts off the next call until the limits may allow a claim. The caller holds the lock.
func (s *schedule) holdBack(now time.Time, reply *store.ClaimReply) {
	wait := time.Duration(0)
	if reply.RateWait > 0 {
		wait = min(reply.RateWait+rand.N(rateStep), longestRest)
	}
	if reply.Full && !s.freed {
		wait = max(wait, jitter(fullRecheck))
	}
	s.heldUntil = now.Add(wait)
}

// fail backs off after a call that took this long.
func (f *feed) fail(q *request, err error, took time.Duration) {
	f.failures++
	pause := backoff.Redis.Delay(f.failures)
	f.mu.Lock()
	f.unanswered, f.broken, f.hasWork = q, nil, false
	if store.IsLasting(err) {
		f.unanswered, f.broken, pause = nil, err, max(pause, f.lap())
	} else if len(f.feeds) > 1 {
		// The hashes on a silent Cluster node must leave half the time to those on the others.
		f.stalled = true
		pause = max(pause, min(took*time.Duration(f.countStalled()), longestStall))
	}
	f.needsQuiet = len(f.solos) > 0 || f.unanswered != nil && f.unanswered.alone
	f.readyAt, f.notBefore = time.Time{}, time.Now().Add(pause)
	if f.matched && store.IsWrongType(err) {
		f.remove(f)
	}
	f.mu.Unlock()
	f.Observer.CallFailed(f.hash.Name, err)
}

func (s *Scanner) countStalled() (count int) {
	for _, f := range s.feeds {
		if f.stalled {
			count++
		}
	}
	return count
}
