package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/config/flags"
	"github.com/keelson/keelson/internal/host"
	"github.com/keelson/keelson/internal/testmode"
)

// An exitCode ends the program with that code, and no message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [FLAGS] -- COMMAND [ARGUMENTS]",
		Short: "Run a command against a throw-away server",
		Long: "Run starts a server in memory on a free port, and then the command with KUBECONFIG set. It passes\n" +
			"signals on to the command, exits with its code, and leaves nothing behind. It takes all the flags of keelson.",
		Example: "  keelson run -- pytest\n  keelson run --simulate=all --apply=crds -- helm install --wait web ./chart",
	}
	cfg := config.StandaloneDefaults()
	serverFlags := flags.Set(&cfg)
	args := adopt(cmd, serverFlags)
	hideFlagsBut(serverFlags, "kubernetes-version", "simulate", "lifecycle-controllers", "write-latency")
	apply := addApply(cmd)
	cmd.Flags().SetInterspersed(false)
	cmd.Args = func(_ *cobra.Command, command []string) error {
		if len(command) == 0 {
			return errors.New("name a command, as in: keelson run -- kubectl get namespaces")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, command []string) (err error) {
		// The server must outlast a signal, since the command may use it to clean up.
		signals := make(chan os.Signal, 8)
		signal.Notify(signals, passedSignals()...)
		defer signal.Stop(signals)
		options := keelson.Options{Flags: append([]string{"--pod-deletion-pause=" + config.TestPodDeletionPause.String()}, *args...)}
		if options.Logger, err = configureProcess(cfg.Process, cmd.ErrOrStderr()); err != nil {
			return err
		}
		var inner *host.Host
		s, err := keelson.Start(host.WithStartFunc(context.WithoutCancel(cmd.Context()), func(ctx context.Context, cfg config.Config, deps host.Deps) (_ *host.Host, err error) {
			inner, err = host.Start(ctx, cfg, deps)
			return inner, err
		}), options)
		if err != nil {
			return err
		}
		defer s.Close()
		ready, cancel := context.WithTimeout(cmd.Context(), testmode.Timeout)
		defer cancel()
		if err := apply(cmd.Context(), s); err != nil {
			return err
		}
		// What stays refused may be waiting for the command, as for its webhooks.
		if err := inner.ControlPlane().Settle(ready); err != nil {
			options.Logger.Warn("the controllers have not settled", "error", err)
		}
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		dir, err := os.MkdirTemp("", "keelson-run-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		kubeconfig := filepath.Join(dir, "kubeconfig")
		if err := s.WriteKubeconfig(kubeconfig); err != nil {
			return err
		}
		child := exec.Command(command[0], command[1:]...)
		child.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig)
		child.Stdin, child.Stdout, child.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
		return supervise(child, signals)
	}
	return cmd
}

// supervise runs a program, and returns the code that a shell would report, unless that is 0.
func supervise(child *exec.Cmd, signals <-chan os.Signal) error {
	if err := child.Start(); err != nil {
		fmt.Fprintln(child.Stderr, "keelson:", err)
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return exitCode(127)
		}
		return exitCode(126)
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case s := <-signals:
			_ = child.Process.Signal(s) // it fails only if the program has just ended, or on Windows, whose console tells it itself
		case err := <-ended:
			exit, failed := errors.AsType[*exec.ExitError](err)
			if !failed {
				return err
			}
			if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
				return exitCode(128 + int(status.Signal()))
			}
			return exitCode(exit.ExitCode())
		}
	}
}
