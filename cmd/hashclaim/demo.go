package main

import (
	"github.com/spf13/cobra"

	"github.com/hashclaim/hashclaim/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Watch three replicas share a hash while one is killed; needs no server",
		Example: "  hashclaim demo",
		Args:    takes(),
		RunE:    func(cmd *cobra.Command, _ []string) error { return demo.Run(cmd.Context(), a.stdout) },
	}
}
