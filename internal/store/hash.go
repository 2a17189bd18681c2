// Package store is everything that the engine asks of Redis: keys, script calls and typed replies.
// Times are Redis's, in Unix milliseconds.
package store

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/call"
)

// The most that goes into one script call. A larger entry goes alone.
const (
	BatchSize  = 128
	BatchBytes = 1 << 20
)

// RateSlack is how much unused time a rate may make up for, as in lua/include/limits.lua.
const RateSlack = 50 * time.Millisecond

// Options are how a replica, or an operating command, treats a hash.
type Options struct {
	Prefix string
	// Caller is unique to one run, and fit for a key's name and a JSON string.
	Caller string
	// Marks and Members must agree with what is stored, unless Marks is empty.
	Marks, Members string
	Lease          time.Duration
	MaxSize        int
	OnChange       string
	Every          time.Duration
	// Rate, in claims a second, and MaxActive hold across replicas. Each is 0 for no limit.
	Rate      float64
	MaxActive int
	// FreesMemory lets claims go on when Redis has reached maxmemory.
	FreesMemory bool
}

// MarksRoom is more than the marks add to an entry, their result aside.
const MarksRoom = 4096

// LargestValue is the longest that a valid value can be: an entry, a result and the marks.
func LargestValue(maxSize int) int { return 2*maxSize + MarksRoom }

// Hash is one user's hash and our keys beside it.
type Hash struct {
	Name string

	rdb     redis.UniversalClient
	options Options
	header  call.Args

	// Claims and outcomes are in flight at the same time, so each has its own receipt.
	keys, claimKeys, outcomeKeys []string

	longest atomic.Int64 // the longest value of late, by which the claim script sizes its steps
}

// sequence numbers calls. It is not a hash's own, since a hash may be opened again under one caller.
var sequence atomic.Int64

// Open prepares calls on a hash. It does not touch Redis.
func Open(rdb redis.UniversalClient, name string, options Options) *Hash {
	keys := keysFor(options.Prefix, name, options.Caller+".c")
	claimKeys := keys
	if options.Rate > 0 || options.MaxActive > 0 { // as in lua/include/limits.lua
		claimKeys = append(slices.Clone(keys), keyFor(options.Prefix, "rate", name), keyFor(options.Prefix, string(ToQuieten), name))
	}
	return &Hash{
		Name:        name,
		rdb:         rdb,
		options:     options,
		header:      call.Args{options.Marks, options.Members, LargestValue(options.MaxSize), WakeChannel(options.Prefix, name), options.FreesMemory},
		keys:        keys,
		claimKeys:   claimKeys,
		outcomeKeys: keysFor(options.Prefix, name, options.Caller+".f"),
	}
}

func (h *Hash) isSidecar() bool { return h.options.Marks == "sidecar" }

// args starts a script's arguments, with room for more.
func (h *Hash) args(room int) call.Args {
	return append(make(call.Args, 0, len(h.header)+room), h.header...)
}

// noteSizes lets the memory of a long value fade over a few thousand entries, so that one stray
// does not keep the steps short for ever.
func noteSizes[T any](h *Hash, entries []T, size func(*T) int) {
	longest := h.longest.Load()
	for i := range entries {
		longest = max(longest-longest/1024, int64(min(size(&entries[i]), BatchBytes)))
	}
	h.longest.Store(longest)
}

// receiptLife outlasts any resend that could still matter: by then the lease is long over.
func (h *Hash) receiptLife() int64 {
	return max(time.Minute, 4*h.options.Lease).Milliseconds()
}

// Patience is how long to wait for a call's reply, after so many tries that failed. It grows, so
// that a large entry gets through a slow link in the end.
func (h *Hash) Patience(failures int) time.Duration {
	return max(h.options.Lease/3, 250*time.Millisecond) << min(failures, 6)
}

// run calls a script and hands its reply to read, if there is one.
func (h *Hash) run(ctx context.Context, script call.Script, keys []string, args call.Args, read func(*call.Reply)) error {
	reply, err := script.Run(ctx, h.rdb, keys, args)
	if err == nil && read != nil {
		read(reply)
		err = reply.Err()
	}
	return h.explain(err)
}

// Description is a hash's size, and the settings of the replica that last claimed from it.
type Description struct {
	Length         int64
	Paused         bool
	Marks, Members string
	Lease          time.Duration
	MaxSize        int
	OnChange       string
}

var describeScript = call.Load("describe")

// Describe reads a hash's description, and fails if the key has another type. With forWork it
// also fails if the user lacks a command that processing needs.
func (h *Hash) Describe(ctx context.Context, forWork bool) (Description, error) {
	var d Description
	var kind, denied string
	err := h.run(ctx, describeScript, h.keys, append(h.args(1), forWork), func(r *call.Reply) {
		kind, d.Length, d.Paused, d.Marks, d.Members = r.Text(), r.Int(), r.Flag(), r.Text(), r.Text()
		d.Lease, d.MaxSize, d.OnChange, denied = time.Duration(r.Int())*time.Millisecond, int(r.Int()), r.Text(), r.Text()
	})
	switch {
	case err != nil:
		return d, err
	case kind != "hash" && kind != "none":
		return d, h.lasting("%w", notAHash(kind))
	case denied != "":
		return d, h.lasting("the ACL user cannot run %s; allow +%s", denied, strings.ToLower(strings.ReplaceAll(denied, " ", " +")))
	}
	return d, nil
}
