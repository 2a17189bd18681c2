package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/display"
)

func (a *app) resetCommand() *cobra.Command {
	var options claim.ResetOptions
	cmd := &cobra.Command{
		Use:   "reset HASH",
		Short: "Drop our keys for a hash, so that it can be run with other marks",
		Long: `Drop our keys for a hash: attempts, errors, back-offs, and the marks and members in use.
Failed entries become pending. The entries themselves are not touched. No lease may be live.`,
		Example: "  hashclaim reset orders",
		Args:    takes("HASH"),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, rdb, err := a.client(cmd.Context(), clientFlags{})
			if err != nil {
				return err
			}
			if err := client.Reset(cmd.Context(), args[0], options); err != nil {
				return err
			}
			if rdb.Exists(cmd.Context(), args[0]).Val() == 0 {
				a.noteMissing(args[0])
			}
			fmt.Fprintf(a.stdout, "%s: reset\n", display.Name(args[0]))
			return nil
		},
	}
	cmd.Flags().BoolVar(&options.Force, "force", false, "drop sidecar results too")
	return cmd
}
