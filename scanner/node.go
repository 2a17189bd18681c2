package scanner

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/notify"
	"github.com/hashclaim/hashclaim/internal/store"
)

const (
	probesAtOnce = 500
	// probeRest keeps the probes of hashes that Redis does not track to one part in so many of its time.
	probeRest = 50
	// untrackedPause is how long to wait before a node that has refused tracking is asked again.
	untrackedPause = 5 * time.Minute
	// mostReadBytes keeps the reads in flight from filling a slow link, which renewals need too.
	mostReadBytes = 2 << 20
)

// node finds out which hashes of one master have changed: from client tracking, or else by probes. A silent one
// holds up only its own hashes.
type node struct {
	scanner *Scanner
	master  *store.Node
	wanted  notify.Signal // a check is
	reads   *semaphore.Weighted
	end     context.CancelFunc
	watches []*watch // under the scanner's lock

	mu       sync.Mutex // held during a check
	seen     map[*watch]*sighting
	tracker  *store.Tracker
	trackAt  time.Time
	failures int
}

// sighting is a hash as its last probe showed it.
type sighting struct {
	store.Probe
	tracked bool // Redis will tell of its next change
	// written and changed say that Redis has told of one since: to the hash, or to our keys.
	written, changed bool
	probeAt          time.Time
}

// assignNodes gives each watch to the master that has its hash now, and returns the nodes.
func (s *Scanner) assignNodes() []*node {
	byMaster := map[*store.Node][]*watch{}
	for _, w := range s.all() {
		master := w.hash.Node()
		byMaster[master] = append(byMaster[master], w)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for master, n := range s.nodes {
		if n.watches = byMaster[master]; len(n.watches) == 0 && len(byMaster) > 0 {
			n.end()
			delete(s.nodes, master)
		}
	}
	for master, watches := range byMaster {
		if s.nodes[master] == nil && s.running.Err() == nil {
			ctx, end := context.WithCancel(s.running)
			n := &node{scanner: s, master: master, wanted: notify.NewSignal(), reads: semaphore.NewWeighted(mostReadBytes), end: end, watches: watches}
			s.nodes[master] = n
			s.busy.Go(func() { n.run(ctx) })
		}
	}
	return slices.Collect(maps.Values(s.nodes))
}

func (n *node) run(ctx context.Context) {
	for {
		select {
		case <-n.wanted:
			_ = n.check(ctx) // It has reported that.
		case <-ctx.Done():
			n.mu.Lock()
			defer n.mu.Unlock()
			n.dropTracker(untrackedPause)
			return
		}
	}
}

// check tells each watch what has changed up to now, unless it fails.
func (n *node) check(ctx context.Context) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.scanner.mu.Lock()
	watches := n.watches
	n.scanner.mu.Unlock()
	seen, byName := make(map[*watch]*sighting, len(watches)), make(map[string]*sighting, len(watches))
	for _, w := range watches {
		if seen[w] = n.seen[w]; seen[w] == nil {
			seen[w] = &sighting{written: true}
		}
		byName[w.hash.Name] = seen[w]
	}
	n.seen = seen
	n.askTracker(ctx, byName)

	now := time.Now()
	due := slices.DeleteFunc(slices.Clone(watches), func(w *watch) bool {
		s := seen[w]
		return !s.written && !s.changed && (s.tracked || s.probeAt.After(now))
	})
	for some := range slices.Chunk(due, probesAtOnce) {
		if err := n.probe(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) timed(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, n.scanner.config.Store.Timeout(n.failures))
}

func (n *node) askTracker(ctx context.Context, byName map[string]*sighting) {
	ctx, cancel := n.timed(ctx)
	defer cancel()
	var changes []store.KeyChange
	var err error
	if n.tracker != nil {
		changes, err = n.tracker.Changes(ctx)
	} else if !n.trackAt.After(time.Now()) && ctx.Err() == nil {
		n.tracker, err = n.master.Track(ctx)
	}
	switch {
	case errors.Is(err, store.ErrUntracked):
		n.dropTracker(untrackedPause)
	case err != nil:
		n.dropTracker(backoff.Redis.Max)
	}
	for _, change := range changes {
		if s := byName[change.Hash]; s != nil {
			s.written, s.changed = s.written || !change.Ours, true
		}
	}
}

// dropTracker leaves the hashes to probes, which cannot tell what the tracker may have missed.
func (n *node) dropTracker(pause time.Duration) {
	if n.tracker != nil {
		n.tracker.Close()
	}
	n.tracker, n.trackAt = nil, time.Now().Add(pause)
	for w, s := range n.seen {
		if s.tracked {
			s.tracked, s.changed = false, true
			w.tell(func(told *news) { told.tracked = false })
		}
	}
}

// probe looks at some hashes, has Redis tell of their next change, and then tells their watches.
func (n *node) probe(ctx context.Context, watches []*watch) error {
	ctx, cancel := n.timed(ctx)
	defer cancel()
	config, hashes := &n.scanner.config, make([]*store.Hash, len(watches))
	for i, w := range watches {
		hashes[i] = w.hash
	}
	probes, err := config.Store.Probe(ctx, hashes)
	if err != nil {
		n.failures++
		config.Reporter.CallFailed("", err)
		return err
	}
	if n.failures > 0 {
		n.failures = 0
		config.Reporter.CallWorked("")
		for w := range n.seen {
			w.tell(func(told *news) { told.wasAway = true })
		}
	}

	tracked := n.track(ctx, hashes, probes)
	next := time.Now().Add(max(time.Duration(len(n.seen))*costOfProbe*probeRest, n.scanner.tick()) - n.scanner.tick()/2)
	for i, w := range watches {
		before, s := *n.seen[w], sighting{Probe: probes[i], tracked: tracked[w.hash], probeAt: next}
		// A hash that was not tracked may have been written at any time until now.
		written := before.written || s.Length != before.Length || s.tracked && !before.tracked
		if *n.seen[w] = s; written || before.changed || s.Probe != before.Probe || s.tracked != before.tracked {
			w.tell(func(told *news) {
				told.node, told.probe, told.tracked, told.look, told.written = n, &s.Probe, s.tracked, true, told.written || written
			})
		}
	}
	return nil
}

// track leaves out a matched hash that is gone, since Redis would remember its name for ever.
func (n *node) track(ctx context.Context, hashes []*store.Hash, probes []store.Probe) map[*store.Hash]bool {
	var wanted []*store.Hash
	for i, h := range hashes {
		if h.Named || probes[i].Length > 0 {
			wanted = append(wanted, h)
		}
	}
	tracked := map[*store.Hash]bool{}
	if n.tracker == nil || len(wanted) == 0 {
		return tracked
	}
	watched, err := n.tracker.Watch(ctx, wanted)
	if err != nil {
		n.dropTracker(backoff.Redis.Max)
	}
	for i, isWatched := range watched {
		tracked[wanted[i]] = isWatched
	}
	return tracked
}
