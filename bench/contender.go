package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/synthetic"
)

const (
	// workKey names the hash, queue or stream that holds the entries.
	workKey = "work"
	// result is what every handler stores, as JSON.
	result = `"ok"`
)

// contender is one way to get a result for every entry.
type contender struct {
	name string
	// candidates are the settings worth trying. The first is used if none were tried.
	candidates []settings

	seed func(ctx context.Context, rdb *redis.Client, j job) error
	// work runs in a worker's process. It is nil for BullMQ, which has a program of its own.
	work func(ctx context.Context, rdb *redis.Client, j job) error
	// completed names a sorted set of the finished entries, if work does not end by itself.
	completed string
	// results reads back what is stored.
	results func(ctx context.Context, rdb *redis.Client, j job, found func(field, result string)) error
}

var contenders = []*contender{inline, sidecar, asynqQueue, bullQueue, streams, recipe, floor}

// settings are a contender's knobs. Each reads those that it has.
type settings struct {
	Processes int  // default 1
	Loops     int  // fetching loops in a process, each with its own workers; default 1
	Workers   int  // handlers at once
	Batch     int  // entries in a call
	Pipelined bool // the client sends concurrent calls together
}

func (s settings) String() string {
	var parts []string
	add := func(isSet bool, format string, n int) {
		if isSet {
			parts = append(parts, fmt.Sprintf(format, n))
		}
	}
	add(s.Processes > 1, "%d processes ×", s.Processes)
	add(s.Loops > 1, "%d loops ×", s.Loops)
	add(s.Workers == 1, "%d worker", s.Workers)
	add(s.Workers > 1, "%d workers", s.Workers)
	add(s.Batch > 0, "× batches of %d", s.Batch)
	if s.Pipelined {
		return strings.Join(parts, " ") + ", auto-pipelined"
	}
	return strings.Join(parts, " ")
}

// job is what a worker is to do. It reaches the worker's process as JSON.
type job struct {
	Contender string
	settings
	Addr          string
	Entries, Size int

	Delay    time.Duration // how long a handler takes
	Announce bool          // report each handler's start
	Stay     bool          // hashclaim runs on, rather than drains
	Match    string        // hashclaim works on the hashes that match this, rather than on workKey
}

// handle is the handler of every Go contender.
func (j *job) handle(field string) {
	if j.Announce {
		fmt.Println("started", time.Now().UnixNano(), field)
	}
	if j.Delay > 0 {
		time.Sleep(j.Delay)
	}
}

// client is rdb, or with Pipelined a client that sends concurrent calls together.
func (s settings) client(rdb *redis.Client) (redis.UniversalClient, error) {
	if s.Pipelined {
		return rdb.AutoPipeline()
	}
	return rdb, nil
}

// check fails unless every entry has its result.
func (c *contender) check(ctx context.Context, rdb *redis.Client, j job) error {
	missing := make(map[string]struct{}, j.Entries)
	for n := range j.Entries {
		missing[synthetic.Field(n+1)] = struct{}{}
	}
	err := c.results(ctx, rdb, j, func(field, stored string) {
		if stored == result {
			delete(missing, field)
		}
	})
	if err != nil {
		return err
	}
	for field := range missing {
		return fmt.Errorf("%d of %d entries have no result, such as %s", len(missing), j.Entries, field)
	}
	return nil
}

func seedHash(ctx context.Context, rdb *redis.Client, j job) error {
	return synthetic.Write(ctx, rdb, workKey, j.Entries, j.Size, func(int) {})
}

// scanHash passes on each page of a hash, as fields and values in turn.
func scanHash(ctx context.Context, rdb *redis.Client, key string, count int, each func(pairs []string)) error {
	for cursor := uint64(0); ; {
		pairs, next, err := rdb.HScan(ctx, key, cursor, "", int64(count)).Result()
		if len(pairs) > 0 {
			each(pairs)
		}
		if cursor = next; err != nil || cursor == 0 {
			return err
		}
	}
}
