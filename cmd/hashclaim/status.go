package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/display"
)

func (a *app) operatingCommands() []*cobra.Command {
	return []*cobra.Command{a.statusCommand(), a.lsCommand(), a.showCommand(), a.resetCommand(), a.doctorCommand()}
}

func (a *app) statusCommand() *cobra.Command {
	var flags clientFlags
	var asJSON bool
	var globs []string
	cmd := &cobra.Command{
		Use:   "status HASH...",
		Short: "Count the entries in each state",
		Example: `  hashclaim status orders invoices
  hashclaim status --match 'orders:*' --json`,
		RunE: func(cmd *cobra.Command, named []string) error {
			if len(named)+len(globs) == 0 {
				return usagef("status needs HASH or --match")
			}
			client, _, err := a.client(cmd.Context(), flags)
			if err != nil {
				return err
			}
			hashes, err := a.hashes(cmd.Context(), client, named, globs)
			if err != nil {
				return err
			}
			statuses, err := a.statuses(cmd.Context(), client, hashes)
			if asJSON {
				for _, status := range statuses {
					err = cmp.Or(printJSON(a.stdout, status), err)
				}
				return err
			}
			return cmp.Or(err, printStatuses(a.stdout, statuses))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON line a hash")
	registerMatch(cmd.Flags(), &globs)
	flags.register(cmd.Flags())
	return cmd
}

// statuses goes on past a hash that cannot be read.
func (a *app) statuses(ctx context.Context, client *claim.Client, hashes []string) ([]claim.Status, error) {
	var statuses []claim.Status
	var errs []error
	for _, hash := range hashes {
		status, err := client.Status(ctx, hash)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		if statuses = append(statuses, status); status.Total == 0 {
			a.noteMissing(hash)
		}
	}
	return statuses, errors.Join(errs...)
}

func printStatuses(out io.Writer, statuses []claim.Status) error {
	if len(statuses) == 0 {
		return nil
	}
	table := newTable(out)
	fmt.Fprintln(table, "HASH\tTOTAL\tPENDING\tCLAIMED\tWAITING\tDONE\tFAILED\tINVALID")
	for _, s := range statuses {
		name := display.Name(s.Hash)
		if s.Paused {
			name += " (paused)"
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\n", name, s.Total, s.Pending, s.Claimed, s.Waiting, s.Done, s.Failed, s.Invalid)
	}
	return table.Flush()
}

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

func printJSON[T any](out io.Writer, v T) error {
	line, err := display.JSONLine(v)
	if err == nil {
		_, err = fmt.Fprintln(out, line)
	}
	return err
}
