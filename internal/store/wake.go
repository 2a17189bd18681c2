package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/nodes"
)

// WakeChannel is where a field's name, or an empty message, wakes the replicas of a hash.
func WakeChannel(prefix, hash string) string { return prefix + "locked_wake:" + hash }

// Audience is the hashes to hear of: some by name, and those that match a glob.
//
// Messages only save time, so a denied or broken subscription is no error; go-redis keeps renewing
// a broken one.
type Audience struct{ Hashes, Globs []string }

// Listen calls wake for each wake-up, until ctx ends.
func (a Audience) Listen(ctx context.Context, rdb redis.UniversalClient, prefix string, wake func(hash, field string)) {
	a.subscribe(ctx, rdb, WakeChannel(prefix, ""), wake)
}

// subscribe passes on the messages of the channels that are a stem and a hash's name.
func (a Audience) subscribe(ctx context.Context, rdb redis.UniversalClient, stem string, hear func(hash, message string)) {
	listen := func(subscribe func(context.Context, ...string) *redis.PubSub, head string, tails []string) {
		channels := make([]string, len(tails))
		for i, tail := range tails {
			channels[i] = head + tail
		}
		subscription := subscribe(ctx, channels...)
		context.AfterFunc(ctx, func() { _ = subscription.Close() })
		for message := range subscription.Channel() {
			hear(strings.TrimPrefix(message.Channel, stem), message.Payload)
		}
	}
	// Not waited for: go-redis cannot end a subscription while it is dialling.
	if len(a.Globs) > 0 {
		go listen(rdb.PSubscribe, nodes.Literal(stem), a.Globs)
	}
	if len(a.Hashes) > 0 {
		go listen(rdb.Subscribe, stem, a.Hashes)
	}
}

// mastersRecheck is how soon a master that is new to a Cluster is listened to.
const mastersRecheck = 5 * time.Second

// ListenForWrites calls written with the fields that anybody sets, until ctx ends. Only Redis 8.8
// and later tell that, if notify-keyspace-events has S and h, and each master only of its own keys.
func (a Audience) ListenForWrites(ctx context.Context, rdb redis.UniversalClient, written func(hash string, fields []string)) {
	listening := map[*redis.Client]context.CancelFunc{}
	for ok := true; ok; ok = backoff.Sleep(ctx, mastersRecheck) {
		masters, err := nodes.Masters(ctx, rdb)
		if err != nil {
			continue
		}
		maps.DeleteFunc(listening, func(client *redis.Client, stop context.CancelFunc) bool {
			isMaster := slices.ContainsFunc(masters, func(n nodes.Node) bool { return n.UniversalClient == client })
			if !isMaster {
				stop()
			}
			return !isMaster
		})
		for _, master := range masters {
			client, isPlain := master.UniversalClient.(*redis.Client)
			if !isPlain || listening[client] != nil {
				continue
			}
			nodeCtx, stop := context.WithCancel(ctx)
			listening[client] = stop
			a.subscribe(nodeCtx, client, fmt.Sprintf("__subkeyspace@%d__:", client.Options().DB), func(hash, message string) {
				if fields := writtenFields(message); len(fields) > 0 {
					written(hash, fields)
				}
			})
		}
	}
}

// writtenFields reads a notification such as "hset|2:f1,3:a,b".
func writtenFields(message string) (fields []string) {
	event, rest, _ := strings.Cut(message, "|")
	for event == "hset" || strings.HasPrefix(event, "hincrby") {
		digits, tail, found := strings.Cut(rest, ":")
		length, err := strconv.Atoi(digits)
		if !found || err != nil || length < 0 || length > len(tail) {
			break
		}
		fields, rest = append(fields, tail[:length]), strings.TrimPrefix(tail[length:], ",")
	}
	return fields
}
