package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/hashclaim/hashclaim/internal/display"
	"github.com/hashclaim/hashclaim/internal/input"
)

// registerForWriting is register for the commands that write entries, to which no lease matters.
func (f *clientFlags) registerForWriting(flags *pflag.FlagSet) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.register(all)
	all.Lookup("max-size").Usage = "refuse larger entries (default: the replicas', or 8MiB)"
	for _, name := range []string{"marks", "members", "max-size"} {
		flags.AddFlag(all.Lookup(name))
	}
}

func (a *app) putCommand() *cobra.Command {
	var f clientFlags
	cmd := &cobra.Command{
		Use:   "put HASH FIELD [VALUE]",
		Short: "Write one entry, and wake an idle replica",
		Long: `Write one entry, and wake an idle replica. Like HSET, it replaces whatever the field held.
If VALUE is left out or is -, the value is stdin, byte for byte.`,
		Example: `  hashclaim put orders 1042 '{"City":"Oslo"}'
  hashclaim put orders 1042 < order.json`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 2 {
				return takes("HASH", "FIELD", "VALUE")(cmd, args)
			}
			return takes("HASH", "FIELD")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.put(cmd.Context(), args[0], args[1], append(args, "-")[2], f)
		},
	}
	f.registerForWriting(cmd.Flags())
	return cmd
}

func (a *app) put(ctx context.Context, hash, field, argument string, f clientFlags) error {
	client, _, err := a.client(ctx, f)
	if err != nil {
		return err
	}
	value := []byte(argument)
	if argument == "-" {
		if value, err = readValue(a.stdin()); err != nil {
			return err
		}
	}
	result, err := client.Put(ctx, hash, field, value)
	if err != nil {
		return err
	}
	did := "replaced"
	if result.New {
		did = "added"
	}
	fmt.Fprintf(a.stdout, "%s: %s %s\n", display.Name(hash), did, display.Name(field))
	if result.Invalid != "" {
		a.warn("the entry is invalid, so no replica will process it: " + result.Invalid)
	}
	return nil
}

// stdin says so if it is about to wait for the keyboard.
func (a *app) stdin() *os.File {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		a.say(slog.LevelInfo, "reading from the terminal; end with Ctrl-D")
	}
	return os.Stdin
}

// readValue refuses empty input, which is more often a failed command in a pipeline than a value.
func readValue(stdin io.Reader) ([]byte, error) {
	value, err := io.ReadAll(io.LimitReader(stdin, input.LongestRecord+1))
	switch {
	case err != nil:
		return nil, err
	case len(value) == 0:
		return nil, errors.New("stdin is empty, so nothing was written; for an empty value, give '' as VALUE")
	case len(value) > input.LongestRecord:
		return nil, fmt.Errorf("stdin has more than %d MiB, which no entry can; for a file of records, use `hashclaim load`", input.LongestRecord>>20)
	}
	return value, nil
}
