// Package scanner keeps our keys for a hash in line with its entries. It reads fields, judges them by the rules, and
// moves those whose records say otherwise: new and changed entries into the queue, and the rest to the states that they
// have. Its sources are passes over the hash, due times, and the fields that wake-ups and notifications name.
//
// It claims nothing. The engine takes entries from the queue in Redis, and checks each again.
//
// It serves package claim. Its functions take the module's internal types, so no other module can
// use it, and it is not part of the API.
package scanner

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashclaim/hashclaim/internal/notify"
	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/store"
)

// Config says where a scanner looks, and whom it tells.
type Config struct {
	Store *store.Store
	// Matched are the hashes that the globs in Match found at the start. The store's replica has the others by name.
	Matched, Match []string
	Poll           time.Duration
	// ScanShare is the most of Redis's time that scans may take.
	ScanShare float64
	// Lock, if set, must be held while an entry is changed. It returns no unlock if another has the hash's lock.
	Lock     func(ctx context.Context, hash string) (unlock func())
	Listener Listener
	Reporter Reporter
}

// Listener hears what saves the replica from polling. Its methods are called from several goroutines, and must not block.
type Listener interface {
	// Queued says that about so many entries are in a hash's queue.
	Queued(hash *store.Hash, entries int)
	// Release says that a hash has been paused, so that what was claimed ahead should go back.
	Release(hash *store.Hash)
	// Written says that a producer has written to these fields or, with none, to any.
	Written(hash string, fields []string)
	// CancelAsked says that an operator may have asked to cancel a held entry.
	CancelAsked()
}

// Reporter hears what the scanner meets. Its methods are called from several goroutines.
type Reporter interface {
	store.Reporter
	// Invalid reports an invalid entry, each time that it is seen.
	Invalid(*state.Status)
	// Failed reports an entry that the scanner has failed, and Deleted one whose retention has ended.
	Failed(*state.Status)
	Deleted(*state.Status)
	// PathMissing reports a path that none of the first entries has.
	PathMissing(path string, entries int)
	Paused(hash string, paused bool)
	// Waits reports why the replica does not work on a hash or, with no reason, that it now does.
	Waits(hash, reason string)
	// DrainWaits reports that a drain has only entries left that wait for other tasks, or for their children.
	DrainWaits(hash string, settings state.Settings)
	// HashVanished reports that a hash with work left has gone together with our keys.
	HashVanished(hash string)
	// Gone reports that a matched hash no longer exists.
	Gone(hash string)
}

// Scanner watches hashes, each with a goroutine of its own.
type Scanner struct {
	config Config
	pacer  pacer
	paths  *pathCheck
	added  notify.Signal

	running context.Context
	busy    sync.WaitGroup

	mu      sync.Mutex
	watches map[string]*watch
	nodes   map[*store.Node]*node
	count   int // of the watches so far
}

// New does not touch Redis. The scanner stops when ctx ends.
func New(ctx context.Context, config Config) *Scanner {
	return &Scanner{
		config: config, pacer: newPacer(config.ScanShare), paths: newPathCheck(config.Store.Replica.Settings), added: notify.NewSignal(),
		running: ctx, watches: map[string]*watch{}, nodes: map[*store.Node]*node{},
	}
}

// longestTick lets a lease that another replica has taken be noticed within a second of its end.
const shortestTick, longestTick = 100 * time.Millisecond, 900 * time.Millisecond

// tick is the time between two checks for changes.
func (s *Scanner) tick() time.Duration {
	poll := s.config.Poll
	return min(poll, max(poll/5, shortestTick), longestTick)
}

// Start begins to watch the hashes.
func (s *Scanner) Start() {
	s.add(s.config.Store.Replica.Named...)
	s.add(s.config.Matched...)
	s.busy.Go(s.listen)
	if len(s.config.Match) > 0 {
		s.busy.Go(s.keepDiscovering)
	}
	s.busy.Go(func() {
		ticks := time.NewTicker(s.tick())
		defer ticks.Stop()
		for s.running.Err() == nil {
			select {
			case <-ticks.C:
			case <-s.added:
			case <-s.running.Done():
			}
			for _, n := range s.assignNodes() {
				n.wanted.Send()
			}
		}
	})
}

// Wait returns once the scanner has stopped, with the hashes that it was watching then.
func (s *Scanner) Wait() (hashes []*store.Hash) {
	<-s.running.Done()
	s.mu.Lock() // No goroutine starts after this.
	watches := s.inOrder()
	s.mu.Unlock()
	s.busy.Wait()
	for _, w := range watches {
		hashes = append(hashes, w.hash)
	}
	return hashes
}

// add starts watching each hash that is new, and returns the last one's watch. That is nil once the scanner has stopped.
func (s *Scanner) add(hashes ...string) (w *watch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range hashes {
		if w = s.watches[name]; w == nil && s.running.Err() == nil {
			s.count++
			w = &watch{Scanner: s, hash: s.config.Store.Open(name), number: s.count, told: notify.NewSignal(), ended: make(chan struct{})}
			s.watches[name] = w
			s.busy.Go(w.run)
			s.added.Send()
		}
	}
	return w
}

// inOrder lists the watches as they were added. The caller holds the lock.
func (s *Scanner) inOrder() []*watch {
	return slices.SortedFunc(maps.Values(s.watches), func(a, b *watch) int { return a.number - b.number })
}

func (s *Scanner) all() []*watch {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.inOrder()
}

func (s *Scanner) tell(hash string, edit func(*news)) {
	s.mu.Lock()
	w := s.watches[hash]
	s.mu.Unlock()
	if w != nil {
		w.tell(edit)
	}
}

// FleetChanged says that some replica has come or gone, which may change the settings of any hash.
func (s *Scanner) FleetChanged() {
	for _, w := range s.all() {
		w.tell(func(n *news) { n.fleetChanged = true })
	}
}
