package claim_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/internal/testkit/await"
	"github.com/hashclaim/hashclaim/internal/testkit/redistest"
	"github.com/hashclaim/hashclaim/model"
)

const (
	hash = "orders"

	// forever is a lease or a pause that no test outlasts: a test that had to wait for it fails.
	forever    = time.Hour
	shortLease = 900 * time.Millisecond
	// keptLease is for a test of the renewals' own timing. It lasts though the machine stalls for three seconds.
	// A test that only needs renewals takes forever, and askRenewals.
	keptLease = 6 * time.Second
)

func TestMain(m *testing.M) {
	await.RunManyAtOnce()
	os.Exit(m.Run())
}

// mode is a row of the table that the engine's tests run under.
type mode struct {
	marks     claim.Marks
	exclusive bool
}

var modes = map[string]mode{
	"inline":            {marks: claim.MarksInline},
	"sidecar":           {marks: claim.MarksSidecar},
	"exclusive":         {marks: claim.MarksInline, exclusive: true},
	"exclusive sidecar": {marks: claim.MarksSidecar, exclusive: true},
}

func inEachMode(t *testing.T, test func(*testing.T, mode)) {
	t.Parallel()
	for name, m := range modes {
		t.Run(name, func(t *testing.T) { test(t, m) })
	}
}

func (m mode) inline() bool { return m.marks == claim.MarksInline }

// world is a real server, and the replicas that a test runs on it.
type world struct {
	*testing.T
	mode
	server *redistest.Server
	rdb    *redis.Client
	client *claim.Client
}

// newWorld is for tests of inline marks, or of what no mode affects.
func newWorld(t *testing.T) *world { return modes["inline"].newWorld(t) }

func (m mode) newWorld(t *testing.T, serverArgs ...string) *world {
	t.Helper()
	t.Parallel()
	return m.startWorld(t, serverArgs...)
}

func (m mode) startWorld(t *testing.T, serverArgs ...string) *world {
	t.Helper()
	w := &world{T: t, mode: m, server: redistest.Start(t, serverArgs...)}
	w.rdb = w.server.Client()
	var err error
	w.client, err = claim.NewClient(w.rdb, claim.ClientConfig{Marks: m.marks})
	require.NoError(t, err)
	return w
}

func (w *world) put(field, value string) {
	w.Helper()
	require.NoError(w, w.rdb.HSet(w.Context(), hash, field, value).Err())
}

func (w *world) clientWith(hooks ...redis.Hook) *redis.Client {
	rdb := w.server.Client()
	for _, hook := range hooks {
		rdb.AddHook(hook)
	}
	return rdb
}

// fill writes n entries, in the fields "0" and up.
func (w *world) fill(key string, n int, format string) map[string]string {
	w.Helper()
	entries := map[string]string{}
	for i := range n {
		entries[fmt.Sprint(i)] = fmt.Sprintf(format, i)
	}
	require.NoError(w, w.rdb.HSet(w.Context(), key, entries).Err())
	return entries
}

func (w *world) get(field string) string { return w.rdb.HGet(w.Context(), hash, field).Val() }

func (w *world) all() map[string]string { return w.rdb.HGetAll(w.Context(), hash).Val() }

func (w *world) show(field string) claim.Info {
	w.Helper()
	info, err := w.client.Show(w.Context(), hash, field)
	require.NoError(w, err)
	return info
}

func (w *world) status() claim.Status {
	w.Helper()
	status, err := w.client.Status(w.Context(), hash)
	require.NoError(w, err)
	return status
}

func (w *world) now() time.Time { return w.rdb.Time(w.Context()).Val() }

var appended = regexp.MustCompile(`,"Locked":false,"LockedTime":\d{10},"ProcessedResult":"[^"]*"\}$`)

// requireDone checks an entry's result, and that it is otherwise as it was written.
func (w *world) requireDone(field, written, result string) {
	w.Helper()
	info := w.show(field)
	require.Equal(w, model.Done, info.State, info.Error)
	require.Equal(w, result, string(info.Result))
	value := w.get(field)
	if w.inline() {
		value = appended.ReplaceAllString(value, "}")
	}
	require.Equal(w, written, value)
}

// replica is a processor, with what it has logged and reported.
type replica struct {
	*claim.Processor
	w      *world
	log    await.Log
	events chan *claim.Event
	cancel context.CancelFunc
	ended  chan error
}

func (w *world) replicaOn(rdb redis.UniversalClient, config claim.Config, handler claim.Handler) *replica {
	w.Helper()
	return w.newReplica(config, func(config claim.Config) (*claim.Processor, error) { return claim.New(rdb, config, handler) })
}

func (w *world) newReplica(config claim.Config, build func(claim.Config) (*claim.Processor, error)) *replica {
	w.Helper()
	r := &replica{w: w, events: make(chan *claim.Event, 100_000), ended: make(chan error, 1)}
	if config.Hashes == nil {
		config.Hashes = []string{hash}
	}
	if config.Poll == 0 {
		config.Poll = 20 * time.Millisecond
	}
	if config.Lease == 0 {
		config.Lease = forever
	}
	config.Marks = cmp.Or(config.Marks, w.marks)
	config.Exclusive = config.Exclusive || w.exclusive
	config.Logger = slog.New(slog.NewTextHandler(&r.log, nil))
	config.OnEvent = func(e claim.Event) { r.events <- &e }
	var err error
	r.Processor, err = build(config)
	require.NoError(w, err)
	w.Cleanup(func() {
		if w.Failed() {
			w.Logf("a replica's log:\n%.4000s", r.log.String())
		}
	})
	return r
}

func (w *world) replica(config claim.Config, handler claim.Handler) *replica {
	w.Helper()
	return w.replicaOn(w.server.Client(), config, handler)
}

