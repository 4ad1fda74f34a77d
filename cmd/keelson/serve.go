package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/cmd/keelson/internal/headstart"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/config/flags"
	"github.com/keelson/keelson/internal/controllers/lifecycle"
	"github.com/keelson/keelson/internal/storage/durable"
)

func standaloneCommand() *cobra.Command {
	cfg := config.StandaloneDefaults()
	cfg.DataDir = defaultDataDir()
	cmd := &cobra.Command{
		Use:   "keelson",
		Short: "A Kubernetes API server that needs no set-up",
		Long: "Keelson serves the Kubernetes API from one data directory, with its own certificate\n" +
			"authority and RBAC on. It writes an administrator's kubeconfig there.",
		Example: "  keelson --simulate=all\n  keelson COMMAND --help",
	}
	args := adopt(cmd, flags.Set(&cfg))
	apply := addApply(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cfg.DataDir == "" {
			return errors.New("there is no home directory to keep the data in: set --data-dir")
		}
		options := keelson.Options{Addr: "127.0.0.1:6443", DataDir: cfg.DataDir, Flags: withIssuers(*args), OnStart: apply}
		return serve(cmd, &cfg, options, announceKubeconfig(cmd, &cfg))
	}
	return cmd
}

// withIssuers switches on the controllers that hand out credentials, unless the user's own flags switch them off.
func withIssuers(args []string) []string {
	return append([]string{"--lifecycle-controllers=" + strings.Join(lifecycle.Issuers(), ",")}, args...)
}

// announceKubeconfig returns what writes a started server's admin.kubeconfig, and says how to use it.
func announceKubeconfig(cmd *cobra.Command, cfg *config.Config) func(*keelson.Server) error {
	return func(s *keelson.Server) error {
		name, release := claimKubeconfig(cfg.DataDir, s.URL())
		cmd.PostRun = func(*cobra.Command, []string) { release() }
		path, err := filepath.Abs(filepath.Join(cfg.DataDir, name))
		if err == nil {
			err = s.WriteKubeconfig(path)
		}
		if durable.LacksSpace(err) {
			// The server must run, since deleting objects through it may be the way to free space.
			fmt.Fprintf(cmd.ErrOrStderr(), "cannot write the kubeconfig (%v): free space on its disk, and restart\n", err)
		} else if err != nil {
			return fmt.Errorf("cannot write the kubeconfig (%w): check the data directory's permissions", err)
		}
		fmt.Fprintln(cmd.OutOrStdout(), exportLine(path))
		return nil
	}
}

// claimKubeconfig returns the name of a server's kubeconfig. That is admin.kubeconfig, unless a running
// server has it, as one on the memory store can, which takes no lock on the data directory.
func claimKubeconfig(dir, url string) (name string, release func()) {
	lock, err := fileutil.TryLockFile(filepath.Join(dir, "admin.kubeconfig.lock"), os.O_WRONLY|os.O_CREATE, 0o600)
	switch {
	case err == nil:
		return "admin.kubeconfig", func() { _ = lock.Close() } // it is empty
	case errors.Is(err, fileutil.ErrLocked):
		name = "admin-" + strings.Trim(strings.NewReplacer(":", "-", "]", "").Replace(strings.TrimPrefix(url, "https://")), "[") + ".kubeconfig"
		return name, func() { _ = os.Remove(filepath.Join(dir, name)) } // one that stays does no harm
	}
	return "admin.kubeconfig", func() {} // writing it will say what is wrong with the directory
}

// hideFlagsBut leaves all but some flags out of a command's help. They still work.
func hideFlagsBut(set *pflag.FlagSet, shown ...string) {
	set.VisitAll(func(flag *pflag.Flag) { flag.Hidden = !slices.Contains(shown, flag.Name) })
}

func apiServerCommand(name string, commandLine []string) *cobra.Command {
	cfg := config.APIServerDefaults()
	cmd := &cobra.Command{
		Use:     name,
		Short:   "Serve with kube-apiserver's flags and defaults",
		Example: "  keelson apiserver --data-dir=/var/lib/keelson --client-ca-file=ca.crt --authorization-mode=Node,RBAC",
	}
	args := adopt(cmd, flags.Set(&cfg))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options := keelson.Options{DropIn: true, Flags: append([]string{"--probe-components"}, *args...)}
		return serve(cmd, &cfg, options, func(*keelson.Server) error { return nil })
	}
	addCheck(cmd, commandLine, args)
	return cmd
}

// adopt gives a command the server's flags, and returns where it collects those given, to pass on to Start.
func adopt(cmd *cobra.Command, set *pflag.FlagSet) *[]string {
	var args []string
	set.VisitAll(func(flag *pflag.Flag) { flag.Value = recorded{flag.Value, flag.Name, &args} })
	cmd.Flags().SetNormalizeFunc(set.GetNormalizeFunc())
	cmd.Flags().AddFlagSet(set)
	completeServerFlags(cmd)
	cmd.Args = func(cmd *cobra.Command, extra []string) error {
		if len(extra) > 0 {
			return fmt.Errorf("unexpected argument %q: see %s --help", extra[0], cmd.CommandPath())
		}
		return nil
	}
	return &args
}

type recorded struct {
	pflag.Value
	name string
	args *[]string
}

func (r recorded) Set(text string) error {
	*r.args = append(*r.args, "--"+r.name+"="+text)
	return r.Value.Set(text)
}

// serve runs a server until the command's context ends, or the server's listener fails.
func serve(cmd *cobra.Command, cfg *config.Config, options keelson.Options, started func(*keelson.Server) error) error {
	return serveWith(cmd, cfg, options, keelson.Start, started)
}

type startFunc func(context.Context, keelson.Options) (*keelson.Server, error)

func serveWith(cmd *cobra.Command, cfg *config.Config, options keelson.Options, start startFunc, started func(*keelson.Server) error) (err error) {
	if asked := cfg.Process.PrintVersion; asked == "true" || asked == "raw" {
		return printVersion(cfg, cmd.OutOrStdout())
	}
	if options.Logger, err = configureProcess(cfg.Process, cmd.ErrOrStderr()); err != nil {
		return err
	}
	followContainerLimit()
	if cfg.Backend() == config.EmbeddedStore {
		headstart.Extend()
	}
	s, err := start(cmd.Context(), options)
	if err != nil {
		return err
	}
	options.Logger.Info("serving", "url", s.URL(), "kubernetes", s.KubernetesVersion())
	if err := started(s); err != nil {
		return errors.Join(err, s.Close())
	}
	// systemd waits for this in a unit of Type=notify, as kube-apiserver's often is.
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		options.Logger.Warn("cannot tell systemd that the server is ready", "error", err)
	}
	running, stop := context.WithCancel(cmd.Context())
	go func() {
		<-s.Done()
		stop()
	}()
	go feedWatchdog(running, s, cfg, options.Logger)
	go tendProcessors(running)
	go holdDeepStack(running.Done(), nil)
	tendMemory(running)
	options.Logger.Info("stopping")
	return s.Close()
}

func defaultDataDir() string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".keelson")
}

// exportLine returns the shell's command that points kubectl at a kubeconfig.
func exportLine(path string) string {
	if runtime.GOOS == "windows" {
		return "$env:KUBECONFIG = '" + strings.ReplaceAll(path, "'", "''") + "'"
	}
	return "export KUBECONFIG='" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
