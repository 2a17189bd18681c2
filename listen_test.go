//go:build unix

package hashclaim_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/internal/exampletest"
	"github.com/hashclaim/hashclaim/internal/redistest"
)

const anyPort = "--listen=127.0.0.1:0"

func TestOnlyReadinessDependsOnRedis(t *testing.T) {
	s := newShell(t)
	s.put("a", "{}")
	link := redistest.NewProxy(t, s.server.Addr)
	m := exampletest.FindMonitor(t, &s.start("run", "--match", "ord*", anyPort, "--redis", link.Addr, "--", "true").stderr)
	m.WaitFor("/readyz", http.StatusOK, "ok")
	m.WaitFor("/metrics", http.StatusOK, `hashclaim_outcomes_total{hash="ord*",outcome="done"} 1`)
	m.WaitFor("/metrics", http.StatusOK, `hashclaim_hashes{hash="ord*",state="active"} 1`)

	link.Silence()
	for path, want := range map[string]int{"/readyz": http.StatusServiceUnavailable, "/healthz": http.StatusOK, "/metrics": http.StatusOK} {
		status, _ := m.Get(path)
		assert.Equal(t, want, status, path)
	}
	link.Restore()
	m.WaitFor("/readyz", http.StatusOK, "ok")

	assert.Contains(t, s.run(1, "run", "orders", "--listen", m.Addr, "--", "true").stderr.String(), m.Addr+" is in use")
	assert.Contains(t, s.run(2, "run", "orders", "--listen", "9090", "--", "true").stderr.String(), "such as :9090")
}

func TestListenUnderTheDocumentedACL(t *testing.T) {
	s := newShell(t)
	s.put("a", "{}")
	d := deployment{data: []*redistest.Server{s.server}}
	d.grant(t, ruleBase)
	m := exampletest.FindMonitor(t, &s.start("run", "orders", anyPort, "--redis", "redis://app:s3cret@"+s.server.Addr, "--", "true").stderr)
	m.WaitFor("/readyz", http.StatusOK, "ok")
	m.WaitFor("/metrics", http.StatusOK, `hashclaim_hashes{hash="orders",state="active"} 1`)
	d.assertNothingDenied(t)
}

func TestLockListensAndItsCommandDoesNot(t *testing.T) {
	s := newShell(t)
	s.env = append(s.env, "HASHCLAIM_LISTEN=127.0.0.1:0")
	p := s.start(sh(`trap "" TERM; echo "[$HASHCLAIM_LISTEN]" > seen; `+untilFile("end"), "lock", "deploy")...)
	m := exampletest.FindMonitor(t, &p.stderr)
	assert.Equal(t, []string{"[]"}, s.lines("seen", 1))
	m.WaitFor("/readyz", http.StatusOK, "ok")
	m.WaitFor("/metrics", http.StatusOK, `hashclaim_locks_held{lock="deploy"} 1`)
	p.signal(syscall.SIGTERM)
	m.WaitFor("/readyz", http.StatusServiceUnavailable, "stopping")
	s.write("end", "")
	assert.Zero(t, p.wait())
}

func TestWithJSONLogsEveryLineIsJSON(t *testing.T) {
	s := newShell(t)
	s.put("\u009b2J\xff", "{}", "b", "[]")
	s.rdb.Set(t.Context(), "text", "x", 0)
	check := func(status int, says string, args ...string) {
		t.Helper()
		log := s.run(status, args...).stderr.String()
		assert.Contains(t, log, says)
		assert.NotContains(t, log, "\u009b")
		assert.NotContains(t, log, "s3cret")
		for line := range strings.Lines(log) {
			var record struct{ Time, Level, Msg string }
			require.NoError(t, json.Unmarshal([]byte(line), &record), line)
			assert.NotContains(t, []string{record.Time, record.Level, record.Msg}, "", line)
		}
	}
	check(3, "oops", sh("echo oops >&2; exit 65", "run", "orders", "missing", "--drain", "--log-format", "json", "--log-level", "debug")...)
	check(1, "not a hash", "run", "text", "--log-format=json", "--", "true")
	check(2, "unknown flag", "run", "orders", "--wrokers", "2", "--log-format", "json", "--", "true")
	s.env = append(s.env, "HASHCLAIM_LOG_FORMAT=json")
	s.write("titled.csv", "Stock\nid,locked\n1,x\n")
	check(0, `"WARN","msg":"no replica will`, "load", "stock", "titled.csv", "--key", "id")
	check(0, "has no records", "load", "stock", "/dev/null", "--key", "id")
	check(0, "is invalid", "put", "stock", "a", "[]")
	check(0, "no hash matches", "status", "--match", "none:*")
	check(0, "no lock is taken", "locks")
	check(2, "--log-level must be", "run", "orders", "--log-level", "loud", "--", "true")
	check(2, "invalid argument", "run", "orders", "--lease", "redis://app:s3cret@"+s.server.Addr, "--", "true")
	assert.Contains(t, s.run(2, "run", "orders", "--log-format", "xml").stderr.String(), "hashclaim: --log-format must be text or json")
}

func TestTextLogsHaveNoControlCharacters(t *testing.T) {
	s := newShell(t)
	s.put("a\x7f", "{}", "b\x1b\u009b\u202e", "{}")
	log := s.run(3, sh(`printf '\177\033' >&2; exit 65`, "run", "orders", "--drain")...).stderr.String()
	assert.Contains(t, log, `field=a\x7f`)
	assert.Regexp(t, `^[ -~\n]+$`, log)
}
