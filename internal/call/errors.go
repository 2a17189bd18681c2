package call

import (
	"context"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
)

// IsNotReady reports whether err is from a server that is there, and will take calls in a while.
func IsNotReady(err error) bool {
	for _, code := range [...]string{"LOADING", "BUSY", "TRYAGAIN", "CLUSTERDOWN", "MASTERDOWN"} {
		if redis.HasErrorPrefix(err, code) {
			return true
		}
	}
	return false
}

// suspectFailover has a Cluster client read the slots again, in the background, after a call that
// got no reply. A master that is gone sends no MOVED, and go-redis would keep calling it for a minute.
func suspectFailover(ctx context.Context, rdb redis.Scripter, err error) {
	cluster, isCluster := rdb.(*redis.ClusterClient)
	if isCluster && !errors.As(err, new(redis.Error)) && !errors.Is(err, context.Canceled) {
		cluster.ReloadState(ctx)
	}
}

// Address is " at " and where a client connects, or "" if that is not known.
func Address(rdb redis.UniversalClient) string {
	switch client := rdb.(type) {
	case *redis.Client:
		if addr := client.Options().Addr; addr != "FailoverClient" { // go-redis's stand-in for an address
			return " at " + addr
		}
		return " behind Sentinel"
	case *redis.ClusterClient:
		return " at " + strings.Join(client.Options().Addrs, ", ")
	}
	return ""
}
