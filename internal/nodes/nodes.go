// Package nodes asks the servers behind a client what only each of them knows: its keys and its state.
package nodes

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/call"
)

// Patience is how long a server may take over a small call before it counts as unreachable.
const Patience = 4 * time.Second

// Node is one master.
type Node struct {
	redis.UniversalClient
	Name string // its address, or "" if it is the only one
}

// Ask makes one small call, and waits no longer than Patience.
func Ask[T any](ctx context.Context, f func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	return call.Do(ctx, func() (T, error) { return f(ctx) })
}

// Masters lists the servers that hold the client's keys.
func Masters(ctx context.Context, rdb redis.UniversalClient) ([]Node, error) {
	var each func(context.Context, func(context.Context, *redis.Client) error) error
	switch client := rdb.(type) {
	case *redis.ClusterClient:
		each = client.ForEachMaster
	case *redis.Ring:
		each = client.ForEachShard
	default:
		return []Node{{UniversalClient: rdb}}, nil
	}
	return Ask(ctx, func(ctx context.Context) ([]Node, error) {
		var mu sync.Mutex
		var masters []Node
		err := each(ctx, func(_ context.Context, master *redis.Client) error {
			mu.Lock()
			defer mu.Unlock()
			masters = append(masters, Node{master, master.Options().Addr})
			return nil
		})
		slices.SortFunc(masters, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
		return masters, err
	})
}

// ScanStep is how many keys one SCAN call looks at.
const ScanStep = 1000

// Scan yields the keys that match a glob and have this type ("" for any), a page at a time, from
// every master. A key may come twice. After an error it goes on to the next master.
func Scan(ctx context.Context, rdb redis.UniversalClient, glob, kind string) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		masters, err := Masters(ctx, rdb)
		if err != nil {
			yield(nil, err)
			return
		}
		for _, master := range masters {
			for cursor, first := uint64(0), true; first || cursor != 0; first = false {
				from := cursor
				page, err := Ask(ctx, func(ctx context.Context) (*redis.ScanCmd, error) {
					cmd := master.ScanType(ctx, from, glob, ScanStep, kind)
					return cmd, cmd.Err()
				})
				if err != nil {
					if !yield(nil, err) {
						return
					}
					break
				}
				var keys []string
				if keys, cursor = page.Val(); !yield(keys, nil) {
					return
				}
			}
		}
	}
}

var globSpecial = regexp.MustCompile(`[*?[\]\\]`)

// Literal is a glob that matches this text alone.
func Literal(text string) string { return globSpecial.ReplaceAllString(text, `\$0`) }

// Info reads one section of INFO, which hosted servers and ACLs often deny.
func (n Node) Info(ctx context.Context, section string) (map[string]string, error) {
	text, err := Ask(ctx, func(ctx context.Context) (string, error) { return n.UniversalClient.Info(ctx, section).Result() })
	info := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, found := strings.Cut(strings.TrimSpace(line), ":"); found {
			info[name] = value
		}
	}
	return info, err
}

// Setting reads one setting, or "" if CONFIG is denied.
func (n Node) Setting(ctx context.Context, name string) string {
	settings, _ := Ask(ctx, func(ctx context.Context) (map[string]string, error) { return n.ConfigGet(ctx, name).Result() })
	return settings[name]
}

// EvictionAdvice is the way out of an EvictionRisk.
const EvictionAdvice = "set maxmemory-policy to noeviction"

// EvictionRisk says what a maxmemory-policy can cost. It is empty for a safe or an unknown one.
func EvictionRisk(policy string) string {
	if policy == "" || policy == "noeviction" {
		return ""
	}
	return fmt.Sprintf("maxmemory-policy %s can drop leases and locks, so that work runs twice", policy)
}

// WarnOfEviction calls warn for the first master whose policy is known to be unsafe.
func WarnOfEviction(ctx context.Context, rdb redis.UniversalClient, warn func(message string)) {
	masters, _ := Masters(ctx, rdb)
	for _, master := range masters {
		memory, _ := master.Info(ctx, "memory")
		if risk := EvictionRisk(memory["maxmemory_policy"]); risk != "" {
			warn(risk + "; " + EvictionAdvice)
			return
		}
	}
}
