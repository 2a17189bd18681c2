package store

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/nodes"
)

// ourKey matches the keys that outlast a run, under any prefix. Its groups are the two forms of slot.Suffix.
var ourKey = regexp.MustCompile(`(?s)^[^{}]*locked_(?:status|due|leases|meta):\{([^}]+)\}(:.*)?$`)

// ownerOf is the hash that one of our keys belongs to.
func ownerOf(key string) (hash string, ours bool) {
	parts := ourKey.FindStringSubmatch(key)
	switch {
	case parts == nil:
		return "", false
	case parts[2] == "":
		return parts[1], true
	}
	return parts[2][1:], true
}

// Match finds the hashes whose names match any of the globs, in order, and never our own keys.
// pause, if there is one, is called between two SCAN calls.
func Match(ctx context.Context, rdb redis.UniversalClient, globs []string, pause func()) ([]string, error) {
	var hashes []string
	for _, glob := range globs {
		for keys, err := range nodes.Scan(ctx, rdb, glob, "hash") {
			if err != nil {
				return nil, explainScan(glob, err)
			}
			hashes = append(hashes, slices.DeleteFunc(keys, ourKey.MatchString)...)
			if pause != nil {
				pause()
			}
		}
	}
	slices.Sort(hashes)
	return slices.Compact(hashes), nil
}

func explainScan(glob string, err error) error {
	err = fmt.Errorf("cannot look for the keys that match %q: %w", glob, err)
	if redis.IsPermissionError(err) || errors.Is(err, redis.ErrClosed) {
		return lastingError{err}
	}
	return err
}

// Orphans finds the hashes that are gone but still have keys of ours under this prefix.
func Orphans(ctx context.Context, rdb redis.UniversalClient, prefix string) ([]string, error) {
	glob := nodes.Literal(prefix) + "locked_*"
	var orphans []string
	for keys, err := range nodes.Scan(ctx, rdb, glob, "") {
		if err != nil {
			return nil, explainScan(glob, err)
		}
		for _, key := range keys {
			hash, ours := ownerOf(key)
			if !ours || !slices.Contains(keysFor(prefix, hash, ""), key) {
				continue
			}
			// A hash that the user may not read is not known to be gone.
			if count, err := rdb.Exists(ctx, hash).Result(); err == nil && count == 0 {
				orphans = append(orphans, hash)
			}
		}
	}
	slices.Sort(orphans)
	return slices.Compact(orphans), nil
}

// Pulse is the cheapest sign of life in a hash.
type Pulse struct {
	Length int64
	Busy   bool // it has leases or due times, or it could not be read
}

// Pulses reads many hashes of one client with plain commands, in one pipeline.
func Pulses(ctx context.Context, hashes []*Hash) ([]Pulse, error) {
	return call.Do(ctx, func() ([]Pulse, error) {
		pipe := hashes[0].rdb.Pipeline()
		lengths, timers := make([]*redis.IntCmd, len(hashes)), make([]*redis.IntCmd, len(hashes))
		for i, h := range hashes {
			lengths[i], timers[i] = pipe.HLen(ctx, h.Name), pipe.Exists(ctx, h.keys[dueKey], h.keys[leasesKey])
		}
		if _, err := pipe.Exec(ctx); err != nil && !errors.As(err, new(redis.Error)) {
			return nil, err
		}
		pulses := make([]Pulse, len(hashes))
		for i := range pulses {
			pulses[i] = Pulse{Length: lengths[i].Val(), Busy: timers[i].Val() > 0 || lengths[i].Err() != nil}
		}
		return pulses, nil
	})
}

// IsWrongType reports whether err says that a key is no hash.
func IsWrongType(err error) bool { return errors.Is(err, errWrongType) }

var errWrongType = errors.New("the key, or one of our keys beside it, holds another type; check the name, or what writes to it")
