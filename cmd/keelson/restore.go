package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/storage/backup"
	"github.com/keelson/keelson/internal/storage/migrate"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a data directory or etcd from a backup",
		Long: "Restore writes a backup's objects and keys to a data directory on which no server runs, and verifies them.\n" +
			"The revision jumps far ahead, so that every client of the former server lists again.\n" +
			"With --etcd-servers the objects go to etcd, and the keys to --data-dir if that is given.\n" +
			"FILE may be - for standard input.",
		Example: "  keelson restore cluster.backup --data-dir=/var/lib/keelson\n" +
			"  keelson restore cluster.backup --etcd-servers=http://127.0.0.1:2379\n" +
			"  keelson restore cluster.backup --dry-run\n" +
			"  gpg --decrypt cluster.backup.gpg | keelson restore - --overwrite",
		Args: oneFile,
	}
	var target backup.Target
	cmd.Flags().StringVar(&target.Dir, "data-dir", defaultDataDir(), "The data directory to fill. It is made if it is missing.")
	cmd.Flags().BoolVar(&target.Overwrite, "overwrite", false, "Move the directory's own database and keys aside, into a folder within it. In etcd, delete every key under the prefix.")
	cfg := config.APIServerDefaults()
	addEtcdFlags(cmd.Flags(), &cfg)
	dryRun := cmd.Flags().Bool("dry-run", false, "Only check that the backup is whole.")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, in := "standard input", cmd.InOrStdin()
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			name, in = args[0], file
		}
		progress, report := newMeter(cmd.ErrOrStderr()), cmd.OutOrStdout()
		defer progress.end()
		target.Progress = progress.show
		switch {
		case *dryRun:
		case len(cfg.Etcd.Servers) > 0:
			return restoreToEtcd(cmd, name, in, target, cfg)
		default:
			return restore(cmd, name, in, target)
		}
		manifest, err := checkBackup(in, "verifying", progress.show)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fmt.Fprintf(report, "The backup is whole: %d objects as of %s, and %d files of pki.\n",
			manifest.Objects, manifest.Taken.Format(time.RFC3339), len(manifest.PKI))
		reportKeys(report, manifest.Encrypted)
		return nil
	}
	return cmd
}

func restore(cmd *cobra.Command, name string, in io.Reader, target backup.Target) error {
	if target.Dir == "" {
		return errors.New("there is no directory to restore to: set --data-dir")
	}
	reader, err := backup.NewReader(in)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	revision := backup.Ahead(reader.Revision, time.Now())
	aside, err := target.Fill(cmd.Context(), reader.Manifest, func(yield func(mvcc.Record, error) bool) {
		for record, err := range reader.Records() {
			if err != nil {
				err = fmt.Errorf("%s: %w", name, err)
			}
			if !yield(record, err) {
				return
			}
		}
	}, revision)
	if err != nil {
		return err
	}
	report := cmd.OutOrStdout()
	fmt.Fprintf(report, "Restored %d objects as of %s to %s, at revision %d.\n", reader.Objects, reader.Taken.Format(time.RFC3339), target.Dir, revision)
	reportKeys(report, reader.Encrypted)
	if keys, _ := backup.ReadPKI(target.Dir); len(keys) == 0 {
		fmt.Fprintln(report, "The backup has no pki. Unless flags give the server its former keys, earlier kubeconfigs and tokens will not work.")
	}
	reportAside(report, aside)
	return nil
}

func restoreToEtcd(cmd *cobra.Command, name string, in io.Reader, target backup.Target, cfg config.Config) error {
	reader, err := backup.NewReader(in)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	withPKI := cmd.Flags().Changed("data-dir") && len(reader.PKI) > 0
	if withPKI {
		if err := target.CheckPKI(reader.PKI); err != nil {
			return err
		}
	}
	o := controlplane.Migration(cfg)
	o.Overwrite, o.Progress = target.Overwrite, target.Progress
	result, err := migrate.RestoreToEtcd(cmd.Context(), o, reader.Manifest, reader.Records())
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	report := cmd.OutOrStdout()
	fmt.Fprintf(report, "Restored %d objects as of %s to etcd, under %s, at revision %d.\n",
		result.Objects, reader.Taken.Format(time.RFC3339), cfg.Etcd.Prefix, result.Revision)
	reportKeys(report, result.Encrypted)
	fmt.Fprintf(report, "Restart every client that may have seen a higher revision, or it will miss changes. The backup's was %d.\n", result.Before)
	if withPKI {
		return target.FillPKI(reader.PKI)
	}
	if len(reader.PKI) > 0 {
		fmt.Fprintln(report, "The backup's pki was not restored, since there is no --data-dir.")
	}
	return nil
}

func reportAside(out io.Writer, aside string) {
	if aside != "" {
		fmt.Fprintf(out, "What was there is now in %s: delete it once you are content.\n", aside)
	}
}
