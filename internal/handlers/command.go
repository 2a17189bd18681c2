package handlers

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/proc"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

const exitPermanent = 65 // EX_DATAERR

// Command runs a process for each entry.
type Command struct{ Program }

// Handle is a claim.Handler.
func (c *Command) Handle(ctx context.Context, e model.Entry) (claim.Result, error) {
	if strings.ContainsRune(e.Hash+e.Field, 0) {
		return claim.Result{}, claim.Permanent(errors.New("the field's name has a NUL byte, which no environment variable can hold; rename it"))
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout := &capped{limit: c.MaxSize + store.MarksRoom, overflow: func() { stop(errEndless) }}
	stderr := &tail{}

	err := c.run(ctx, e, stdout, stderr)
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case stdout.overflowed:
		return claim.Result{}, claim.Permanent(fmt.Errorf("the command printed more than the limit of %d bytes; print less, or raise --max-size", c.MaxSize))
	case err == nil:
		return c.Output.fromBytes(bytes.TrimSuffix(stdout.text, []byte("\n")))
	case errors.Is(err, syscall.E2BIG):
		return claim.Result{}, claim.Permanent(errors.New("the field's name is too long for an environment variable; rename it"))
	case !exited:
		if reason := proc.CannotRun(c.Args[0], err); reason != nil {
			return claim.Result{}, c.Halt.spare(reason)
		}
		return claim.Result{}, err
	case c.sharedOurSignal(exit):
		return claim.Result{}, claim.RetryAfter(0, exit)
	case exit.ExitCode() == exitPermanent:
		return claim.Result{}, claim.Permanent(stderr.explain(exit))
	}
	return claim.Result{}, stderr.explain(exit)
}

func (c *Command) run(ctx context.Context, e model.Entry, stdout *capped, stderr *tail) error {
	cmd := c.command(
		"HASHCLAIM_HASH="+e.Hash,
		"HASHCLAIM_FIELD="+e.Field,
		"HASHCLAIM_ATTEMPT="+strconv.Itoa(e.Attempt),
		"HASHCLAIM_FENCE="+strconv.FormatInt(e.Fence, 10),
		"HASHCLAIM_IDEMPOTENCY_KEY="+e.IdempotencyKey,
	)
	pipes, err := connect(cmd, e.Value, stdout, stderr)
	defer pipes.close()
	if err != nil {
		return err
	}
	group, err := c.Guard.Start(cmd)
	if err != nil {
		return err
	}
	pipes.started()

	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	select {
	case err = <-exited:
		if !pipes.waitForOutput(ctx) {
			c.Log.Warn("the command has exited, but a child still holds its output; the child is killed, and what it has yet to print is lost",
				"hash", e.Hash, "field", e.Field)
			err = cmp.Or(err, context.Cause(ctx))
		}
	case <-ctx.Done():
		if err = terminate(group, exited, context.Cause(ctx)); err == nil {
			// A shell's trap often exits 0, which says nothing of whether the work was finished.
			err = context.Cause(ctx)
		}
	}
	group.End()
	pipes.waitForOutput(context.Background())
	return err
}
