package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/handlers"
)

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	var m monitor
	cmd := &cobra.Command{
		Use:   "run HASH... [flags] HANDLER",
		Short: "Process the entries of one or more hashes, as one replica",
		Long: `Process the entries of one or more hashes, as one replica. Start as many as you like.

` + handlerHelp,
		Example: `  hashclaim run orders -- ./ship.sh
  hashclaim run orders --dry-run --output json -- jq '.Items | length'
  hashclaim run --match 'orders:*' --listen :9090 --log-format json -- ./ship.sh
  hashclaim run prices --every 1m --marks sidecar --output entry -- ./refresh
` + handlerExamples,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.complete(cmd.Flags(), args); err != nil {
				return err
			}
			f.Prefix, f.Logger = a.prefix, a.log
			return a.run(cmd.Context(), &f, &m)
		},
	}
	f.register(cmd.Flags())
	m.register(cmd.Flags())
	return cmd
}

var errSignal = errors.New("stopped by a signal")

func (a *app) run(ctx context.Context, f *runFlags, m *monitor) error {
	stopListening, err := m.listen(a.log)
	if err != nil {
		return err
	}
	defer stopListening()
	ctx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	context.AfterFunc(ctx, func() { m.stopping.Store(true) })
	handler, closeHandler, err := f.handler(ctx.Done(), handlers.Halt(halt))
	if err != nil {
		return err
	}
	defer closeHandler()

	var progress drainProgress
	if a.stderr.isTerminal {
		f.OnEvent = progress.observe
	}
	m.observeRun(&f.Config)
	p, rdb, err := connect(ctx, a, func(rdb redis.UniversalClient) (*claim.Processor, error) {
		return claim.New(rdb, f.Config, handler)
	})
	if err != nil {
		return err
	}
	client, err := claim.NewClient(rdb, f.clientConfig())
	if err != nil {
		return err
	}
	if f.isSynthetic && !f.force {
		if err := checkSynthetic(ctx, client, f); err != nil {
			return err
		}
	}
	if err := m.observeRedis(ctx, rdb, f); err != nil {
		return err
	}

	onSignals(func() { halt(errSignal) }, p.SkipGrace)
	stopProgress := func() {}
	if a.stderr.isTerminal && !f.dryRun && (f.drain || f.Limit > 0) {
		stopProgress = progress.follow(ctx, a.stderr, client, f.Config)
	}
	var summary claim.Summary
	switch {
	case f.dryRun:
		err = a.printPreviews(p.DryRun(ctx))
	case f.drain:
		summary, err = p.Drain(ctx)
	default:
		err = p.Run(ctx)
	}
	stopProgress()

	switch cause := context.Cause(ctx); {
	case cause != nil && !errors.Is(cause, errSignal):
		return cause
	case errors.Is(err, context.Canceled):
		err = nil
	}
	if summary.Elapsed == 0 {
		return err
	}
	return cmp.Or(err, a.printSummary(summary))
}

func (f *runFlags) clientConfig() claim.ClientConfig {
	return claim.ClientConfig{Prefix: f.Prefix, Marks: f.Marks, Members: f.Members, Lease: f.Lease, MaxSize: f.MaxSize}
}

// syntheticSample is how many entries are checked before a synthetic run. Its handler checks the rest.
const syntheticSample = 2000

func checkSynthetic(ctx context.Context, client *claim.Client, f *runFlags) error {
	hashes, err := withMatches(ctx, client, f.Hashes, f.Match)
	for _, hash := range hashes {
		if err == nil {
			err = checkSeeded(ctx, client, hash, syntheticSample)
		}
	}
	return err
}

// onSignals takes one step at each SIGINT or SIGTERM. A signal after the last ends the process.
func onSignals(steps ...func()) {
	signals := make(chan os.Signal, len(steps))
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		for _, step := range steps {
			<-signals
			step()
		}
		signal.Stop(signals)
	}()
}
