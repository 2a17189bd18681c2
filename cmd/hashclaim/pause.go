package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/display"
)

func (a *app) pauseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "pause HASH",
		Short: "Stop every replica from claiming a hash's entries",
		Long: `Stop every replica from claiming a hash's entries, until resume. Running handlers go on, and
their outcomes are stored. Replicas that start later wait too.`,
		Example: "  hashclaim pause orders",
		Args:    takes("HASH"),
		RunE: a.switchPause((*claim.Client).Pause,
			"paused; running handlers finish, and nothing more is claimed until `hashclaim resume`", "paused already"),
	}
}

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "resume HASH",
		Short:   "End a pause, and wake the replicas",
		Example: "  hashclaim resume orders",
		Args:    takes("HASH"),
		RunE:    a.switchPause((*claim.Client).Resume, "resumed", "was not paused"),
	}
}

func (a *app) switchPause(set func(*claim.Client, context.Context, string) (bool, error), ifChanged, ifNot string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, rdb, err := a.client(cmd.Context(), clientFlags{})
		if err != nil {
			return err
		}
		changed, err := set(client, cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if rdb.Exists(cmd.Context(), args[0]).Val() == 0 {
			a.noteMissing(args[0])
		}
		outcome := ifNot
		if changed {
			outcome = ifChanged
		}
		fmt.Fprintf(a.stdout, "%s: %s\n", display.Name(args[0]), outcome)
		return nil
	}
}
