package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/storage/history"
)

type undoOptions struct {
	server     *kubeconfig
	to, output string
	undo       history.Undo
}

func undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo (TYPE/NAME | TYPE NAME)",
		Short: "Take back a change to an object, or bring back a deleted one",
		Long: "Writes an earlier state of an object, as an ordinary update or create of yours, and shows the diff.\n" +
			"The status, finalizers and owners stay as they are, and writes to those alone do not count as changes.\n" +
			"It needs the rights to get and watch the object, and to make that write.",
		Example: "  keelson undo deployment/web -n shop\n" +
			"  keelson undo cm/settings --to=10m --dry-run\n" +
			"  keelson undo secret/db --to=412",
	}
	o := &undoOptions{server: addKubeconfig(cmd)}
	o.server.addNamespace(cmd)
	f := cmd.Flags()
	f.StringVar(&o.to, "to", "", "Go back to a revision (412), a time (2026-01-31T14:05:00Z, 14:05) or a while ago (10m). The default is one change.")
	f.BoolVar(&o.undo.DryRun, "dry-run", false, "Have the server check the write, and show the diff, but change nothing.")
	f.StringVarP(&o.output, "output", "o", "", "json or yaml. The default is the diff.")
	f.BoolVar(&o.undo.Shown.Secrets, "show-secrets", false, "Do not mask a Secret's values.")
	cmd.RunE, cmd.ValidArgsFunction = o.run, o.server.completeTypes
	return cmd
}

func (o *undoOptions) run(cmd *cobra.Command, args []string) error {
	u := o.undo
	kind, name, err := typeAndName(args)
	switch {
	case err != nil || name == "":
		return errors.New("name one object, as in deployment/web: see keelson undo --help")
	case o.output != "" && o.output != "json" && o.output != "yaml":
		return fmt.Errorf("--output is %q: it must be json or yaml", o.output)
	case cmd.Flags().Changed("to"):
		if u.To, err = history.ParseMoment(o.to, time.Now()); err != nil {
			return fmt.Errorf("--to is %q: %w", o.to, err)
		}
	}
	client, resources, namespace, err := o.server.historyClient(cmd.Context())
	if err != nil {
		return err
	}
	if u.Resource, err = resources.Find(kind); err != nil {
		return err
	}
	u.Namespace, u.Name = namespace, name
	undone, err := client.Undo(cmd.Context(), resources, u)
	if err != nil {
		return fmt.Errorf("cannot undo %s: %w", historySubject(u.Resource, namespace, name), err)
	}
	out := cmd.OutOrStdout()
	if o.output != "" {
		return encodeAs(o.output, out, undone)
	}
	return history.Printer{Colour: wantsColour(out), Zone: time.Local}.PrintUndone(out, undone)
}
