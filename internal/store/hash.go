// Package store is everything that is asked of Redis: keys, script calls and typed replies. Times
// are Redis's, in Unix milliseconds.
package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/state"
)

// BatchSize is the most entries that one call claims, finishes or reads by name.
const BatchSize = 128

// Replica is a run that works on hashes.
type Replica struct {
	// ID is unique, and fit for a key's name and a JSON string.
	ID       string
	Task     string
	Settings state.Settings
	Terms    state.Terms
	// Named are the hashes that it has by name. The settings of any other go with the hash.
	Named []string
	// Impatient makes other replicas' settings an error, in place of a reason to wait.
	Impatient bool
}

// Store opens hashes for one replica, or for an operating command.
type Store struct {
	Redis   redis.UniversalClient
	Prefix  string
	Replica *Replica // nil for an operating command
	Fleet   *Fleet
	Budget  *call.Budget

	nodes  sync.Map
	tasks  sync.Map              // what Put has last seen as Stored.TaskNames, for each hash that has any
	router redis.UniversalClient // Redis, unwrapped
}

// New does not touch Redis.
func New(rdb redis.UniversalClient, prefix string, replica *Replica) *Store {
	return &Store{Redis: rdb, Prefix: prefix, Replica: replica, Fleet: &Fleet{rdb: rdb, prefix: prefix}, Budget: &call.Budget{}, router: call.Unwrap(rdb)}
}

// Timeout is how long a replica waits for a call's reply, after so many tries that failed. It grows, so
// that a large entry gets through a slow link in the end.
func (s *Store) Timeout(failures int) time.Duration {
	return max(s.Replica.Terms.Lease/3, 250*time.Millisecond) << min(failures, 6)
}

// Reporter hears of calls that fail, and of the first that works after one. The hash is empty for a call about many.
type Reporter interface {
	CallFailed(hash string, err error)
	CallWorked(hash string)
}

// Persist makes a replica's call until it works, meets a lasting error, or ctx ends.
func (s *Store) Persist(ctx context.Context, reporter Reporter, hash string, try func(ctx context.Context, failures int) error) error {
	for failures := 0; ; failures++ {
		timed, cancel := context.WithTimeout(ctx, s.Timeout(failures))
		err := try(timed, failures)
		cancel()
		switch {
		case err == nil && failures > 0:
			reporter.CallWorked(hash)
			return nil
		case err == nil || IsNotAtWork(err):
			return err
		}
		reporter.CallFailed(hash, err)
		if IsLasting(err) || !backoff.Sleep(ctx, backoff.Redis.Delay(failures+1)) {
			return err
		}
	}
}

// Hash is one user's hash and our keys beside it, as one of its tasks sees them. It is safe for concurrent use.
type Hash struct {
	Name, Task string
	// Named says that the replica has it by name, and not by a glob.
	Named bool

	store    *Store
	receipts *receipts
	view     atomic.Pointer[View]
	joining  chan struct{} // a lock that a context can give up on
	claims   atomic.Int64  // the calls so far that have got any entry
	longest  atomic.Int64  // the longest entry of late, by which a script sizes its steps
}

// Open does not touch Redis. Until a replica has joined the hash, or an operator has said with [Hash.Use]
// how to read it, it serves only the calls that go by none of its settings.
func (s *Store) Open(name string) *Hash {
	return s.OpenTask(name, cmp.Or(s.Replica, &Replica{Task: state.MainTask}).Task)
}

// OpenTask is Open for any task.
func (s *Store) OpenTask(name, task string) *Hash {
	h := &Hash{Name: name, Task: task, store: s, receipts: producerReceipts, joining: make(chan struct{}, 1)}
	if s.Replica != nil {
		h.Named, h.receipts = slices.Contains(s.Replica.Named, name), &receipts{caller: s.Replica.ID}
	}
	h.view.Store(h.newView(&state.Rules{Terms: state.Terms{MaxSize: call.MostBytes}}, nil, ""))
	return h
}

// encode gives equal values equal texts. sonic would take longer to compile its coder for each type than most commands run.
func encode[T any](v T) string {
	text, _ := json.Marshal(v) // Our options are strings and finite numbers, which always encode.
	return string(text)
}

func decode[T any](text string, into *T) error { return json.Unmarshal([]byte(text), into) }

const noOptions = "{}"

// request is one script call, as lua/include/context.lua describes it.
type request struct {
	script  *call.Script
	keys    []string // the script's own
	options string
	list    []string
	// checked has the call fail with ErrSettingsChanged unless the hash has the settings of the view.
	checked bool
}

// run makes a call that takes the hash's settings as they come, and hands its reply to read.
func (h *Hash) run(ctx context.Context, q request, read func(*call.Reply)) error {
	return h.send(ctx, h.View(), q, read)
}

// work makes a replica's call under the settings in force. It joins the hash again if those have changed.
func (h *Hash) work(ctx context.Context, try func(*View) error) error {
	for v := h.View(); ; {
		err := ErrSettingsChanged
		if v.works {
			err = try(v)
		}
		if !errors.Is(err, ErrSettingsChanged) {
			return err
		}
		if v, err = h.rejoin(ctx, v); err != nil {
			return err
		}
	}
}

// send lets a replica's calls share round trips.
func (h *Hash) send(ctx context.Context, v *View, q request, read func(*call.Reply)) error {
	s, settings := h.store, v.anySettings
	if q.checked {
		settings = v.ownSettings
	}
	size := 0
	for _, item := range q.list {
		size += len(item)
	}
	budget := max(s.Budget.ToReceive(), min(size, call.MostBytes)) // The script must read the values that it is sent to compare.
	args := append(make(call.Args, 0, 4+len(q.list)), settings, WakeChannel(s.Prefix, h.Name), budget, q.options).Strings(q.list)
	keys, began := slices.Concat(v.keys, q.keys), time.Now()

	var reply *call.Reply
	var err error
	switch {
	case s.Replica == nil || q.script == describeScript && v.Version == "": // Node must not be the first to ask for a Cluster's slots.
		reply, err = q.script.Run(ctx, s.Redis, keys, args)
	case q.script == renewScript || q.script == finalizeScript || q.script == breakerScript:
		reply, err = h.Node().holding.Run(ctx, q.script, keys, args, size)
	default:
		reply, err = h.Node().finding.Run(ctx, q.script, keys, args, size)
	}
	if err != nil {
		s.Budget.Note(0, 0, time.Since(began))
		return h.explain(err)
	}
	s.Budget.Note(size, reply.Size(), time.Since(began))
	read(reply)
	return h.explain(reply.Err())
}

// fitting is how many of the first items go into one call, given each one's size.
func (h *Hash) fitting(count, most int, size func(i int) int) int {
	count = min(count, most)
	for i, left := 0, h.store.Budget.ToSend(); i < count; i++ {
		if left -= size(i); left < 0 && i > 0 {
			return i
		}
	}
	return count
}

// firstFields are those of which one call can carry the names.
func (h *Hash) firstFields(fields []string, most int) []string {
	return fields[:h.fitting(len(fields), most, func(i int) int { return len(fields[i]) })]
}
