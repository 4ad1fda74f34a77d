// Command keelson is a Kubernetes API server. Under the name kube-apiserver it takes that program's place.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, restoreSignals)
	if err := command(os.Args[0]).ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "keelson:", strings.ReplaceAll(err.Error(), "\n", "; "))
		os.Exit(1)
	}
}

// command returns the command for the name under which the program was run.
func command(program string) *cobra.Command {
	var root *cobra.Command
	if strings.TrimSuffix(filepath.Base(program), ".exe") == "kube-apiserver" {
		root = apiServerCommand("kube-apiserver")
	} else {
		root = standaloneCommand()
		root.AddCommand(apiServerCommand("apiserver"), envtestCommand(), historyCommand(), versionCommand())
		root.AddCommand(backupCommand(), restoreCommand(), migrateCommand())
		addCompletion(root)
	}
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see %s --help", err, cmd.CommandPath())
	})
	return root
}
