package claim

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/hashclaim/hashclaim/internal/marks"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/slot"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/lock"
)

// OnChange says what becomes of a result when a producer has changed the entry meanwhile.
type OnChange string

// The choices for [Config.OnChange].
const (
	OnChangeRerun OnChange = "rerun" // drop the result, and process the new value
	OnChangeKeep  OnChange = "keep"  // write the result onto the new value; a done sidecar field stays done
)

// OnDone says what becomes of an entry that was processed with success.
type OnDone string

// The choices for [Config.OnDone].
const (
	OnDoneKeep   OnDone = "keep"   // store the result
	OnDoneDelete OnDone = "delete" // remove the entry
)

// Marks says where an entry's state and result are kept.
type Marks string

// The choices for [Config.Marks].
const (
	MarksInline  Marks = "inline"  // in three members of the entry, which must be a JSON object
	MarksSidecar Marks = "sidecar" // in a key beside the hash; the values can be any bytes
)

// Config sets up a [Processor]. A zero field means its default.
type Config struct {
	// Hashes are the keys to work on. They take turns.
	Hashes []string

	// Match adds the hashes whose names match one of these Redis globs, as they come and go, but
	// never our own keys. At least one hash or glob is needed.
	Match []string

	// Workers is how many handlers run at once on this replica. Default 8.
	Workers int

	// Limit makes the processor stop after it has started this many entries. Default none.
	Limit int

	// Rate is how many entries of each hash may be claimed a second, retries included. MaxActive is
	// how many may be held at once. Both count across all replicas that set them. Default no limit.
	Rate      float64
	MaxActive int

	// Lease is how long an entry stays claimed after its holder was last heard from, and how
	// long another program's mark is honoured. It is renewed at a third of its length. Default
	// 15s, and at least 100ms.
	Lease time.Duration

	// Timeout cancels a handler's context. Default 30m; negative for none.
	Timeout time.Duration

	// Backoff is the pause after an entry's first error. It doubles with each error, up to
	// MaxBackoff. Defaults 1s and 10m, or Backoff if that is longer.
	Backoff, MaxBackoff time.Duration

	// MaxAttempts is how many errors fail an entry. Default 15, which takes about an hour.
	MaxAttempts int

	// Grace is how long running handlers may go on once the run is cancelled. Default 25s;
	// negative for none.
	Grace time.Duration

	// Poll is the pause between looks at a hash that has no work. Default 1s.
	Poll time.Duration

	// OnChange defaults to [OnChangeRerun].
	OnChange OnChange

	// OnDone defaults to [OnDoneKeep].
	OnDone OnDone

	// Marks defaults to [MarksInline]. Marks and Members are stored at a hash's first claim, and a
	// replica that disagrees is refused until [Client.Reset].
	Marks Marks

	// Exclusive makes each pass over a hash under the named lock of the hash's name, with a TTL of
	// Lease. Other exclusive replicas skip the hash meanwhile, and losing the lock cancels the
	// handlers with [ErrLeaseLost].
	Exclusive bool

	// Every processes each entry again this long after its last outcome, once across all replicas.
	// It cannot go with [Processor.Drain] or [OnDoneDelete]. Default never.
	Every time.Duration

	// Members are the names of the lock, time and result marks. By default they are Locked,
	// LockedTime and ProcessedResult, or the camel-case or snake-case names if an entry has those.
	Members []string

	// MaxSize limits an entry less its marks, and a result as it is stored, in bytes. Default
	// 8 MiB, and at most 128 MiB.
	MaxSize int

	// Prefix goes in front of every key and channel of ours. It must have no braces.
	Prefix string

	// Logger defaults to [slog.Default].
	Logger *slog.Logger

	// OnEvent is told what the processor does. It is called from several goroutines at once, and
	// holds up the work until it returns.
	OnEvent func(Event)

	// OnLockEvent is the [lock.Config.OnEvent] of the locks that Exclusive takes.
	OnLockEvent func(lock.Event)
}

// ConfigError says which field of a configuration cannot be used, and why.
type ConfigError struct {
	Field   string
	Problem string
}

func (e *ConfigError) Error() string { return e.Field + " " + e.Problem }

const (
	defaultLease   = 15 * time.Second
	defaultMaxSize = 8 << 20

	shortestLease = 100 * time.Millisecond
	longestLease  = 365 * 24 * time.Hour
	mostWorkers   = 100_000
	// largestMaxSize keeps an entry with its result well under Redis's limit of 512 MiB.
	largestMaxSize = 128 << 20
)

