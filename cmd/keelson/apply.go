package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/config/files"
)

// addApply gives a command --apply, and returns what carries it out. The
// files are read before the command runs, so that a bad one starts no server.
func addApply(cmd *cobra.Command) func(context.Context, *keelson.Server) error {
	paths := cmd.Flags().StringArray("apply", nil, "A YAML or JSON manifest, or a folder of them, to apply at each start. May be repeated.")
	var objects []files.Object
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if objects, err = files.Read(*paths); err != nil {
			return fmt.Errorf("--apply: %w", err)
		}
		return nil
	}
	return func(ctx context.Context, s *keelson.Server) error {
		if err := files.Apply(ctx, s.Config(), objects); err != nil {
			return fmt.Errorf("--apply: %w", err)
		}
		return nil
	}
}
