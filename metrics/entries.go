package metrics

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// EntriesConfig sets up an [Entries]. A zero field means its default.
type EntriesConfig struct {
	// ClientConfig says how the hashes are read.
	claim.ClientConfig

	// Hashes and Match are those of the [claim.Config]. The hashes that match a glob are added up
	// under the first that they match. Collectors with the same ones share one count.
	Hashes, Match []string

	// Interval is the least pause between two counts. Default 5s, and at least 10ms.
	Interval time.Duration

	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// Entries is a [prometheus.Collector] of the entries in each state, as of the last count. It has
// no series until [Entries.Run] has got one.
type Entries struct {
	config EntriesConfig
	client *claim.Client
	shared store.SharedCount
	labels labelled[string]
	last   atomic.Pointer[count]
}

// count is what one pass over the hashes found. Replicas share it as JSON.
type count struct {
	Tallies map[string]tally `json:"tallies"` // by label
	Took    time.Duration    `json:"took"`
	ended   time.Time
}

type tally struct {
	Entries    map[model.State]int `json:"entries"`
	Active     int                 `json:"active"`
	Paused     int                 `json:"paused"`
	Unreadable int                 `json:"unreadable"`
}

// NewEntries checks the configuration; its error is then a [*claim.ConfigError]. It does not touch Redis.
func NewEntries(rdb redis.UniversalClient, config EntriesConfig) (*Entries, error) {
	config.Hashes, config.Match = slices.Compact(slices.Sorted(slices.Values(config.Hashes))), slices.Clone(config.Match)
	config.Interval, config.Logger = cmp.Or(config.Interval, 5*time.Second), cmp.Or(config.Logger, slog.Default())
	client, err := claim.NewClient(rdb, config.ClientConfig)
	switch {
	case err != nil:
		return nil, err
	case len(config.Hashes)+len(config.Match) == 0:
		return nil, &claim.ConfigError{Field: "Hashes", Problem: "must name at least one hash, unless Match is set"}
	case slices.Contains(config.Match, ""):
		return nil, &claim.ConfigError{Field: "Match", Problem: "must not be empty; * matches every hash"}
	case config.Interval < 10*time.Millisecond:
		return nil, &claim.ConfigError{Field: "Interval", Problem: "must be at least 10ms"}
	}
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q", config.Hashes, config.Match))
	return &Entries{
		config: config, client: client, shared: store.OpenSharedCount(rdb, config.Prefix, fmt.Sprintf("%x", id[:8])),
		labels: newLabelled(config.Hashes, config.Match, func(label string) string { return label }),
	}, nil
}

var (
	entriesDesc = prometheus.NewDesc(namespace+"_entries", "Entries in each state at the last count, which all replicas report.", []string{"hash", "state"}, nil)
	hashesDesc  = prometheus.NewDesc(namespace+"_hashes", "Hashes that were active, paused or unreadable at the last count.", []string{"hash", "state"}, nil)
	ageDesc     = prometheus.NewDesc(namespace+"_count_age_seconds", "How long ago the last count of entries ended.", nil, nil)
	tookDesc    = prometheus.NewDesc(namespace+"_count_duration_seconds", "How long the last count of entries took.", nil, nil)
)

// Describe implements [prometheus.Collector].
func (*Entries) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{entriesDesc, hashesDesc, ageDesc, tookDesc} {
		out <- desc
	}
}

// Collect implements [prometheus.Collector].
func (e *Entries) Collect(out chan<- prometheus.Metric) {
	c := e.last.Load()
	if c == nil {
		return
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	gauge(ageDesc, time.Since(c.ended).Seconds())
	gauge(tookDesc, c.Took.Seconds())
	for label, t := range c.Tallies {
		for _, state := range model.States() {
			gauge(entriesDesc, float64(t.Entries[state]), label, string(state))
		}
		gauge(hashesDesc, float64(t.Active), label, "active")
		gauge(hashesDesc, float64(t.Paused), label, "paused")
		gauge(hashesDesc, float64(t.Unreadable), label, "unreadable")
	}
}
