package call

import (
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