func (c Config) withDefaults() Config {
	c.Hashes, c.Match = slices.Clone(c.Hashes), slices.Clone(c.Match)
	c.Workers = cmp.Or(c.Workers, 8)
	c.Lease = cmp.Or(c.Lease, defaultLease)
	c.Timeout = cmp.Or(c.Timeout, 30*time.Minute)
	c.Backoff = cmp.Or(c.Backoff, time.Second)
	c.MaxBackoff = cmp.Or(c.MaxBackoff, max(10*time.Minute, c.Backoff))
	c.MaxAttempts = cmp.Or(c.MaxAttempts, 15)
	c.Grace = cmp.Or(c.Grace, 25*time.Second)
	c.Poll = cmp.Or(c.Poll, time.Second)
	c.OnChange = cmp.Or(c.OnChange, OnChangeRerun)
	c.OnDone = cmp.Or(c.OnDone, OnDoneKeep)
	c.Marks = cmp.Or(c.Marks, MarksInline)
	c.MaxSize = cmp.Or(c.MaxSize, defaultMaxSize)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

func (c Config) validate() error {
	return cmp.Or(
		check(len(c.Hashes)+len(c.Match) > 0, "Hashes", "must name at least one hash, unless Match is set"),
		check(!slices.Contains(c.Match, ""), "Match", "must not be empty; * matches every hash"),
		check(c.Workers > 0 && c.Workers <= mostWorkers, "Workers", fmt.Sprintf("must be from 1 to %d", mostWorkers)),
		check(c.Limit >= 0, "Limit", "must not be negative"),
		check(c.Rate == 0 || c.Rate >= 1/longestLease.Seconds() && c.Rate <= 1e9, "Rate", "must be from one a year to 10^9 a second"),
		check(c.MaxActive >= 0, "MaxActive", "must not be negative"),
		check(c.Backoff > 0, "Backoff", "must be positive"),
		check(c.MaxBackoff > 0, "MaxBackoff", "must be positive"),
		check(c.MaxAttempts > 0, "MaxAttempts", "must be at least 1"),
		check(c.Poll >= time.Millisecond, "Poll", "must be at least 1ms"),
		check(c.OnChange == OnChangeRerun || c.OnChange == OnChangeKeep, "OnChange", "must be rerun or keep"),
		check(c.OnDone == OnDoneKeep || c.OnDone == OnDoneDelete, "OnDone", "must be keep or delete"),
		check(c.OnChange != OnChangeKeep || c.OnDone != OnDoneDelete, "OnChange",
			"cannot be keep when done entries are deleted: that would delete a producer's new value unseen"),
		check(c.Every == 0 || c.Every >= time.Millisecond, "Every", "must be at least 1ms"),
		check(c.Every == 0 || c.OnDone != OnDoneDelete, "Every", "cannot be set when done entries are deleted: there would be no next round"),
		checkField("Prefix", slot.CheckPrefix(c.Prefix)),
	)
}

// mostAtOnce is the most entries that the limits can allow one claim call.
func (c Config) mostAtOnce() int {
	most := cmp.Or(c.MaxActive, c.Workers)
	if c.Rate > 0 {
		most = min(most, 1+int(c.Rate*store.RateSlack.Seconds()))
	}
	return most
}

// newRules checks the settings that a processor and a client share.
func newRules(where Marks, members []string, lease time.Duration, maxSize int) (rules.Rules, error) {
	names, err := marks.NewNames(slices.Clone(members))
	return rules.Rules{Names: names, Lease: lease, MaxSize: maxSize, Sidecar: where == MarksSidecar}, cmp.Or(
		check(where == MarksInline || where == MarksSidecar, "Marks", "must be inline or sidecar"),
		check(where == MarksInline || len(members) == 0, "Members", "cannot be set with sidecar marks, which add no members"),
		checkField("Members", err),
		check(lease >= shortestLease && lease <= longestLease, "Lease", "must be from 100ms to a year"),
		check(maxSize > 0 && maxSize <= largestMaxSize, "MaxSize", "must be from 1 byte to 128 MiB"),
	)
}

func check(ok bool, field, problem string) error {
	if ok {
		return nil
	}
	return &ConfigError{field, problem}
}

func checkField(field string, err error) error {
	if err == nil {
		return nil
	}
	return &ConfigError{field, err.Error()}
}
