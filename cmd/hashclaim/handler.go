package main

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/handlers"
	"github.com/hashclaim/hashclaim/internal/proc"
)

const handlerHelp = `CMD runs once an entry, with no shell. It gets the entry on stdin, and HASHCLAIM_HASH, _FIELD,
_ATTEMPT, _FENCE and _IDEMPOTENCY_KEY in its environment. What it prints is the result. Exit
status 65 fails the entry for good and any other is retried; the end of stderr is the error.`

const handlerExamples = `  hashclaim run load --drain --workers 256 --synthetic 0s`

// handlerFlags are the arguments of run that choose its handler.
type handlerFlags struct {
	output  string
	command []string

	synthetic          time.Duration
	isSynthetic, force bool
}

func (f *handlerFlags) registerHandler(flags *pflag.FlagSet) {
	flags.StringVar(&f.output, "output", "result", "store the output as a string (result), as JSON (json), or as the new entry (entry)")
	flags.DurationVar(&f.synthetic, "synthetic", 0, "in place of a command, sleep this long: for load tests on a hash from seed")
	flags.BoolVar(&f.force, "force", false, "let --synthetic finish entries that seed did not write")
}

func (f *runFlags) checkHandler(flags *pflag.FlagSet) error {
	f.isSynthetic = flags.Changed("synthetic")
	for _, c := range []struct {
		wrong   bool
		problem string
	}{
		{len(f.command) == 0 && !f.isSynthetic, "run needs a handler: end the line with -- CMD ARG..., or use --synthetic"},
		{len(f.command) > 0 && f.isSynthetic, "give either a command or --synthetic, not both"},
		{handlers.Outputs[f.output] == nil, "--output must be result, json or entry"},
		{f.output == "entry" && f.isSynthetic, "--synthetic has no output to make an entry of; leave out --output entry"},
		{f.output == "entry" && f.OnChange == claim.OnChangeKeep, "--on-change keep cannot go with --output entry: that would overwrite a producer's new value"},
		{f.synthetic < 0, "--synthetic must not be negative"},
	} {
		if c.wrong {
			return usagef("%s", c.problem)
		}
	}
	return nil
}

func (f *runFlags) handler(stopping <-chan struct{}, halt handlers.Halt) (handler claim.Handler, closeHandler func(), err error) {
	if f.isSynthetic {
		return handlers.Synthetic(f.synthetic, f.force, halt), func() {}, nil
	}
	command := &handlers.Command{
		Args: f.command, Output: handlers.Outputs[f.output], MaxSize: f.MaxSize, Halt: halt, Log: f.Logger, Stopping: stopping,
	}
	if command.Path, err = proc.Find(f.command[0]); err != nil {
		return nil, nil, err
	}
	if command.Guard, err = proc.NewGuard(); err != nil {
		return nil, nil, err
	}
	return command.Handle, command.Guard.Close, nil
}
