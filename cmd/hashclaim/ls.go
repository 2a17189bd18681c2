package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/display"
	"github.com/hashclaim/hashclaim/model"
)

const (
	// tableRows is how many rows are aligned at a time, so that a long listing streams.
	tableRows   = 1000
	detailWidth = 200
)

type lsFlags struct {
	clientFlags
	states         []string
	withError      string
	asJSON, values bool
}

func (a *app) lsCommand() *cobra.Command {
	var f lsFlags
	cmd := &cobra.Command{
		Use:   "ls HASH",
		Short: "List entries with their states, in no order",
		Example: `  hashclaim ls orders --state failed,invalid
  hashclaim ls orders --state failed --error 'HTTP 503'
  hashclaim ls orders --state done --values --json`,
		Args: takes("HASH"),
		RunE: func(cmd *cobra.Command, args []string) error { return a.ls(cmd.Context(), args[0], f) },
	}
	cmd.Flags().StringSliceVar(&f.states, "state", nil, "only these `STATES`: pending, claimed, waiting, done, failed, invalid")
	cmd.Flags().StringVar(&f.withError, "error", "", "only entries whose error has this `TEXT`, as for retry")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print a JSON line an entry")
	cmd.Flags().BoolVar(&f.values, "values", false, "add each entry's value")
	f.register(cmd.Flags())
	return cmd
}

func (a *app) ls(ctx context.Context, hash string, f lsFlags) (err error) {
	options := claim.ListOptions{Error: f.withError}
	for _, state := range f.states {
		if !slices.Contains(model.States(), model.State(state)) {
			return usagef("--state %q is not one of %v", state, model.States())
		}
		options.States = append(options.States, model.State(state))
	}
	client, rdb, err := a.client(ctx, f.clientFlags)
	if err != nil {
		return err
	}

	out := bufio.NewWriter(a.stdout)
	table := newTable(out)
	defer func() { err = cmp.Or(err, table.Flush(), out.Flush()) }()
	rows := 0
	for info, err := range client.List(ctx, hash, options) {
		switch {
		case err != nil:
		case f.asJSON:
			err = printJSON(out, newEntryJSON(info, f.values))
		default:
			if rows == 0 {
				fmt.Fprintln(table, "FIELD\tSTATE\tATTEMPTS\tDETAIL"+valueColumn(f.values, "VALUE"))
			}
			fmt.Fprintf(table, "%s\t%s\t%d\t%s%s\n", display.Name(info.Field), info.State, info.Attempts,
				display.Short(detailOf(info), detailWidth), valueColumn(f.values, string(info.Value)))
			if (rows+1)%tableRows == 0 || len(info.Value) > 1<<16 && f.values {
				err = table.Flush()
			}
		}
		if rows++; err != nil {
			return err
		}
	}
	if rows == 0 && rdb.Exists(ctx, hash).Val() == 0 {
		a.noteMissing(hash)
	}
	return nil
}

func valueColumn(wanted bool, value string) string {
	if !wanted {
		return ""
	}
	return "\t" + display.Text(value)
}

// detailOf is the one thing most worth knowing about an entry in its state.
func detailOf(info claim.Info) string {
	switch info.State {
	case model.Claimed:
		return "by " + holderOf(info)
	case model.Waiting:
		return fmt.Sprintf("until %s: %s", info.NextAt.Format(time.RFC3339), cmp.Or(info.Error, string(info.Result)))
	case model.Done:
		return string(info.Result)
	default:
		return info.Error
	}
}

func holderOf(info claim.Info) string { return cmp.Or(info.Holder, "another program") }
