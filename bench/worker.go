package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// jobVariable makes a process a worker. It prints "ready", starts when it reads a byte, prints
// "started NANOSECONDS FIELD" if the job asks for that and "done" if its work ends, and exits when
// its stdin closes.
const jobVariable = "HASHCLAIM_BENCH_JOB"

// serveJob does not return in a worker's process.
func serveJob() {
	text, isWorker := os.LookupEnv(jobVariable)
	if !isWorker {
		return
	}
	var j job
	exitOn(json.Unmarshal([]byte(text), &j))
	c := contenders[slices.IndexFunc(contenders, func(c *contender) bool { return c.name == j.Contender })]
	rdb := connect(j.Addr, max(j.Loops, 1)*(j.Workers+2)) // No peer waits for a connection.
	fmt.Println("ready")
	if _, err := os.Stdin.Read(make([]byte, 1)); err == nil {
		go func() {
			exitOn(c.work(context.Background(), rdb, j))
			fmt.Println("done")
		}()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}
	os.Exit(0)
}

// crew is the processes that work on one job.
type crew struct {
	cmds   []*exec.Cmd
	stdins []io.Writer
	lines  chan string
	// ctx ends when any of the processes does.
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// hire returns once the processes are ready to begin.
func hire(ctx context.Context, c *contender, j job) (*crew, error) {
	w := &crew{lines: make(chan string, 1<<16)}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	j.Contender = c.name
	for range max(j.Processes, 1) {
		if err := w.add(c, j); err != nil {
			w.kill()
			return nil, err
		}
	}
	return w, nil
}

func (w *crew) add(c *contender, j job) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self)
	if c.work == nil {
		cmd = exec.Command("node", "bullmq/worker.js")
	}
	text, err := json.Marshal(j)
	if err != nil {
		return err
	}
	cmd.Env, cmd.Stderr = append(os.Environ(), jobVariable+"="+string(text)), os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	w.cmds, w.stdins = append(w.cmds, cmd), append(w.stdins, stdin)
	go func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			w.lines <- lines.Text()
		}
		w.cancel(fmt.Errorf("a worker of %s has exited", c.name))
	}()
	_, err = w.next()
	return err
}

func (w *crew) begin() {
	for _, stdin := range w.stdins {
		fmt.Fprintln(stdin) // If the process has gone, ctx says so.
	}
}

// patience is far beyond anything that is measured here. It keeps a lost entry from hanging the run.
const patience = 10 * time.Minute

func (w *crew) next() (string, error) {
	select {
	case <-time.After(patience):
		return "", fmt.Errorf("the workers have reported nothing for %v", patience)
	case line := <-w.lines:
		return line, nil
	case <-w.ctx.Done():
		return "", context.Cause(w.ctx)
	}
}

// awaitDone is for a job that announces nothing.
func (w *crew) awaitDone() error {
	for range w.cmds {
		if _, err := w.next(); err != nil {
			return err
		}
	}
	return nil
}

// nextStart waits for a handler to start.
func (w *crew) nextStart() (field string, at time.Time, err error) {
	line, err := w.next()
	var nanoseconds int64
	if err == nil {
		_, err = fmt.Sscanf(line, "started %d %s", &nanoseconds, &field)
	}
	return field, time.Unix(0, nanoseconds), err
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakBytes sums the processes' peak resident memory. It is 0 outside Linux.
func (w *crew) peakBytes() (sum float64) {
	for _, cmd := range w.cmds {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		if match := peakLine.FindSubmatch(status); match != nil {
			kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
			sum += kibibytes * 1024
		}
	}
	return sum
}

// kill is kill -9.
func (w *crew) kill() {
	for _, cmd := range w.cmds {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	w.cancel(nil)
}
