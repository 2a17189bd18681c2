//go:build unix

package hashclaim_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/internal/await"
	"github.com/hashclaim/hashclaim/internal/redistest"
)

func (s *shell) lockIsTaken() bool { return s.rdb.Exists(s.Context(), "lock:x").Val() == 1 }

func TestLockStandsInForItsCommand(t *testing.T) {
	s := newShell(t)
	p := s.run(7, append(sh(`echo in | "$0" lock y -- cat; echo err >&2; exit 7`, "lock", "x"), binary)...)
	assert.Equal(t, "in\n", p.stdout.String())
	assert.Equal(t, "err\n", p.stderr.String())
	s.run(128+9, sh("kill -9 $$", "lock", "x")...)
	assert.False(t, s.lockIsTaken())

	p = s.start(sh("trap 'exit 9' TERM; echo ready; "+untilFile("never"), "lock", "x")...)
	p.stdout.WaitFor(t, "ready")
	p.signal(syscall.SIGTERM)
	assert.Equal(t, 9, p.wait())
	assert.False(t, s.lockIsTaken())
}

func TestLockedCommandsTakeTurnsWithRisingFences(t *testing.T) {
	s := newShell(t)
	var all []*process
	for range 5 {
		all = append(all, s.start(sh("mkdir inside && echo $HASHCLAIM_FENCE >> fences && sleep 0.05 && rmdir inside", "lock", "x")...))
	}
	for _, p := range all {
		require.Zero(t, p.wait())
	}
	var last int64
	for _, line := range s.lines("fences", 5) {
		fence, err := strconv.ParseInt(line, 10, 64)
		require.NoError(t, err)
		require.Greater(t, fence, last)
		last = fence
	}
}

func TestLockGivesUpWaiting(t *testing.T) {
	s := newShell(t)
	require.NoError(t, s.rdb.SetNX(t.Context(), "lock:x", "v", time.Hour).Err())
	assert.Contains(t, s.run(75, sh("touch ran", "lock", "x", "--wait", "0")...).stderr.String(), "held by another")
	s.run(75, sh("touch ran", "lock", "x", "--wait", "200ms")...)
	s.run(0, "lock", "x", "--wait", "0", "--prefix", "staging:", "--", "true")

	waiters := func() int64 { return s.rdb.ZCard(t.Context(), "lock_queue:{lock:x}").Val() }
	await.Until(t, "an empty queue", func() bool { return waiters() == 0 })
	p := s.start(sh("touch ran", "lock", "x")...)
	await.Until(t, "the waiter", func() bool { return waiters() == 1 })
	p.signal(syscall.SIGTERM)
	assert.Equal(t, 128+15, p.wait())
	assert.NoFileExists(t, filepath.Join(s.dir, "ran"))
}

func TestLockHoldRunsAJobOnce(t *testing.T) {
	s := newShell(t)
	job := sh("echo ran >> runs", "lock", "x", "--hold", "10m")
	for _, p := range []*process{s.start(job...), s.start(job...), s.start(job...)} {
		require.Zero(t, p.wait())
	}
	assert.Contains(t, s.run(0, job...).stderr.String(), "skipped")
	assert.Len(t, s.lines("runs", 1), 1)
	assert.Greater(t, s.rdb.PTTL(t.Context(), "lock:x").Val(), 5*time.Minute)
}

// stubborn and its child outlast SIGTERM and SIGUSR1. It writes both process ids.
const stubborn = "trap '' TERM USR1; sleep 600 & trap 'echo >> signals' USR1; echo $! >> pids; echo $$ >> pids; wait; wait"

func TestALostLockEndsItsCommand(t *testing.T) {
	s := newShell(t)
	p := s.start(sh(stubborn, "lock", "x", "--ttl", "2s")...)
	pids := s.lines("pids", 2)
	require.NoError(t, s.rdb.Set(t.Context(), "lock:x", "theirs", 0).Err())
	assert.Equal(t, 76, p.wait())
	assert.Contains(t, p.stderr.String(), "was lost")
	for _, pid := range pids {
		s.waitEnded(pid)
	}
	assert.Equal(t, "theirs", s.rdb.Get(t.Context(), "lock:x").Val())
}

