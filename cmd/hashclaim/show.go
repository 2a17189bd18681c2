package main

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/display"
	"github.com/hashclaim/hashclaim/model"
)

func (a *app) showCommand() *cobra.Command {
	var flags clientFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show HASH FIELD",
		Short: "Show one entry: its state, error, result and value",
		Example: `  hashclaim show orders 1042
  hashclaim show orders 1042 --json`,
		Args: takes("HASH", "FIELD"),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, rdb, err := a.client(cmd.Context(), flags)
			if err != nil {
				return err
			}
			info, err := client.Show(cmd.Context(), args[0], args[1])
			switch {
			case errors.Is(err, claim.ErrNotFound) && rdb.Exists(cmd.Context(), args[0]).Val() == 0:
				return fmt.Errorf("hash %q does not exist, so it has no field %q; check its name", args[0], args[1])
			case err != nil:
				return err
			case asJSON:
				return printJSON(a.stdout, newEntryJSON(info, true))
			}
			return printInfo(a.stdout, info)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON line")
	flags.register(cmd.Flags())
	return cmd
}

func printInfo(out io.Writer, info claim.Info) error {
	table := newTable(out)
	row := func(name, value string) {
		if value != "" {
			fmt.Fprintf(table, "%s\t%s\n", name, display.Text(value))
		}
	}
	timeRow := func(name string, t time.Time) {
		if !t.IsZero() {
			row(name, t.Format(time.RFC3339))
		}
	}
	row("field", display.Name(info.Field))
	row("state", string(info.State))
	timeRow("since", info.Since)
	if info.State == model.Claimed {
		row("holder", holderOf(info))
		timeRow("lease ends", info.NextAt)
	} else {
		timeRow("next run", info.NextAt)
	}
	if info.Attempts > 0 {
		row("attempts", strconv.Itoa(info.Attempts))
	}
	row("error", info.Error)
	row("result", string(info.Result))
	row("value", string(info.Value))
	return table.Flush()
}
