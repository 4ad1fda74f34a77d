// Command keelson is a Kubernetes API server. Under the name kube-apiserver it takes that program's place.
package main

import (
	"context"
	"errors"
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
	err := command(os.Args[0], os.Args[1:]).ExecuteContext(ctx)
	if code, only := errors.AsType[exitCode](err); only {
		os.Exit(int(code))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "keelson:", strings.ReplaceAll(err.Error(), "\n", "; "))
		os.Exit(1)
	}
}

// command returns the command for the name under which the program was run.
func command(program string, args []string) *cobra.Command {
	var root *cobra.Command
	if strings.TrimSuffix(filepath.Base(program), ".exe") == "kube-apiserver" {
		root = apiServerCommand("kube-apiserver", args)
	} else {
		root = standaloneCommand()
		root.AddCommand(apiServerCommand("apiserver", args), envtestCommand(), runCommand(), historyCommand(), versionCommand())
		root.AddCommand(backupCommand(), restoreCommand(), migrateCommand(), hostCommand(), clusterCommand())
		root.AddCommand(userCommand(), rotateCommand())
		root.AddCommand(whyCommand(), whoCanCommand(), whyStuckCommand(), topCommand(), duCommand())
		root.AddCommand(undoCommand(), timelineCommand())
		addCompletion(root)
		addHelp(root)
		root.SetFlagErrorFunc(flagError)
	}
	root.SilenceErrors, root.SilenceUsage = true, true
	return root
}

func flagError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w: see %s --help", err, cmd.CommandPath())
}
