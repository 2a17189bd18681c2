package store

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"
)

// WakeChannel is where a field's name, or an empty message, wakes the replicas of a hash.
func WakeChannel(prefix, hash string) string { return prefix + "locked_wake:" + hash }

// Listen calls wake for each message to these hashes, until ctx ends. Wake-ups only save time, so
// a denied or broken subscription is no error; go-redis keeps renewing a broken one.
func Listen(ctx context.Context, rdb redis.UniversalClient, prefix string, hashes []string, wake func(hash, field string)) {
	channels := make([]string, len(hashes))
	for i, hash := range hashes {
		channels[i] = WakeChannel(prefix, hash)
	}
	subscription := rdb.Subscribe(ctx, channels...)
	context.AfterFunc(ctx, func() { _ = subscription.Close() })
	for message := range subscription.Channel() {
		wake(strings.TrimPrefix(message.Channel, WakeChannel(prefix, "")), message.Payload)
	}
}
