package main

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/spf13/pflag"

	"github.com/hashclaim/hashclaim/claim"
)

func registerMatch(flags *pflag.FlagSet, globs *[]string) {
	flags.StringArrayVar(globs, "match", nil, "also take the hashes whose names match this `GLOB`; may be repeated")
}

// withMatches is the named hashes, then the others that match a glob.
func withMatches(ctx context.Context, client *claim.Client, named, globs []string) ([]string, error) {
	if slices.Contains(globs, "") {
		return nil, usagef("--match must not be empty; * matches every hash")
	}
	matched, err := client.Match(ctx, globs...)
	return slices.Concat(named, slices.DeleteFunc(matched, func(hash string) bool { return slices.Contains(named, hash) })), err
}

// hashes is withMatches, and points out globs that found nothing.
func (a *app) hashes(ctx context.Context, client *claim.Client, named, globs []string) ([]string, error) {
	hashes, err := withMatches(ctx, client, named, globs)
	if err == nil && len(hashes) == 0 && len(globs) > 0 {
		a.say(slog.LevelWarn, fmt.Sprintf("no hash matches %q", globs))
	}
	return hashes, err
}
