package main

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/hashclaim/hashclaim/internal/display"
	"github.com/hashclaim/hashclaim/lock"
)

func (a *app) locksCommand() *cobra.Command {
	var flags lockerFlags
	var olderThan time.Duration
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "locks",
		Short: "List the named locks, and flag those that may have leaked",
		Example: `  hashclaim locks
  hashclaim locks --older-than 10m --json`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if olderThan < 0 {
				return usagef("--older-than must not be negative")
			}
			locker, err := a.locker(cmd.Context(), flags)
			if err != nil {
				return err
			}
			locks, err := locker.List(cmd.Context())
			switch {
			case err != nil:
			case asJSON:
				for _, info := range locks {
					err = cmp.Or(err, printJSON(a.stdout, newLockJSON(info, olderThan)))
				}
			case len(locks) == 0:
				a.say(slog.LevelInfo, "no lock is taken")
			default:
				err = printLocks(a.stdout, locks, olderThan)
			}
			return err
		},
	}
	cmd.Flags().DurationVar(&olderThan, "older-than", time.Hour, "flag locks that have been held for longer")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON line a lock")
	flags.register(cmd.Flags())
	return cmd
}

// leak is why a lock may have leaked, or "".
func leak(info lock.Info, olderThan time.Duration) string {
	switch {
	case info.TTL < 0:
		return "no expiry"
	case info.Age > olderThan:
		return "held too long"
	}
	return ""
}

type lockJSON struct {
	Name    string `json:"name"`
	Holder  string `json:"holder"`
	Foreign bool   `json:"foreign"`
	Age     *int64 `json:"age_ms"`
	TTL     *int64 `json:"ttl_ms"`
	Leak    string `json:"leak,omitempty"`
}

func newLockJSON(info lock.Info, olderThan time.Duration) lockJSON {
	line := lockJSON{Name: info.Name, Holder: info.Holder, Foreign: info.Foreign, Leak: leak(info, olderThan)}
	if !info.Foreign {
		line.Age = new(info.Age.Milliseconds())
	}
	if info.TTL >= 0 {
		line.TTL = new(info.TTL.Milliseconds())
	}
	return line
}

func printLocks(out io.Writer, locks []lock.Info, olderThan time.Duration) error {
	const precision = 100 * time.Millisecond
	table := newTable(out)
	fmt.Fprintln(table, "NAME\tHOLDER\tAGE\tTTL\tLEAK")
	for _, info := range locks {
		holder, age, ttl := display.Short(info.Holder, 80), info.Age.Round(precision).String(), info.TTL.Round(precision).String()
		if info.Foreign {
			holder, age = "another program: "+display.Short(info.Holder, 40), "-"
		}
		if info.TTL < 0 {
			ttl = "-"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", display.Name(info.Name), holder, age, ttl, cmp.Or(leak(info, olderThan), "-"))
	}
	return table.Flush()
}
