//go:build unix

package hashclaim_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/await"
	"github.com/hashclaim/hashclaim/internal/exampletest"
	"github.com/hashclaim/hashclaim/internal/redistest"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "hashclaim")
	if err == nil {
		binary, err = exampletest.Build(dir)
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// shell runs the command in a folder of its own, against a server of its own.
type shell struct {
	*testing.T
	server *redistest.Server
	rdb    *redis.Client
	dir    string
	env    []string
}

func newShell(t *testing.T) *shell {
	t.Helper()
	t.Parallel()
	s := &shell{T: t, server: redistest.Start(t), dir: t.TempDir()}
	s.rdb, s.env = s.server.Client(), []string{"HASHCLAIM_REDIS=" + s.server.Addr}
	return s
}

type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr await.Log
	exited         chan struct{}
}

func (s *shell) start(args ...string) *process {
	s.Helper()
	p := &process{t: s.T, cmd: exec.Command(binary, args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = s.dir, exampletest.Environ(s.env...)
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	require.NoError(s, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	s.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		<-p.exited
		if strings.Contains(p.stderr.String(), "DATA RACE") {
			s.Fail()
		}
		if s.Failed() {
			s.Logf("hashclaim %.200q:\n%.2000s\n%.4000s", args, p.stdout.String(), p.stderr.String())
		}
	})
	return p
}

// wait returns the exit status, or -1 after a signal.
func (p *process) wait() int {
	p.t.Helper()
	await.Next(p.t, p.exited)
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) signal(signal syscall.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(signal))
}

// run runs the command to its end, and checks its exit status.
func (s *shell) run(status int, args ...string) *process {
	s.Helper()
	p := s.start(args...)
	require.Equal(s, status, p.wait())
	return p
}

func (s *shell) put(pairs ...string) {
	s.Helper()
	require.NoError(s, s.rdb.HSet(s.Context(), "orders", pairs).Err())
}

func (s *shell) status() (status claim.Status) {
	s.Helper()
	require.NoError(s, json.Unmarshal([]byte(s.run(0, "status", "orders", "--json").stdout.String()), &status))
	return status
}

// changes moves with every write to the server.
func (s *shell) changes() string {
	return s.rdb.InfoMap(s.Context(), "persistence").Item("Persistence", "rdb_changes_since_last_save")
}

type shown struct {
	State, Error, Holder string
	Attempts             int
	Result, Value        json.RawMessage
}

func (s *shell) show(field string) (entry shown) {
	s.Helper()
	require.NoError(s, json.Unmarshal([]byte(s.run(0, "show", "orders", field, "--json").stdout.String()), &entry))
	return entry
}

// lines waits until a file that handlers write has this many lines, and returns them.
func (s *shell) lines(name string, n int) (lines []string) {
	s.Helper()
	await.Until(s, fmt.Sprint(n, " lines in ", name), func() bool {
		text, _ := os.ReadFile(filepath.Join(s.dir, name))
		lines = strings.Split(string(text), "\n")
		lines = lines[:len(lines)-1]
		return len(lines) >= n
	})
	return lines
}

func (s *shell) write(name, text string) {
	s.Helper()
	require.NoError(s, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o700))
}

// waitEnded returns once the process with this id is gone, or is a zombie that nobody has reaped.
func (s *shell) waitEnded(pid string) {
	s.Helper()
	id, err := strconv.Atoi(pid)
	require.NoError(s, err)
	await.Until(s, "the end of process "+pid, func() bool {
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		return syscall.Kill(id, 0) != nil || strings.Contains(string(stat), ") Z ")
	})
}

// sh is the handler part of a command line.
func sh(script string, args ...string) []string {
	return append(args, "--", "sh", "-c", script)
}

// untilFile is shell code that waits for a file.
func untilFile(name string) string { return "until [ -e " + name + " ]; do sleep 0.02; done; " }
