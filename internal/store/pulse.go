package store

import (
	"context"
	"errors"
	"hash/maphash"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/call"
)

// Pulse is the cheapest sign of life in a hash.
type Pulse struct {
	Length  int64
	NextDue int64 // -1 if nothing will come due
	Busy    bool  // it has leases, or it could not be read
}

// readEach asks something of many hashes of one client, with plain commands in one pipeline. ask
// queues one hash's commands, and returns what reads their replies.
func readEach[T any](ctx context.Context, hashes []*Hash, ask func(pipe redis.Pipeliner, i int) func() T) ([]T, error) {
	return call.Do(ctx, func() ([]T, error) {
		pipe, readers := hashes[0].rdb.Pipeline(), make([]func() T, len(hashes))
		for i := range hashes {
			readers[i] = ask(pipe, i)
		}
		if _, err := pipe.Exec(ctx); err != nil && !errors.As(err, new(redis.Error)) {
			return nil, err
		}
		answers := make([]T, len(hashes))
		for i, read := range readers {
			answers[i] = read()
		}
		return answers, nil
	})
}

// Pulses takes the pulse of each hash, given its last. Where nothing was to come due and now
// something is, it only says Busy.
func Pulses(ctx context.Context, hashes []*Hash, last []Pulse) ([]Pulse, error) {
	return readEach(ctx, hashes, func(pipe redis.Pipeliner, i int) func() Pulse {
		h := hashes[i]
		length, signs := pipe.HLen(ctx, h.Name), []string{h.keys[leasesKey]}
		due := new(redis.ZSliceCmd)
		if last[i].NextDue < 0 {
			signs = append(signs, h.keys[dueKey])
		} else {
			due = pipe.ZRangeWithScores(ctx, h.keys[dueKey], 0, 0)
		}
		existing := pipe.Exists(ctx, signs...)
		return func() Pulse {
			pulse := Pulse{Length: length.Val(), NextDue: -1, Busy: existing.Val() > 0 || length.Err() != nil}
			for _, first := range due.Val() {
				pulse.NextDue = int64(first.Score)
			}
			return pulse
		}
	})
}

// Fingerprint stands for a small hash's fields and values, in any order, within one process.
type Fingerprint uint64

var fingerprintSeed = maphash.MakeSeed()

// With adds an entry.
func (f Fingerprint) With(field, value string) Fingerprint {
	return f + Fingerprint(maphash.Comparable(fingerprintSeed, Pair{field, value}))
}

// Fingerprints reads hashes that were small. One that is no longer has only a part in its fingerprint.
func Fingerprints(ctx context.Context, hashes []*Hash) ([]Fingerprint, error) {
	return readEach(ctx, hashes, func(pipe redis.Pipeliner, i int) func() Fingerprint {
		scan := pipe.HScan(ctx, hashes[i].Name, 0, "", 2*BatchSize)
		return func() (f Fingerprint) {
			flat, _ := scan.Val()
			for i := 0; i+1 < len(flat); i += 2 {
				f = f.With(flat[i], flat[i+1])
			}
			return f
		}
	})
}
