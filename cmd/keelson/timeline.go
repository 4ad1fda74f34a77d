package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/storage/history"
	"github.com/keelson/keelson/internal/storage/timeline"
)

type timelineOptions struct {
	server *kubeconfig
	changeSelection
	output string
}

func timelineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "timeline [TYPE[,TYPE...]]",
		Short: "Write a page that shows every change and Event over time",
		Long: "Writes one HTML page that needs no other file and no server: a lane for each object, under its owner, with a mark\n" +
			"for each change and Event. It has the types that you may both list and watch. Secrets' values are masked.",
		Example: "  keelson timeline -n shop -o page.html\n" +
			"  keelson timeline deploy,rs,pods -A --since=10m",
	}
	o := &timelineOptions{server: addKubeconfig(cmd)}
	o.server.addNamespace(cmd)
	o.addFlags(cmd)
	cmd.Flags().StringVarP(&o.output, "output", "o", "timeline.html", "The file to write, - for standard output, or json to print the page's data.")
	cmd.RunE, cmd.ValidArgsFunction = o.run, o.server.completeTypes
	return cmd
}

func (o *timelineOptions) run(cmd *cobra.Command, args []string) error {
	types := strings.Join(args, "")
	if len(args) > 1 || strings.Contains(types, "/") {
		return errors.New("name types, as in deploy,pods, or none for all: see keelson timeline --help")
	}
	reader, namespace, err := o.reader(cmd, o.server, types, history.Query{WithEvents: true})
	if err != nil {
		return err
	}
	changes, err := reader.Read(cmd.Context())
	if err != nil {
		return err
	}
	t, err := timeline.New(changes, timeline.Options{Title: cmp.Or(namespace, "all namespaces"), OnlyChanged: types != ""})
	if err != nil {
		return err
	}
	for _, note := range changes.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), note)
	}
	if o.output == "json" || o.output == "yaml" {
		return encodeAs(o.output, cmd.OutOrStdout(), t)
	}
	page, err := t.Page()
	if err != nil {
		return err
	}
	if o.output == "-" {
		_, err = cmd.OutOrStdout().Write(page)
		return err
	}
	// It has what only this user may be allowed to read.
	if err := os.WriteFile(o.output, page, 0o600); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s has %d changes and Events, of %d objects.\n", o.output, len(t.Marks), len(t.Lanes))
	return nil
}
