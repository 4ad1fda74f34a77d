package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/storage/backup"
	"github.com/keelson/keelson/internal/storage/durable"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

type backupOptions struct {
	server                *kubeconfig
	withoutPKI, overwrite bool
	timeout               time.Duration
}

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy all of a running server's objects to a file",
		Long: "Backup copies every object as of one moment, from a server on any store, and verifies the file.\n" +
			"What the server encrypts at rest stays encrypted. The file also holds the private keys in the\n" +
			"server's data directory, so guard it as you would that directory. FILE may be - for standard output.",
		Example: "  keelson backup cluster.backup\n" +
			"  keelson backup --context=prod --without-pki --overwrite nightly.backup\n" +
			"  keelson backup - | gpg --encrypt --recipient ops > cluster.backup.gpg",
		Args: oneFile,
	}
	o := backupOptions{server: addKubeconfig(cmd)}
	cmd.Flags().BoolVar(&o.withoutPKI, "without-pki", false, "Leave out the server's authorities and signing keys. This needs only the right to read.")
	cmd.Flags().BoolVar(&o.overwrite, "overwrite", false, "Replace FILE if it exists, once the new backup is verified.")
	cmd.Flags().DurationVar(&o.timeout, "idle-timeout", time.Minute, "How long the server may send nothing.")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		progress, report := newMeter(cmd.ErrOrStderr()), cmd.OutOrStdout()
		defer progress.end()
		var manifest backup.Manifest
		if args[0] != "-" {
			manifest, err = o.save(cmd.Context(), args[0], progress.show)
		} else {
			report = cmd.ErrOrStderr()
			if isTerminal(cmd.OutOrStdout()) {
				return errors.New("a backup is not text: name a file, or redirect standard output")
			} else {
				manifest, err = o.download(cmd.Context(), cmd.OutOrStdout(), progress.show)
			}
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(report, "Saved %d objects, as of revision %d.\n", manifest.Objects, manifest.Revision)
		reportKeys(report, manifest.Encrypted)
		if len(manifest.PKI) > 0 {
			fmt.Fprintln(report, "The backup holds the server's private keys.")
		}
		return nil
	}
	return cmd
}

func oneFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("name one file: see %s --help", cmd.CommandPath())
	}
	return nil
}

// save has the file appear only when it is whole and durable.
func (o backupOptions) save(ctx context.Context, path string, progress mvcc.Progress) (backup.Manifest, error) {
	taken := fmt.Errorf("%s exists: choose another name, or add --overwrite", path)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return backup.Manifest{}, fmt.Errorf("%s is not a regular file: name one, or - for standard output", path)
	} else if err == nil && !o.overwrite {
		return backup.Manifest{}, taken
	}
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".unfinished-*")
	if err != nil {
		return backup.Manifest{}, fmt.Errorf("cannot write to %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	manifest, err := o.download(ctx, draft, progress)
	if err != nil {
		return manifest, err
	}
	if err := draft.Sync(); err != nil {
		return manifest, err
	}
	if _, err := checkBackup(io.NewSectionReader(draft, 0, 1<<62), "verifying", progress); err != nil {
		return manifest, fmt.Errorf("the backup does not read back from %s: %w", filepath.Dir(path), err)
	}
	if err := draft.Close(); err != nil {
		return manifest, err
	}
	// A link fails if the name has been taken meanwhile, but some file systems have none.
	if err := os.Link(draft.Name(), path); errors.Is(err, fs.ErrExist) && !o.overwrite {
		return manifest, taken
	} else if err != nil {
		if err := os.Rename(draft.Name(), path); err != nil {
			return manifest, err
		}
	}
	return manifest, durable.SyncDirectory(filepath.Dir(path))
}

func checkBackup(file io.Reader, step string, progress mvcc.Progress) (backup.Manifest, error) {
	reader, err := backup.NewReader(file)
	if err != nil {
		return backup.Manifest{}, err
	}
	return reader.Manifest, reader.Check(step, progress)
}

// download checks a backup while it passes on to out.
func (o backupOptions) download(ctx context.Context, out io.Writer, progress mvcc.Progress) (backup.Manifest, error) {
	config, err := o.server.config()
	if err != nil {
		return backup.Manifest{}, err
	}
	client, err := egress.NewRESTClient(config)
	if err != nil {
		return backup.Manifest{}, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idle := time.AfterFunc(o.timeout, func() { cancel(fmt.Errorf("it sent nothing for %s", o.timeout)) })
	defer idle.Stop()

	body, err := client.Get().AbsPath(request.BackupRoute).Param("pki", strconv.FormatBool(!o.withoutPKI)).Stream(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return backup.Manifest{}, fmt.Errorf("%s takes no backups: it is not keelson, or an older one", config.Host)
	case apierrors.IsForbidden(err):
		return backup.Manifest{}, fmt.Errorf("%w. A backup needs the rights to get %s and to list every resource and, "+
			"unless it is --without-pki, every verb on them", err, request.BackupRoute)
	case err != nil:
		return backup.Manifest{}, fmt.Errorf("cannot get a backup from %s: %w", config.Host, cmp.Or(context.Cause(ctx), err))
	}
	defer body.Close()
	manifest, err := checkBackup(io.TeeReader(pacedReader{body, idle, o.timeout}, out), "receiving", progress)
	if err != nil {
		return manifest, fmt.Errorf("the backup from %s did not arrive whole: %w", config.Host, cmp.Or(context.Cause(ctx), err))
	}
	return manifest, nil
}

// A pacedReader runs a timer during each read.
type pacedReader struct {
	in      io.Reader
	idle    *time.Timer
	timeout time.Duration
}

func (p pacedReader) Read(data []byte) (int, error) {
	p.idle.Reset(p.timeout)
	defer p.idle.Stop()
	return p.in.Read(data)
}
