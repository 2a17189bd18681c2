package store

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/nodes"
)

// ourKey matches the keys that outlast a run, under any prefix. Its groups are the two forms of slot.Suffix.
var ourKey = regexp.MustCompile(`(?s)^[^{}]*locked_(?:status|due|leases|meta|active):\{([^}]+)\}(:.*)?$`)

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

// IsOurs reports whether a key is named like one of ours, under any prefix.
func IsOurs(key string) bool { return ourKey.MatchString(key) }

// Discover gives found each page of the hashes whose names match any of the globs, but never our
// own keys. It goes on past a master that fails, and returns the first error.
func Discover(ctx context.Context, rdb redis.UniversalClient, globs []string, found func(hashes []string)) (failure error) {
	for _, glob := range globs {
		for keys, err := range nodes.Scan(ctx, rdb, glob, "hash") {
			if err == nil {
				found(slices.DeleteFunc(keys, IsOurs))
			} else if failure == nil {
				failure = explainScan(glob, err)
			}
		}
	}
	return failure
}

// Match is all that Discover finds, in order.
func Match(ctx context.Context, rdb redis.UniversalClient, globs []string) ([]string, error) {
	var hashes []string
	if err := Discover(ctx, rdb, globs, func(page []string) { hashes = append(hashes, page...) }); err != nil {
		return nil, err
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
