//go:build unix

package hashclaim_test

import (
	"context"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/internal/await"
	"github.com/hashclaim/hashclaim/internal/redistest"
	"github.com/hashclaim/hashclaim/lock"
	"github.com/hashclaim/hashclaim/lua"
)

// The rows of the ACL table in the docs.
const (
	ruleBase      = "every deployment"
	ruleFieldTTLs = "Redis 7.4 or later, Valkey 9"
	ruleHSETEX    = "Redis 8 or later, Valkey 9"
	ruleCluster   = "a Cluster"
	ruleMatch     = "`--match`, `doctor`"
	ruleLocks     = "locks, `--exclusive`"
)

// documentedRule is the words of these rows.
func documentedRule(t *testing.T, rows ...string) (rule []string) {
	t.Helper()
	page, err := os.ReadFile("docs/production.md")
	require.NoError(t, err)
	for _, row := range rows {
		cell := regexp.MustCompile(`(?m)^\| ` + regexp.QuoteMeta(row) + " \\| `(.*)` \\|$").FindSubmatch(page)
		require.NotNil(t, cell, "the docs have no rule for %s", row)
		rule = append(rule, strings.Fields(strings.ReplaceAll(string(cell[1]), `\|`, "|"))...)
	}
	return rule
}

// grant gives the user "app" these rows, and those for the servers' version and topology.
func (d deployment) grant(t *testing.T, rows ...string) {
	t.Helper()
	if len(d.data) > 1 {
		rows = append(rows, ruleCluster)
	}
	for row, command := range map[string]string{ruleFieldTTLs: "HPEXPIRETIME", ruleHSETEX: "HSETEX"} {
		if !redis.HasErrorPrefix(d.data[0].Client().Do(t.Context(), command).Err(), "unknown command") {
			rows = append(rows, row)
		}
	}
	for _, server := range d.data {
		require.NoError(t, server.Client().ACLSetUser(t.Context(), "app", append([]string{"on", ">s3cret"}, documentedRule(t, rows...)...)...).Err())
	}
}

// assertNothingDenied also finds the denials that are passed over in silence, such as that of a wake-up.
func (d deployment) assertNothingDenied(t *testing.T) {
	t.Helper()
	optional := regexp.MustCompile(`^(info|config|client|command|cluster\|shards$|cluster$|__subkeyspace@)`) // Redis 6.2 names no subcommand.
	for _, server := range d.data {
		denials, err := server.Client().ACLLog(t.Context(), 100).Result()
		require.NoError(t, err)
		for _, denial := range denials {
			assert.Regexp(t, optional, denial.Object, "denied for its %s", denial.Reason)
		}
	}
}

// hasRun reports whether any of the servers has run the command.
func (d deployment) hasRun(t *testing.T) func(command string) bool {
	var clients []*redis.Client
	for _, server := range d.data {
		clients = append(clients, server.Client())
	}
	return func(command string) bool {
		return slices.ContainsFunc(clients, func(rdb *redis.Client) bool {
			stats := rdb.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_"+command)
			return stats != "" && !strings.HasPrefix(stats, "calls=0,")
		})
	}
}

// scriptCommands is what the scripts can call, on any path, as the words of a rule.
func scriptCommands(t *testing.T) (forHashes, forLocks []string) {
	called := regexp.MustCompile(`call(?:_each)?\('([A-Z]+)'`)
	require.NoError(t, fs.WalkDir(lua.Files, ".", func(path string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		source, err := lua.Files.ReadFile(path)
		list := &forHashes
		if strings.HasPrefix(file.Name(), "lock_") {
			list = &forLocks
		}
		for _, match := range called.FindAllSubmatch(source, -1) {
			*list = append(*list, "+"+strings.ToLower(string(match[1])))
		}
		return err
	}))
	return forHashes, forLocks
}

func TestACLRuleHasEveryCommandOfTheScripts(t *testing.T) {
	forHashes, forLocks := scriptCommands(t)
	require.Contains(t, forHashes, "+hset")
	assert.Subset(t, documentedRule(t, ruleBase, ruleFieldTTLs, ruleHSETEX), forHashes)
	assert.Subset(t, documentedRule(t, ruleBase, ruleLocks), forLocks)
}

func TestACLRuleIsEnoughAndHasNothingToSpare(t *testing.T) {
	onEachTopology(t, redistest.Security{}, func(s *shell, d deployment) {
		url := d.url("redis://app@")
		if d.query != "" {
			url = d.url("redis://", "username=app")
		}
		s = s.withEnv("HASHCLAIM_REDIS="+url, "HASHCLAIM_PASSWORD=s3cret")
		d.grant(s.T, ruleBase)
		s.useEveryCommand("orders")

		// A retry, a renewal, a takeover and a delete.
		require.NoError(s, d.client.Del(s.Context(), "orders").Err())
		require.NoError(s, d.client.HSet(s.Context(), "orders", "a", `{"v":1}`).Err())
		stalls := s.start(sh(`[ $HASHCLAIM_ATTEMPT = 1 ] && exit 1; echo >>started; `+untilFile("never"), "run", "orders", "--backoff", "0", "--lease", "2s")...)
		s.lines("started", 1)

		hasRun := d.hasRun(s.T)
		forHashes, _ := scriptCommands(s.T)
		for _, word := range documentedRule(s.T, ruleBase) {
			if command, isCommand := strings.CutPrefix(word, "+"); isCommand && !slices.Contains(forHashes, word) {
				await.Until(s, "a use of "+command, func() bool { return hasRun(command) })
			}
		}
		stalls.signal(syscall.SIGKILL)
		s.run(0, "run", "orders", "--drain", "--on-done", "delete", "--", "true")
		assert.Zero(s, s.status().Total)
		d.assertNothingDenied(s.T)

		s.run(0, "seed", "orders", "--entries", "1")
		d.grant(s.T, ruleMatch)
		assert.Contains(s, s.run(0, "status", "--match", "ord*", "--json").stdout.String(), `"hash":"orders"`)
		d.grant(s.T, ruleLocks)
		s.run(0, "doctor", "orders") // It tries a lock's keys too.
		s.useLocks()
		s.run(0, "run", "orders", "--exclusive", "--drain", "--synthetic", "0s")
		d.assertNothingDenied(s.T)
		s.refuses(1, "access is denied", "status", "invoices")
	})
}

func TestACLRuleForLocks(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	d := deployment{data: []*redistest.Server{server}}
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "app", Password: "s3cret"})
	t.Cleanup(func() { _ = rdb.Close() })
	d.grant(t, ruleBase, ruleLocks)

	locker := lock.New(rdb, lock.Config{})
	held, err := locker.Acquire(t.Context(), "report")
	require.NoError(t, err)
	waiter := make(chan error, 1)
	go func() { waiter <- locker.Do(t.Context(), "report", func(context.Context) error { return nil }) }()
	hasRun := d.hasRun(t)
	await.Until(t, "the waiter to subscribe", func() bool { return hasRun("subscribe") })

	listed, err := locker.List(t.Context())
	require.NoError(t, err)
	assert.Len(t, listed, 1)
	require.NoError(t, held.Release(t.Context()))
	require.NoError(t, await.Next(t, waiter))
	d.assertNothingDenied(t)
}
