package store

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/nodes"
)

// WakeChannel is where a field's name, or an empty message, wakes the replicas of a hash.
func WakeChannel(prefix, hash string) string { return prefix + "locked_wake:" + hash }

// Listen calls wake for each message to these hashes, or to those that match a glob, until ctx
// ends. Wake-ups only save time, so a denied or broken subscription is no error; go-redis keeps
// renewing a broken one.
func Listen(ctx context.Context, rdb redis.UniversalClient, prefix string, hashes, globs []string, wake func(hash, field string)) {
	stem := WakeChannel(prefix, "")
	listen := func(subscribe func(context.Context, ...string) *redis.PubSub, head string, tails []string) {
		if len(tails) == 0 {
			return
		}
		channels := make([]string, len(tails))
		for i, tail := range tails {
			channels[i] = head + tail
		}
		subscription := subscribe(ctx, channels...)
		context.AfterFunc(ctx, func() { _ = subscription.Close() })
		for message := range subscription.Channel() {
			wake(strings.TrimPrefix(message.Channel, stem), message.Payload)
		}
	}
	go listen(rdb.PSubscribe, nodes.Literal(stem), globs)
	listen(rdb.Subscribe, stem, hashes)
}
