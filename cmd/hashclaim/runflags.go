package main

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/hashclaim/hashclaim/claim"
)

// runFlags are the arguments of run.
type runFlags struct {
	claim.Config
	handlerFlags
	drain, dryRun bool
}

func (f *runFlags) register(flags *pflag.FlagSet) {
	flags.SortFlags = false
	f.registerHandler(flags)
	registerMatch(flags, &f.Match)
	flags.IntVar(&f.Workers, "workers", 8, "how many handlers run at once")
	flags.Var((*rate)(&f.Rate), "rate", "start at most so many entries of each hash, across all replicas: 50/s, 100/m, 3/10s")
	flags.IntVar(&f.MaxActive, "max-active", 0, "hold at most `N` entries of each hash at once, across all replicas")
	flags.BoolVar(&f.drain, "drain", false, "end when nothing is pending, claimed or waiting, and print a summary")
	flags.IntVar(&f.Limit, "limit", 0, "stop after `N` entries")
	flags.BoolVar(&f.dryRun, "dry-run", false, "run the handler on 10 pending entries (or --limit), print the outcomes and write nothing")
	flags.StringVar((*string)(&f.OnDone), "on-done", "keep", "keep a finished entry, or delete it")
	flags.StringVar((*string)(&f.OnChange), "on-change", "rerun", "if a producer changed the entry meanwhile: rerun it, or keep the result")
	flags.StringVar((*string)(&f.Marks), "marks", "inline", "keep state and results in the entries (inline), or in a key beside the hash (sidecar)")
	flags.BoolVar(&f.Exclusive, "exclusive", false, "work on a hash only while holding the named lock lock:HASH")
	flags.DurationVar(&f.Every, "every", 0, "process each entry again this long after its last outcome")
	flags.IntVar(&f.MaxAttempts, "max-attempts", 15, "how many errors fail an entry")
	flags.DurationVar(&f.Backoff, "backoff", time.Second, "the pause after an entry's first error; it doubles each time")
	flags.DurationVar(&f.MaxBackoff, "max-backoff", 10*time.Minute, "the longest such pause")
	flags.DurationVar(&f.Timeout, "timeout", 30*time.Minute, "cancel a handler after this long; 0 for never")
	flags.DurationVar(&f.Lease, "lease", 15*time.Second, "how long a dead replica's entries stay claimed")
	flags.DurationVar(&f.Grace, "grace", 25*time.Second, "how long running handlers may finish after SIGTERM or SIGINT")
	flags.DurationVar(&f.Poll, "poll", time.Second, "the pause between looks at a hash with no work")
	flags.StringSliceVar(&f.Members, "members", nil, "the three `NAMES` to use in place of Locked,LockedTime,ProcessedResult")
	f.MaxSize = 8 << 20
	flags.Var((*byteSize)(&f.MaxSize), "max-size", "the largest entry, and the largest result")
}

// complete takes in the arguments, and checks what claim.New cannot: there, zero means the default.
func (f *runFlags) complete(flags *pflag.FlagSet, args []string) error {
	f.Hashes = args
	if dash := flags.ArgsLenAtDash(); dash >= 0 {
		f.Hashes, f.command = args[:dash], args[dash:]
	}
	for _, c := range []struct {
		wrong   bool
		problem string
	}{
		{len(f.Hashes)+len(f.Match) == 0, "run needs HASH or --match"},
		{f.Workers < 1, "--workers must be at least 1"},
		{f.Limit < 1 && flags.Changed("limit"), "--limit must be at least 1; leave it out for none"},
		{f.MaxActive < 1 && flags.Changed("max-active"), "--max-active must be at least 1; leave it out for no limit"},
		{f.MaxAttempts < 1, "--max-attempts must be at least 1"},
		{f.Every <= 0 && flags.Changed("every"), "--every must be positive; leave it out for one round"},
		{f.Every > 0 && f.drain, "--every cannot go with --drain: rounds never end"},
		{f.Lease <= 0, "--lease must be positive"},
		{f.Poll <= 0, "--poll must be positive"},
		{min(f.Backoff, f.MaxBackoff, f.Timeout, f.Grace) < 0, "--backoff, --max-backoff, --timeout and --grace must not be negative"},
	} {
		if c.wrong {
			return usagef("%s", c.problem)
		}
	}

	if err := f.checkHandler(flags); err != nil {
		return err
	}

	if !flags.Changed("max-backoff") {
		f.MaxBackoff = max(f.MaxBackoff, f.Backoff)
	}
	f.Backoff, f.MaxBackoff = max(f.Backoff, time.Nanosecond), max(f.MaxBackoff, time.Nanosecond)
	for _, zeroMeansNone := range []*time.Duration{&f.Timeout, &f.Grace} {
		if *zeroMeansNone == 0 {
			*zeroMeansNone = -1
		}
	}
	return nil
}
