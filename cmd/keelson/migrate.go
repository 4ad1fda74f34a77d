package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/config/flags"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/storage/migrate"
)

func migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate --to=etcd|embedded --etcd-servers=URL",
		Short: "Copy everything between a data directory and etcd",
		Long: "Migrate copies every object from the embedded store to etcd, or back, and verifies the copy.\n" +
			"Stop every server first. The source is left as it is. If the server has an\n" +
			"--encryption-provider-config, give it here too: what is encrypted stays so.",
		Example: "  keelson migrate --to=etcd --data-dir=/var/lib/keelson --etcd-servers=http://127.0.0.1:2379\n" +
			"  keelson migrate --to=embedded --data-dir=./cluster --etcd-servers=https://127.0.0.1:2379 \\\n" +
			"    --etcd-cafile=ca.crt --etcd-certfile=client.crt --etcd-keyfile=client.key --encryption-provider-config=keys.yaml",
		Args: cobra.NoArgs,
	}
	cfg := config.APIServerDefaults()
	var overwrite, skipUnknown, lowerVersions bool
	cfg.DataDir = defaultDataDir()
	own := cmd.Flags()
	addEtcdFlags(own, &cfg, "data-dir", "kubernetes-version")
	own.Lookup("kubernetes-version").Usage = "The release of Kubernetes that the cluster is at. The default is $" + level.Variable +
		", else that of the data directory that is copied, else " + level.Default.String() + "."
	to := own.String("to", "", "The store to fill: etcd or embedded.")
	_ = cmd.RegisterFlagCompletionFunc("to", cobra.FixedCompletions([]string{"etcd", "embedded"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	own.BoolVar(&overwrite, "overwrite", false, "Replace what the target has. In etcd, every key under the prefix is deleted; a database is moved aside.")
	own.BoolVar(&skipUnknown, "skip-unknown", false, "Leave behind what is neither built in nor defined by a CustomResourceDefinition.")
	own.BoolVar(&lowerVersions, "allow-lower-versions", false, "Accept an etcd whose revision is too far behind to be raised. Every client must then be restarted.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		move, target := migrate.ToEtcd, "etcd, under "+cfg.Etcd.Prefix
		switch {
		case *to != "etcd" && *to != "embedded":
			return errors.New("say which way to copy: set --to=etcd or --to=embedded")
		case cfg.DataDir == "":
			return errors.New("there is no data directory: set --data-dir")
		case *to == "embedded":
			move, target = migrate.ToEmbedded, cfg.DataDir
		}
		var err error
		if cfg.Level, err = cfg.Level.OrEnvironment(); err != nil {
			return err
		}
		progress, report := newMeter(cmd.ErrOrStderr()), cmd.OutOrStdout()
		defer progress.end()
		o := controlplane.Migration(cfg)
		o.Overwrite, o.SkipUnknown, o.LowerVersions, o.Progress = overwrite, skipUnknown, lowerVersions, progress.show
		result, err := move(cmd.Context(), o)
		if err != nil {
			return err
		}
		fmt.Fprintf(report, "Copied %d objects to %s, at revision %d.\n", result.Objects, target, result.Revision)
		reportKeys(report, result.Encrypted)
		if result.Skipped != "" {
			fmt.Fprintf(report, "Left behind: %s.\n", result.Skipped)
		}
		if result.Revision < result.Before {
			fmt.Fprintf(report, "Clients have seen revisions up to %d: restart every one of them, or it will miss changes.\n", result.Before)
		}
		reportAside(report, result.Aside)
		return nil
	}
	return cmd
}

// addEtcdFlags adds the server's flags by which etcd is reached and its values are encrypted, and more of them by name.
func addEtcdFlags(own *pflag.FlagSet, cfg *config.Config, more ...string) {
	servers := flags.Set(cfg)
	for _, name := range append(more, "etcd-servers", "etcd-cafile", "etcd-certfile", "etcd-keyfile", "etcd-prefix", "encryption-provider-config") {
		own.AddFlag(servers.Lookup(name))
	}
	own.Lookup("etcd-servers").Usage = "The URLs of etcd's members."
}