// run starts Run. The test's end stops it.
func (r *replica) run() *replica {
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel = cancel
	var running sync.WaitGroup
	running.Go(func() { r.ended <- r.Run(ctx) })
	r.w.Cleanup(func() {
		cancel()
		r.SkipGrace()
		running.Wait()
	})
	return r
}

func (r *replica) stop() {
	r.w.Helper()
	r.cancel()
	require.NoError(r.w, await.Next(r.w, r.ended))
}

func (r *replica) tryDrain() (claim.Summary, error) {
	ctx, cancel := context.WithTimeout(context.Background(), await.Limit)
	defer cancel()
	return r.Drain(ctx)
}

func (r *replica) drain() claim.Summary {
	r.w.Helper()
	summary, err := r.tryDrain()
	require.NoError(r.w, err)
	return summary
}

// next waits for an event of this kind, and passes over the others.
func (r *replica) next(kind claim.EventKind) {
	r.w.Helper()
	for await.Next(r.w, r.events).Kind != kind {
	}
}

func succeed(context.Context, model.Entry) (claim.Result, error) { return claim.Result{}, nil }

// gate is a handler whose every call waits for the test.
type gate chan *call

type call struct {
	model.Entry
	ctx    context.Context
	result claim.Result
	err    error
	done   chan struct{}
}

func newGate() gate { return make(gate, 1000) }

func (g gate) handle(ctx context.Context, e model.Entry) (claim.Result, error) {
	c := &call{Entry: e, ctx: ctx, done: make(chan struct{})}
	g <- c
	select {
	case <-c.done:
		return c.result, c.err
	case <-ctx.Done():
		return claim.Result{}, context.Cause(ctx)
	}
}

// deaf is handle, but ignores its cancellation for as long as the test runs.
func (g gate) deaf(t testing.TB) claim.Handler {
	return func(ctx context.Context, e model.Entry) (claim.Result, error) {
		c := &call{Entry: e, ctx: ctx, done: make(chan struct{})}
		g <- c
		select {
		case <-c.done:
			return c.result, c.err
		case <-t.Context().Done():
			return claim.Result{}, context.Canceled
		}
	}
}

func (g gate) next(t testing.TB) *call {
	t.Helper()
	return await.Next(t, (chan *call)(g))
}

func (c *call) finish(result claim.Result, err error) {
	c.result, c.err = result, err
	close(c.done)
}

func (c *call) succeed(text string) { c.finish(claim.Text(text), nil) }

// counter is a handler that succeeds, and keeps what it was given.
type counter struct {
	mu   sync.Mutex
	runs map[string][]model.Entry
}

func (c *counter) handle(_ context.Context, e model.Entry) (claim.Result, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.runs == nil {
		c.runs = map[string][]model.Entry{}
	}
	c.runs[e.Field] = append(c.runs[e.Field], e)
	return claim.Result{}, nil
}

// requireOnce checks that the handler ran once on each entry, with the bytes that were written.
func (c *counter) requireOnce(t testing.TB, written map[string]string) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	require.Len(t, c.runs, len(written))
	for field, value := range written {
		require.Len(t, c.runs[field], 1, field)
		require.Equal(t, value, string(c.runs[field][0].Value))
		require.Equal(t, 1, c.runs[field][0].Attempt)
	}
}

// askRenewal has the replicas renew their leases now, as they do to learn which entries are to be cancelled.
func (w *world) askRenewal() {
	w.rdb.Publish(w.Context(), store.WakeChannel("", hash), store.CancelMessage)
}

// waitRenewals returns once some lease's deadline has moved this many times. askRenewals brings that about.
func (w *world) waitRenewals(n int) { w.countRenewals(n, func() {}) }
func (w *world) askRenewals(n int)  { w.countRenewals(n, w.askRenewal) }

func (w *world) countRenewals(n int, meanwhile func()) {
	w.Helper()
	deadlines := map[float64]bool{}
	await.Until(w, "renewals", func() bool {
		for _, lease := range w.rdb.ZRangeWithScores(w.Context(), "locked_leases:{orders}", 0, 0).Val() {
			deadlines[lease.Score] = true
		}
		meanwhile()
		return len(deadlines) > n
	})
}

// waitLooks returns once the replicas have checked this many more times for changes. They read the
// hash's length, or ping the connection on which Redis tells of changes.
func (w *world) waitLooks(n int) {
	w.Helper()
	looks := func() int { return w.calls("hlen") + w.calls("ping") }
	target := looks() + n
	await.Until(w, "looks", func() bool { return looks() >= target })
}

// These are in the options of one script's calls alone.
const claimCall, finalizeCall, renewCall = `"want":`, `"close":`, `"leases":`

func isCall(cmd redis.Cmder, kind string) bool {
	return strings.Contains(fmt.Sprint(cmd.Args()[2:]...), kind)
}

func (w *world) calls(command string) (calls int) {
	stats := w.rdb.InfoMap(w.Context(), "commandstats").Item("Commandstats", "cmdstat_"+command)
	_, _ = fmt.Sscanf(stats, "calls=%d", &calls) // A command that never ran has no line.
	return calls
}

// scans counts the pages that anybody has read of any hash.
func (w *world) scans() int { return w.calls("hscan") + w.calls("hgetall") }

// counts are those of the hash's records.
func (w *world) counts() (counts map[string]int) {
	w.Helper()
	require.NoError(w, json.Unmarshal([]byte(cmp.Or(w.rdb.HGet(w.Context(), "locked_status:{orders}", "#").Val(), "{}")), &counts))
	return counts
}

func (w *world) queued() int { return int(w.rdb.ZCard(w.Context(), "locked_ready:{orders}").Val()) }
