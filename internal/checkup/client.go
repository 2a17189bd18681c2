package checkup

import (
	"context"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/nodes"
	"github.com/hashclaim/hashclaim/internal/store"
)

// Topology says what kind of deployment a client talks to.
func Topology(rdb redis.UniversalClient, masters int) Finding {
	f := Finding{Level: OK, Check: "topology", Message: "a single server"}
	switch client := rdb.(type) {
	case *redis.ClusterClient:
		f.Message = fmt.Sprintf("a Cluster of %d masters", masters)
	case *redis.Ring:
		f.Message = fmt.Sprintf("a ring of %d servers", masters)
	case *redis.Client:
		if client.Options().Addr == "FailoverClient" {
			f.Message = "a master behind Sentinel"
		}
	}
	return f
}

// WakeUps checks that the user may listen for a hash's wake-ups.
func WakeUps(ctx context.Context, rdb redis.UniversalClient, prefix, hash string) Finding {
	_, err := nodes.Ask(ctx, func(ctx context.Context) (struct{}, error) {
		subscription := rdb.Subscribe(ctx, store.WakeChannel(prefix, hash))
		defer func() { _ = subscription.Close() }()
		_, err := subscription.ReceiveTimeout(ctx, nodes.Patience)
		return struct{}{}, err
	})
	if err != nil {
		return Finding{Warning, "wake-ups", "pub/sub is not available, so new work is found by polling alone: " + err.Error(),
			fmt.Sprintf("allow +subscribe +psubscribe +publish and the channels &%slocked_wake:*", prefix)}
	}
	return Finding{Level: OK, Check: "wake-ups", Message: "pub/sub works"}
}

const mostOrphansNamed = 5

// Orphans looks for keys of ours whose hash is gone.
func Orphans(ctx context.Context, rdb redis.UniversalClient, prefix string) Finding {
	switch orphans, err := store.Orphans(ctx, rdb, prefix); {
	case err != nil:
		return Finding{Unknown, "orphans", err.Error(), "allow +scan, which --match needs too"}
	case len(orphans) > 0:
		named := fmt.Sprintf("%q", orphans[:min(len(orphans), mostOrphansNamed)])
		return Finding{Warning, "orphans", fmt.Sprintf("hashes that are gone but still have keys of ours: %d, such as %s", len(orphans), strings.Trim(named, "[]")),
			"run `hashclaim reset HASH --force` on each that will not come back"}
	}
	return Finding{Level: OK, Check: "orphans", Message: "no key of ours has outlived its hash"}
}
