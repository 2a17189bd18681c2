package handlers

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/backoff"
	"github.com/hashclaim/hashclaim/internal/proc"
	"github.com/hashclaim/hashclaim/model"
)

const (
	// mostStarts is how many new processes may end without reading an entry before it is put back.
	mostStarts = 3
	// brokenWait is how long that entry then waits, if the script has worked before.
	brokenWait = 5 * time.Second

	flushHint = "the script must end each answer with a newline and flush its output, as with print(..., flush=True) in Python"
	readHint  = "the script must read its entries from stdin, a line at a time"
)

var (
	restartPause = backoff.Policy{First: 250 * time.Millisecond, Max: time.Second}
	// silencePatience is how long an entry goes unanswered before the log gives a hint.
	silencePatience = 5 * time.Second
)

// Pipe hands entries to long-lived processes. It starts one whenever all are busy, so there are
// never more than there are workers.
type Pipe struct {
	Program

	everRead atomic.Bool // some process has taken an entry
	hinted   sync.Map    // the hints that have been logged

	mu   sync.Mutex
	idle []*script
}

// Handle is a claim.Handler.
func (p *Pipe) Handle(ctx context.Context, e model.Entry) (claim.Result, error) {
	line, err := requestLine(e)
	if err != nil {
		return claim.Result{}, claim.Permanent(err)
	}
	s, err := p.findReader(ctx, &e, line[:1])
	if err != nil {
		return claim.Result{}, err
	}
	p.everRead.Store(true)

	defer p.hintIfSilent(&e, "no answer yet; unless it is only slow, "+flushHint).Stop()
	a, err := s.ask(ctx, &e, line[1:])
	if err != nil {
		return claim.Result{}, p.explain(err)
	}
	p.mu.Lock()
	p.idle = append(p.idle, s)
	p.mu.Unlock()
	return a.outcome(p.Output)
}

// findReader returns a process that has read the opening of an entry's line. One that ends before
// that knows nothing of the entry, which therefore spends no attempt.
func (p *Pipe) findReader(ctx context.Context, e *model.Entry, opening string) (*script, error) {
	defer p.hintIfSilent(e, "the entry has not been read yet; unless it is only slow to start, "+readHint).Stop()
	for starts := 0; ; {
		s := p.takeIdle()
		isNew := s == nil
		if isNew {
			var err error
			if s, err = startScript(&p.Program); err != nil {
				return nil, p.cannotStart(err)
			}
			starts++
		}
		err := s.offer(ctx, opening)
		switch {
		case err == nil:
			return s, nil
		case errors.Is(context.Cause(ctx), claim.ErrTimeout):
			return nil, fmt.Errorf("%w before it read the entry; %s", claim.ErrTimeout, readHint)
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case isClosed(p.Stopping):
			return nil, claim.RetryAfter(0, err)
		case starts == mostStarts:
			return nil, p.cannotStart(err)
		case !isNew:
			p.Log.Info("the script has ended between two entries, and is started again", "reason", err)
		case !backoff.Sleep(ctx, restartPause.Delay(starts)):
			return nil, context.Cause(ctx)
		}
	}
}

func (p *Pipe) takeIdle() (s *script) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		s, p.idle = p.idle[last], p.idle[:last]
	}
	return s
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// cannotStart stops the replica if the script has never worked. If it has, the cause may pass.
func (p *Pipe) cannotStart(err error) error {
	reason := proc.CannotRun(p.Args[0], err)
	if reason == nil {
		reason = fmt.Errorf("command %q did not get as far as reading an entry: %w", p.Args[0], err)
	}
	if p.everRead.Load() {
		return claim.RetryAfter(brokenWait, reason)
	}
	return p.Halt.spare(reason)
}

// explain is the error for an entry that was read but not answered.
func (p *Pipe) explain(err error) error {
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case errors.Is(err, claim.ErrTimeout):
		return fmt.Errorf("%w; unless it is only slow, %s", err, flushHint)
	case errors.Is(err, errEndless):
		return claim.Permanent(err)
	case !exited && !errors.Is(err, errExitedCleanly):
		return err
	case exited && p.sharedOurSignal(exit):
		return claim.RetryAfter(0, exit)
	}
	return fmt.Errorf("the script ended without answering: %w", err)
}

// hintIfSilent logs once for the whole replica, since a slow script would earn it at every entry.
func (p *Pipe) hintIfSilent(e *model.Entry, hint string) *time.Timer {
	return time.AfterFunc(silencePatience, func() {
		if _, given := p.hinted.LoadOrStore(hint, true); !given {
			p.Log.Warn(hint, "hash", e.Hash, "field", e.Field)
		}
	})
}

// Close ends the processes. Call it once every Handle has returned.
func (p *Pipe) Close() {
	var closing sync.WaitGroup
	for s := p.takeIdle(); s != nil; s = p.takeIdle() {
		closing.Go(s.close)
	}
	closing.Wait()
}
