package main

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/level"
)

// version is set by the linker, in a release.
var version string

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print keelson's version, and the versions of the API that it serves",
		Example: "  keelson version",
		Args:    cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			own, api := "(devel)", controlplane.Version(level.Level{})
			if build, found := debug.ReadBuildInfo(); found && build.Main.Version != "" {
				own = build.Main.Version
			}
			fmt.Fprintf(cmd.OutOrStdout(), "keelson %s, Kubernetes API %s, %s %s\n", cmp.Or(version, own), level.Default, api.GoVersion, api.Platform)
			fmt.Fprintf(cmd.OutOrStdout(), "That is the default: --kubernetes-version chooses among %s.\n", level.ListReleases())
		},
	}
}
