//go:build unix

package hashclaim_test

import (
	"encoding/json"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/await"
)

func TestMendingSaysWhatItDidAndLeft(t *testing.T) {
	s := newShell(t)
	s.put("a", `{"v":1}`, "b", `{"v":2}`, "junk", "hello")
	s.run(3, sh(`echo "no luck" >&2; exit 65`, "run", "orders", "--drain")...)
	assert.Contains(t, s.run(0, "status", "orders", "--json", "--errors").stdout.String(), `"paused":false,"errors":[{"error":"no luck","count":2,"field":`)

	p := s.run(1, "skip", "orders", "a", "junk", "gone")
	assert.Equal(t, "orders: 1 skipped\n", p.stdout.String())
	assert.Contains(t, p.stderr.String(), "1 left (gone): no such field")
	assert.Contains(t, p.stderr.String(), "1 left (junk): invalid")
	assert.Equal(t, "orders: 1 retried\n", s.run(0, "retry", "orders").stdout.String())
	assert.Equal(t, "orders: 0 retried\norders: 1 left (b): pending already\n", s.run(0, "retry", "orders", "b").stdout.String())

	s.refuses(2, "--error must not be empty", "retry", "orders", "--error", "")
	s.refuses(2, "needs FIELD", "skip", "orders")
	s.refuses(1, "--force", "reset", "orders", "--strip")
	assert.Contains(t, s.run(0, "pause", "ordres").stderr.String(), "does not exist")
	s.run(0, "resume", "ordres")
	s.run(0, "pause", "orders")
	assert.Contains(t, s.run(0, "doctor", "orders").stdout.String(), "`hashclaim resume`")
	assert.Contains(t, s.run(0, "reset", "orders", "--strip", "--force").stdout.String(), "orders: 1 stripped\n")
	assert.Equal(t, "orders: resumed\n", s.run(0, "resume", "orders").stdout.String())
	assert.Equal(t, []string{"orders"}, s.rdb.Keys(t.Context(), "*").Val())
}

type watched struct {
	claim.Status
	Rate     *float64
	Replicas []claim.Replica
}

// waitWatched returns once the last whole line of status --watch --json is as wanted.
func (p *process) waitWatched(what string, is func(watched) bool) {
	p.t.Helper()
	await.Until(p.t, what, func() bool {
		var last watched
		lines := strings.Split(p.stdout.String(), "\n")
		if len(lines) > 1 {
			require.NoError(p.t, json.Unmarshal([]byte(lines[len(lines)-2]), &last))
		}
		return len(lines) > 1 && is(last)
	})
}

func TestWatch(t *testing.T) {
	s := newShell(t)
	s.put("a", `{"v":1}`)
	watch := s.start("status", "orders", "--watch", "--json", "--interval", "20ms")
	text := s.start("status", "--match", "ord*", "--watch", "--interval", "100ms")
	watch.waitWatched("a first count", func(w watched) bool { return w.Pending == 1 && len(w.Replicas) == 0 })
	text.stdout.WaitFor(t, "No live replica")

	s.start("run", "invoices", "--", "true")
	replica := s.start("run", "--match", "o*", "--lease", "1s", "--", "true")
	await.Until(t, "both replicas", func() bool { return s.rdb.ZCard(t.Context(), "locked_replicas").Val() == 2 })
	watch.waitWatched("the idle replica of this hash", func(w watched) bool {
		return w.Done == 1 && w.Rate != nil && len(w.Replicas) == 1 && w.Replicas[0].PID == replica.cmd.Process.Pid
	})
	text.stdout.WaitFor(t, "REPLICA")
	replica.signal(syscall.SIGKILL)
	watch.waitWatched("no replica", func(w watched) bool { return len(w.Replicas) == 0 })

	s.server.Kill()
	watch.stderr.WaitFor(t, "trying again")
	s.server.Restart()
	watch.stderr.WaitFor(t, "Redis answers again")
	for _, p := range []*process{watch, text} {
		p.signal(syscall.SIGINT)
		assert.Zero(t, p.wait())
		assert.NotContains(t, p.stdout.String(), "\x1b")
	}
}

func TestHostileTextStaysText(t *testing.T) {
	const hostile = "\x1b[2J\a\r\x7f\u009b\u202e\u2066\x9b\xff"
	const name, failing, junk = "h" + hostile, "f" + hostile, "j" + hostile
	s := newShell(t)
	require.NoError(t, s.rdb.HSet(t.Context(), name, failing, "{\"v\":\"\u009b\u202e\"}", junk, hostile).Err())
	s.write("error", "e"+hostile+"\nsecond line")
	check := func(p *process) {
		output := p.stdout.String() + p.stderr.String()
		assert.True(t, utf8.ValidString(output) && !strings.ContainsFunc(output, func(r rune) bool {
			return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control)
		}), "%q printed %q", p.cmd.Args[1:], output)
	}
	fails := func(args ...string) []string {
		return sh("cat error >&2; exit 65", slices.Concat([]string{"run", name, "--log-level", "debug"}, args)...)
	}

	check(s.run(0, fails("--dry-run")...))
	assert.Equal(t, []string{name}, s.rdb.Keys(t.Context(), "*").Val())
	check(s.run(3, fails("--drain")...))
	status := s.run(0, "status", name).stdout.String()
	printed := strings.TrimSpace(status[strings.LastIndex(status, "  "):])
	assert.Contains(t, s.run(0, "retry", name, "--error", printed).stdout.String(), ": 1 retried")

	replica := s.start(fails("--log-format", "json")...)
	watch := s.start("status", name, "--watch", "--interval", "50ms")
	watch.stdout.WaitFor(t, "REPLICA")
	watch.stdout.WaitFor(t, "Failures")
	for _, p := range []*process{replica, watch} {
		p.signal(syscall.SIGTERM)
		p.wait()
		check(p)
	}
	for _, args := range [][]string{
		{"status", name}, {"status", name, "--json", "--errors"}, {"status", "--match", "x" + hostile}, {"ls", name, "--values"},
		{"ls", name, "--values", "--json"}, {"show", name, failing}, {"show", name, hostile}, {"pause", name}, {"doctor", name},
		{"doctor", name, "--json"}, {"resume", name}, {"retry", name, junk, hostile}, {"skip", name, failing, junk},
		{"reset", name, "--strip"}, {"reset", name, "--strip", "--force"}, {"ls", name, "--state", hostile}, {hostile},
	} {
		p := s.start(args...)
		p.wait()
		check(p)
	}
}