func TestAKilledHolderLeavesNoCommandAndItsLockExpires(t *testing.T) {
	s := newShell(t)
	p := s.start(sh(stubborn, "lock", "x", "--ttl", "2s")...)
	pids := s.lines("pids", 2)
	p.signal(syscall.SIGUSR1) // It is passed on only once the guard knows of the command.
	s.lines("signals", 1)
	p.signal(syscall.SIGKILL)
	for _, pid := range pids {
		s.waitEnded(pid)
	}
	s.run(0, "lock", "x", "--", "true")
}

func TestLockWithRedlock(t *testing.T) {
	s := newShell(t)
	nodes := []*redistest.Server{s.server, redistest.Start(t), redistest.Start(t), redistest.Start(t), redistest.Start(t)}
	var flags []string
	for _, node := range nodes {
		flags = append(flags, "--redlock", node.Addr)
	}
	with := func(args ...string) []string { return slices.Concat(args[:1], flags, args[1:]) }
	nodes[3].Kill()
	nodes[4].Kill()
	s.env = append(s.env, "HASHCLAIM_FENCE=1")
	p := s.start(sh("echo fence=$HASHCLAIM_FENCE.; "+untilFile("go"), with("lock", "x")...)...)
	p.stdout.WaitFor(t, "fence=.")
	s.run(75, with("lock", "x", "--wait", "0", "--", "true")...)
	assert.Equal(t, 1, strings.Count(s.run(0, with("locks", "--json")...).stdout.String(), "\n"))
	s.write("go", "")
	require.Zero(t, p.wait())
	assert.False(t, s.lockIsTaken())

	nodes[2].Kill()
	assert.Contains(t, s.run(1, with("lock", "x", "--", "true")...).stderr.String(), "no majority")
}

func TestLocksFlagsLeaks(t *testing.T) {
	s := newShell(t)
	assert.Empty(t, s.run(0, "locks").stdout.String())
	p := s.start(sh("echo ready; "+untilFile("go"), "lock", "x")...)
	p.stdout.WaitFor(t, "ready")
	require.NoError(t, s.rdb.Set(t.Context(), "lock:a\x1b[2J", "v\x1b[2J", 0).Err())

	table := s.run(0, "locks").stdout.String()
	assert.NotContains(t, table, "\x1b")
	assert.Contains(t, table, "no expiry")
	assert.NotContains(t, table, "held too long")
	assert.Empty(t, s.run(0, "locks", "--json", "--prefix", "other:").stdout.String())

	lines := strings.Split(strings.TrimSpace(s.run(0, "locks", "--json", "--older-than", "1ns").stdout.String()), "\n")
	require.Len(t, lines, 2)
	assert.JSONEq(t, `{"name":"a\u001b[2J","holder":"v\u001b[2J","foreign":true,"age_ms":null,"ttl_ms":null,"leak":"no expiry"}`, lines[0])
	var ours struct {
		Holder, Leak string
		TTL          int64 `json:"ttl_ms"`
	}
	require.NoError(t, json.Unmarshal([]byte(lines[1]), &ours))
	host, _ := os.Hostname()
	assert.Equal(t, host+":"+strconv.Itoa(p.cmd.Process.Pid), ours.Holder)
	assert.Equal(t, "held too long", ours.Leak)
	assert.Positive(t, ours.TTL)
	s.write("go", "")
	assert.Zero(t, p.wait())
}

func TestLockExplainsMistakes(t *testing.T) {
	s := newShell(t)
	node := "redis://:hunter2@" + s.server.Addr
	for want, line := range map[string]string{
		"needs NAME":            "lock -- true",
		"a command after --":    "lock x true",
		"one NAME":              "lock x y -- true",
		"--ttl must be from":    "lock x --ttl 1ms -- true",
		"--wait must not be":    "lock x --wait -1s -- true",
		"--wait cannot go with": "lock x --wait 1s --hold 1s -- true",
		"--prefix must have no": "locks --prefix {a}",
		"the same server twice": "lock x --redlock " + node + "," + node + "/1 -- true",
		"--redlock is neither":  "lock x --redlock " + node + "/%zz -- true",
	} {
		message := s.run(2, strings.Fields(line)...).stderr.String()
		assert.Contains(t, message, want)
		assert.Equal(t, 1, strings.Count(message, "\n"), message)
		assert.NotContains(t, message, "hunter2")
	}
	assert.Contains(t, s.run(1, "lock", "x", "--hold", "1h", "--", "./missing").stderr.String(), "not found")
	assert.False(t, s.lockIsTaken())
}
