//go:build unix

package exampletest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/internal/await"
	"github.com/hashclaim/hashclaim/internal/redistest"
)

// Shell runs scripts in a copy of the example's folder, where hashclaim and redis-cli use Server.
type Shell struct {
	Server *redistest.Server
	Dir    string
	Env    []string // a test may append to it

	t testing.TB
}

// redisCLI finds the real program behind itself on PATH. A README's commands name no port.
const redisCLI = `#!/bin/sh
PATH=${PATH#*:} exec redis-cli -h 127.0.0.1 -p "$EXAMPLE_REDIS_PORT" "$@"
`

// New starts a server with these extra arguments, and copies the folder of the test.
func New(t testing.TB, serverArgs ...string) *Shell {
	t.Helper()
	s := &Shell{Server: redistest.Start(t, serverArgs...), Dir: t.TempDir(), t: t}
	require.NoError(t, os.CopyFS(s.Dir, os.DirFS(".")))
	bin := t.TempDir()
	require.NoError(t, os.Symlink(Binary(t), filepath.Join(bin, "hashclaim")))
	require.NoError(t, os.WriteFile(filepath.Join(bin, "redis-cli"), []byte(redisCLI), 0o700))
	s.Env = Environ("PATH="+bin+":"+os.Getenv("PATH"), "HASHCLAIM_REDIS="+s.Server.Addr, "EXAMPLE_REDIS_PORT="+s.Server.Port())
	return s
}

// Block returns the one sh block of the example's README.md that has this text in it.
func (s *Shell) Block(text string) string {
	s.t.Helper()
	return Block(s.t, "README.md", "sh", text)
}

// RunREADME runs every sh block of the example's README.md, in order and each in a shell of its
// own, and returns what each printed.
func (s *Shell) RunREADME() (outputs []string) {
	s.t.Helper()
	for _, block := range Blocks(s.t, "README.md", "sh") {
		outputs = append(outputs, s.Run(block))
	}
	return outputs
}

// Run runs a script, which must succeed, and returns its stdout.
func (s *Shell) Run(script string) string {
	s.t.Helper()
	p := s.Start(script)
	require.Zero(s.t, p.Wait(), "the exit status of:\n%s", script)
	return p.Stdout.String()
}

// Start starts a script in bash, where the first command that fails ends it.
func (s *Shell) Start(script string) *Process {
	s.t.Helper()
	cmd := exec.Command("bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = s.Dir, s.Env
	return Start(s.t, cmd)
}

// Process is a command in a process group of its own, which ends with the test.
type Process struct {
	Stdout, Stderr await.Log

	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start starts a command. If the test fails, it shows the command's output.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &p.Stdout, &p.Stderr, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		select {
		case <-p.exited: // The group's id may be another's by now.
		default:
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			await.Next(t, p.exited)
		}
		if strings.Contains(p.Stderr.String(), "DATA RACE") {
			t.Fail()
		}
		if t.Failed() {
			t.Logf("%.500q:\n%.2000s\n%.4000s", cmd.Args, p.Stdout.String(), p.Stderr.String())
		}
	})
	return p
}

// Wait returns the exit status, or -1 after a signal. It also waits for whatever the command left
// running with the same stdout or stderr.
func (p *Process) Wait() int {
	p.t.Helper()
	await.Next(p.t, p.exited)
	return p.cmd.ProcessState.ExitCode()
}

// Signal signals the whole group, as a terminal does.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	require.NoError(p.t, syscall.Kill(-p.cmd.Process.Pid, signal))
}
