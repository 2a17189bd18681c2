package claim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/nodes"
	"github.com/hashclaim/hashclaim/internal/store"
)

const (
	// A replica beats at a third of its lease, within these bounds.
	shortestBeatGap, longestBeatGap = 300 * time.Millisecond, 2 * time.Second

	// mostNameBytes keeps a beat small, however many hashes a replica names.
	mostNameBytes = 2048
)

// Replica is a running [Processor], as it described itself at its last heartbeat, up to two seconds ago.
type Replica struct {
	// ID is what [Info.Holder] says for the entries that it holds.
	ID   string `json:"id"`
	Host string `json:"host"`
	PID  int    `json:"pid"`

	// Hashes and Match are its [Config]'s, up to 2 KiB of each. Unlisted counts those left out.
	Hashes   []string `json:"hashes,omitempty"`
	Match    []string `json:"match,omitempty"`
	Unlisted int      `json:"unlisted,omitempty"`
	Marks    Marks    `json:"marks"`
	Members  []string `json:"members,omitempty"`

	Workers int `json:"workers"`
	Running int `json:"running"`
	// Done and Failed count entries since it started, in all its hashes. Rate is how many of both
	// it ended a second, since the heartbeat before.
	Done   int     `json:"done"`
	Failed int     `json:"failed"`
	Rate   float64 `json:"rate"`
	// Stopping says that it claims no more, and waits for its handlers.
	Stopping bool `json:"stopping"`
}

// Serves reports whether the replica works on a hash. One with Unlisted names may work on others too.
func (r *Replica) Serves(hash string) bool {
	name := string([]rune(hash)) // as JSON has carried it, if it is not UTF-8
	return slices.Contains(r.Hashes, name) || slices.ContainsFunc(r.Match, func(glob string) bool { return nodes.Matches(glob, name) })
}

// Replicas lists the live replicas of the client's prefix, idle ones too, in the order of their IDs.
// One that was killed stays listed for its lease, but for at least a second and at most 15.
func (c *Client) Replicas(ctx context.Context) ([]Replica, error) {
	beats, err := store.Beats(ctx, c.rdb, c.config.Prefix)
	byID := map[string]Replica{}
	for _, beat := range beats {
		if r := new(Replica); json.Unmarshal([]byte(beat), r) == nil {
			byID[r.ID] = *r
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b Replica) int { return cmp.Compare(a.ID, b.ID) }), err
}

// keepPresent sends heartbeats until the function that it returns is called. They only serve
// operators, so no failure of theirs touches the work.
func (r *run) keepPresent() (leave func()) {
	gap := min(max(r.config.Lease/3, shortestBeatGap), longestBeatGap)
	heart := store.Heart{Redis: r.rdb, Prefix: r.config.Prefix, Life: max(3*gap, min(r.config.Lease, defaultLease))}
	// A beat in flight is waited for, or it could arrive after the leaving.
	calls, endCalls := context.WithCancel(context.Background())
	beating, stopBeating := context.WithCancel(calls)
	left := make(chan struct{})
	go func() {
		defer close(left)
		self, last, warned := r.describe(), time.Now(), false
		for ok := true; ok; ok = backoff.Sleep(beating, gap) {
			r.update(&self, time.Since(last))
			last = time.Now()
			text, _ := json.Marshal(self) // Strings and finite numbers always encode.
			beat, cancel := context.WithTimeout(calls, heart.Life)
			err := heart.Beat(beat, string(text))
			cancel()
			if isRefusal(err) && !warned {
				warned = true
				r.log.Warn("Redis refuses the heartbeat, so `status --watch` does not list this replica; the work is not affected",
					"key", store.ReplicasKey(heart.Prefix), "error", err)
			}
		}
		_ = heart.Stop(calls) // The last beat runs out anyway.
	}()
	return func() {
		stopBeating()
		defer time.AfterFunc(lastWords/2, endCalls).Stop()
		<-left
		endCalls()
	}
}

// isRefusal tells a fault of the heartbeat's own from a server that is away, full or failing over,
// which the work reports.
func isRefusal(err error) bool {
	return errors.As(err, new(redis.Error)) && !call.IsNotReady(err) &&
		!slices.ContainsFunc([]string{"OOM", "READONLY", "NOREPLICAS"}, func(code string) bool { return strings.Contains(err.Error(), code) })
}

func (r *run) describe() Replica {
	c := &r.config
	host, _ := os.Hostname() // It is only a hint.
	self := Replica{
		ID: r.scanner.Open("").Caller(), Host: host, PID: os.Getpid(), Hashes: firstNames(c.Hashes), Match: firstNames(c.Match),
		Marks: c.Marks, Members: c.Members, Workers: c.Workers,
	}
	self.Unlisted = len(c.Hashes) + len(c.Match) - len(self.Hashes) - len(self.Match)
	return self
}

func firstNames(names []string) []string {
	size := 0
	for i, name := range names {
		if size += len(name) + len(`"",`); size > mostNameBytes {
			return names[:i]
		}
	}
	return names
}

func (r *run) update(self *Replica, elapsed time.Duration) {
	var counts Summary
	r.addCounts(&counts)
	ended := counts.Done + counts.Failed - self.Done - self.Failed
	self.Rate = math.Round(10*float64(ended)/max(elapsed, shortestBeatGap).Seconds()) / 10
	self.Running, self.Done, self.Failed, self.Stopping = r.pool.busy(), counts.Done, counts.Failed, r.claiming.Err() != nil
}
