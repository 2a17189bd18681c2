package scanner

import (
	"slices"
	"time"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/store"
)

const (
	costOfPulse       = 2500 * time.Nanosecond
	costOfFingerprint = 5 * time.Microsecond // and that of its entries

	// pulsesAPoll pulses are taken between two polls, but none within shortestPulseGap of the last.
	pulsesAPoll, shortestPulseGap = 5, 100 * time.Millisecond
	pulsesAtOnce                  = 500

	// A dozing hash gets a claim call every so many laps; every so many more if it has a fingerprint.
	dozeLaps, fingerprintLaps = 4, 15
	// mostFingerprinted is the bytes of the largest hash that gets a fingerprint.
	mostFingerprinted = 64 << 10
)

// signs are what an idle hash looked like. While it looks the same, no claim call is needed.
type signs struct {
	dozing bool        // its calls are put off
	pulse  store.Pulse // the last one, or what its last poll showed

	fingerprint store.Fingerprint
	bytes       int // behind the fingerprint; 0 if there is none
}

// doze puts off the calls on a hash that has nothing to do, if it is one of a crowd. settled says
// that nothing in it turns pending with time alone, unless it is due. The caller holds the lock.
func (f *feed) doze(now time.Time, reply *store.ClaimReply, settled bool) {
	lap := f.lap()
	if lap <= f.usualRest() || len(f.feeds) == 1 {
		return
	}
	f.dozing, f.pulse.NextDue, f.fingerprint, f.bytes = true, reply.NextDue, 0, 0
	if settled && reply.Read == store.ReadAll && int64(len(reply.Referred)) == reply.Length {
		for _, e := range reply.Referred {
			f.fingerprint, f.bytes = f.fingerprint.With(e.Field, e.Value.Text), f.bytes+len(e.Field)+e.Value.Size
		}
	}
	switch {
	case 0 < f.bytes && f.bytes <= mostFingerprinted:
		lap *= fingerprintLaps
	case settled:
		f.bytes, lap = 0, lap*dozeLaps
	}
	f.readyAt = now.Add(jitter(max(lap, f.Poll)))
	f.readyWhenDue(now, reply)
}

// isIdle reports whether the hash has been read, and only waits for its next poll. The caller holds the lock.
func (f *feed) isIdle() bool {
	return f.pulse.Length >= 0 && !f.hasWork && !f.paused && f.broken == nil && f.notBefore.Before(time.Now())
}

func (s *Scanner) pick(wanted func(*feed) bool) (feeds []*feed, hashes []*store.Hash, last []signs) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.feeds {
		if wanted(f) {
			feeds, hashes, last = append(feeds, f), append(hashes, f.hash), append(last, f.signs)
		}
	}
	return feeds, hashes, last
}

// keepTakingPulses has an idle hash read as soon as its length changes, which is most writes. A
// dozing one also wakes for a lease, or another due time.
func (s *Scanner) keepTakingPulses() {
	gap := max(s.Poll/pulsesAPoll, shortestPulseGap)
	for rest := time.Duration(0); backoff.Sleep(s.ctx, max(rest, jitter(min(gap, s.usualRest())))); {
		feeds, hashes, last := s.pick(func(f *feed) bool {
			return f.dozing || gap < s.usualRest() && f.isIdle()
		})
		for from := 0; from < len(feeds); from += pulsesAtOnce {
			to := min(from+pulsesAtOnce, len(feeds))
			s.takePulses(feeds[from:to], hashes[from:to], last[from:to])
		}
		rest = time.Duration(len(feeds)) * costOfPulse * crowdRest
	}
}

func (s *Scanner) takePulses(feeds []*feed, hashes []*store.Hash, last []signs) {
	before := make([]store.Pulse, len(last))
	for i := range last {
		before[i] = last[i].pulse
	}
	pulses, err := store.Pulses(s.ctx, hashes, before)
	if err != nil && slices.ContainsFunc(last, func(s signs) bool { return s.dozing }) { // Else the claim calls report it.
		s.Observer.CallFailed("", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, pulse := range pulses {
		f := feeds[i]
		if f.pulse != before[i] {
			continue // A poll has come in between.
		}
		grown := int(pulse.Length - f.pulse.Length)
		f.sought = max(f.sought+max(grown, 0), 0)
		switch {
		case f.sought > 0 && grown > 0:
			f.seekingSweeps = sweepsToSeek
			f.pollNow()
		case f.dozing && pulse != f.pulse: // A hash that stays busy must cost no more than one that is awake.
			f.readyBy(time.Now().Add(jitter(s.usualRest())))
			signal(s.nudged)
		}
		f.pulse.Length = pulse.Length
	}
}

// keepComparing finds overwrites in small dozing hashes, at a tenth of what claim calls would cost.
func (s *Scanner) keepComparing() {
	for pause := s.Poll; backoff.Sleep(s.ctx, jitter(pause)); {
		began := time.Now()
		feeds, hashes, last := s.pick(func(f *feed) bool { return f.dozing && f.bytes > 0 })
		for len(feeds) > 0 && s.ctx.Err() == nil {
			n, bytes, cost := 0, 0, time.Duration(0)
			for ; n < min(len(feeds), pulsesAtOnce) && bytes < store.BatchBytes/4; n++ {
				bytes += last[n].bytes
				cost += costOfFingerprint + time.Duration(last[n].pulse.Length)*costOfEntry/2 + time.Duration(last[n].bytes)*costOfByte
			}
			s.compare(feeds[:n], hashes[:n])
			feeds, hashes, last = feeds[n:], hashes[n:], last[n:]
			backoff.Sleep(s.ctx, cost*crowdRest)
		}
		pause = max(s.Poll-time.Since(began), 0)
	}
}

func (s *Scanner) compare(feeds []*feed, hashes []*store.Hash) {
	fingerprints, _ := store.Fingerprints(s.ctx, hashes) // The pulses meet the same error, and report it.
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, fingerprint := range fingerprints {
		if f := feeds[i]; f.dozing && fingerprint != f.fingerprint {
			f.pollNow()
		}
	}
}

// pollNow has the hash read at once. The caller holds the lock.
func (f *feed) pollNow() {
	f.readyAt, f.pollAt = time.Time{}, time.Time{}
	signal(f.nudged)
}
