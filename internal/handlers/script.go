package handlers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/proc"
	"github.com/hashclaim/hashclaim/model"
)

const (
	// closePatience is how long a script has to end by itself once its stdin is closed.
	closePatience = 5 * time.Second
	// longestLogged is how much of a line the log gets.
	longestLogged = 8 << 10
	// mostStrays is how many answers in a row may belong to no entry before the process is ended.
	mostStrays = 10
)

var (
	errExitedCleanly = errors.New("exit status 0")
	errStrays        = errors.New("the script keeps answering what it was not asked; it must read a line, then print one answer")
)

// script is one process of a [Pipe].
//
// An answer need not name its entry, so a second answer to one entry could pass for the next one's.
// To rule that out, a line is sent in two parts. Once the first has been read, the script is done
// with the last entry, and nothing that it has printed until then can be about the new one.
type script struct {
	log   *slog.Logger
	group proc.Group
	pipes *pipes

	stdout, stderr *proc.Stream
	// Only the streams, and the functions that they call, touch these while the process lives.
	outLines, errLines lines
	lastWords          tail
	strays             int

	asked   atomic.Pointer[model.Entry] // nil while no answer is due
	answers chan *answer
	faults  chan error // why the process cannot be kept

	exited chan error    // for terminate
	ended  chan struct{} // closed once the group is gone and its output is read
	end    error         // how it ended; never nil by then
}

func startScript(p *Program) (*script, error) {
	s := &script{answers: make(chan *answer, 1), faults: make(chan error, 1), exited: make(chan error, 1), ended: make(chan struct{})}
	cmd := p.command()
	var err error
	if s.pipes, err = newPipes(cmd); err == nil {
		s.group, err = p.Guard.Start(cmd)
	}
	if err != nil {
		s.pipes.close()
		return nil, err
	}
	closeAll(s.pipes.theirs[1:]) // Their end of stdin stays, to see what they have read.

	s.log = p.Log.With("pid", cmd.Process.Pid)
	// An answer is larger than its result, by escapes or base64. The result's own size is checked later.
	s.outLines = lines{limit: max(2*p.MaxSize, 16<<20), emit: s.heard}
	s.errLines = lines{limit: longestLogged, emit: func(line []byte, _ bool) { s.logLine(slog.LevelInfo, "the script's stderr", line) }}
	s.stdout = proc.NewStream(s.pipes.ours[1], &s.outLines)
	s.stderr = proc.NewStream(s.pipes.ours[2], io.MultiWriter(&s.errLines, &s.lastWords))
	s.pipes.follow(s.stdout.Copy, s.stderr.Copy)
	go s.attend(cmd)
	return s, nil
}

// attend clears up after the process, whenever it ends.
func (s *script) attend(cmd *exec.Cmd) {
	s.end = cmp.Or(cmd.Wait(), errExitedCleanly)
	s.exited <- s.end
	s.group.End()
	s.pipes.waitForOutput(context.Background())
	s.stdout.CatchUp(s.outLines.flush)
	s.stderr.CatchUp(func() {
		s.errLines.flush()
		if words := s.lastWords.words(); words != "" {
			s.end = fmt.Errorf("%w: %s", s.end, words)
		}
	})
	close(s.ended)
}

// offer sends the opening of a line, and returns once it has been read. After an error the process is gone.
func (s *script) offer(ctx context.Context, opening string) error {
	if _, err := s.pipes.ours[0].WriteString(opening); err != nil {
		return s.stop(err)
	}
	// No event says that a pipe has been emptied.
	for pause := 20 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-s.ended:
		case err := <-s.faults:
			return s.stop(err)
		case <-ctx.Done():
			return s.stop(context.Cause(ctx))
		}
		if !proc.HasUnread(s.pipes.theirs[0]) {
			return nil
		}
		if isClosed(s.ended) {
			return s.stop(s.end)
		}
	}
}

// ask sends the rest of e's line, and waits for its answer. After an error the process is gone.
func (s *script) ask(ctx context.Context, e *model.Entry, rest string) (*answer, error) {
	s.stdout.CatchUp(func() {
		s.outLines.flush()
		s.asked.Store(e)
	})
	sent := make(chan struct{})
	go func() {
		_, _ = s.pipes.ours[0].WriteString(rest) // It fails only when stop has closed the pipe.
		close(sent)
	}()

	// An answer is taken only once the line is out, or the next line could land inside it.
	var answers chan *answer
	for {
		select {
		case <-sent:
			sent, answers = nil, s.answers
		case a := <-answers:
			s.stderr.CatchUp(func() { s.lastWords = tail{} })
			return a, nil
		case <-s.ended:
			if len(s.answers) > 0 {
				return <-s.answers, nil
			}
			return nil, s.stop(s.end)
		case err := <-s.faults:
			return nil, s.stop(err)
		case <-ctx.Done():
			return nil, s.stop(context.Cause(ctx))
		}
	}
}

// heard takes a line of stdout.
func (s *script) heard(line []byte, cut bool) {
	if cut {
		s.fault(fmt.Errorf("%w: the script printed a line of more than %d bytes; print less, or raise --max-size", errEndless, len(line)))
		return
	}
	a, flaw := parseAnswer(line)
	switch e := s.asked.Load(); {
	case flaw != "":
		s.logLine(slog.LevelWarn, "the script's line is not taken as an answer: "+flaw, line)
	case a == nil:
		s.logLine(slog.LevelInfo, "the script's stdout", line)
	case e != nil && a.fits(e):
		s.asked.Store(nil)
		s.strays = 0
		s.answers <- a
	case s.strays < mostStrays:
		s.strays++
		s.logLine(slog.LevelWarn, "ignored an answer that belongs to no entry at hand; the script must print one answer an entry", line)
	default:
		s.fault(errStrays)
	}
}

func (s *script) fault(err error) {
	select {
	case s.faults <- err:
	default: // The first is enough.
	}
}

func (s *script) logLine(level slog.Level, message string, line []byte) {
	log := s.log
	if e := s.asked.Load(); e != nil {
		log = log.With("hash", e.Hash, "field", e.Field)
	}
	log.Log(context.Background(), level, message, "line", string(line[:min(len(line), longestLogged)]))
}

// stop ends the process, if it still runs, and returns the cause.
func (s *script) stop(cause error) error {
	if len(s.exited) == 0 { // The id of one that has been waited for may be another's by now.
		_ = terminate(s.group, s.exited, cause)
	}
	<-s.ended
	s.pipes.close()
	return cause
}

// close lets an idle process end by itself, at the end of its input.
func (s *script) close() {
	_ = s.pipes.ours[0].Close()
	select {
	case <-s.ended:
		if !errors.Is(s.end, errExitedCleanly) {
			s.log.Warn("the script ended badly after its last entry", "error", s.end)
		}
	case <-time.After(closePatience):
		s.log.Warn("the script runs on after the end of its input, and is stopped")
	}
	_ = s.stop(claim.ErrShutdown)
}
