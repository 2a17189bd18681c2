package claim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/slot"
	"github.com/hashclaim/hashclaim/internal/store"
)

// ClientConfig sets up a [Client]. Its zero value suits replicas that have no prefix.
type ClientConfig struct {
	// Prefix is the replicas' [Config.Prefix].
	Prefix string

	// Marks and Members are used for a hash from which nothing has been claimed yet. After that,
	// the stored ones are.
	Marks   Marks
	Members []string

	// Lease and MaxSize decide which of another program's marks are live, and which entries are
	// too large. They default to those of the replica that last claimed from the hash.
	Lease   time.Duration
	MaxSize int
}

// Client does what the operating commands do. It is safe for concurrent use.
type Client struct {
	rdb    redis.UniversalClient
	config ClientConfig
}

// NewClient checks the configuration; its error is then a [*ConfigError]. It does not touch Redis.
func NewClient(rdb redis.UniversalClient, config ClientConfig) (*Client, error) {
	if rdb == nil {
		return nil, errors.New("claim.NewClient needs a Redis client")
	}
	_, err := newRules(cmp.Or(config.Marks, MarksInline), config.Members, cmp.Or(config.Lease, defaultLease), cmp.Or(config.MaxSize, defaultMaxSize))
	if err = cmp.Or(err, checkField("Prefix", slot.CheckPrefix(config.Prefix))); err != nil {
		return nil, err
	}
	config.Members = slices.Clone(config.Members)
	return &Client{rdb: rdb, config: config}, nil
}

// opened is a hash, with the settings that its replicas use.
type opened struct {
	*store.Hash
	rules  rules.Rules
	marks  Marks
	stored store.Description
}

// bare is a hash for calls that depend on none of its settings.
func (c *Client) bare(hash string) *store.Hash {
	return store.Open(c.rdb, hash, store.Options{Prefix: c.config.Prefix})
}

func (c *Client) open(ctx context.Context, hash string) (opened, error) {
	stored, err := c.bare(hash).Describe(ctx, false)
	if err != nil {
		return opened{}, err
	}
	return c.openAs(hash, stored, c.config.Marks, c.config.Members)
}

// openAs goes by these marks and members, unless others are stored.
func (c *Client) openAs(hash string, stored store.Description, where Marks, members []string) (opened, error) {
	if stored.Marks != "" {
		where, members = Marks(stored.Marks), strings.FieldsFunc(stored.Members, func(r rune) bool { return r == ',' })
	}
	where = cmp.Or(where, MarksInline)
	options := store.Options{Prefix: c.config.Prefix, MaxSize: cmp.Or(c.config.MaxSize, stored.MaxSize, defaultMaxSize)}
	limits, err := newRules(where, members, cmp.Or(c.config.Lease, stored.Lease, defaultLease), options.MaxSize)
	if err != nil {
		return opened{}, fmt.Errorf("hash %q: its stored settings are damaged (%s); `hashclaim reset` drops them", hash, err.Error())
	}
	limits.KeepDone, limits.AsRecorded = OnChange(stored.OnChange) == OnChangeKeep, true
	return opened{store.Open(c.rdb, hash, options), limits, where, stored}, nil
}

// Match lists the hashes whose names match one of these Redis globs, on every master and in
// order. It passes over our own keys, and keys of other types.
func (c *Client) Match(ctx context.Context, globs ...string) ([]string, error) {
	return store.Match(ctx, c.rdb, globs)
}
