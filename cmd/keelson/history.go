package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/keelson/keelson/internal/storage/history"
)

type historyOptions struct {
	server     *kubeconfig
	at, output string
	last       int
	shown      history.Shown
	many       changesOptions
}

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [TYPE/NAME | TYPE NAME | TYPE[,TYPE...]]",
		Short: "Show who changed what, when, and how",
		Long: "Lists the revisions that a running keelson retains of an object, even a deleted one, each with\n" +
			"its time, user, verb and diff. It needs the right to both get and watch the object.\n\n" +
			"Without a name it lists the changes to many objects, one a line, of the types that you may both list and watch.",
		Example: "  keelson history deployment/web -n shop\n" +
			"  keelson history -n shop --since=10m\n" +
			"  keelson history deploy,cm -A --user=ada --follow\n" +
			"  keelson history cm settings --last=3\n" +
			"  keelson history deploy/web --at=10m\n" +
			"  keelson history widgets.example.com/blue -o json",
	}
	o := &historyOptions{server: addKubeconfig(cmd)}
	o.server.addNamespace(cmd)
	f := cmd.Flags()
	f.StringVar(&o.at, "at", "", "Print the object as it was: at a revision (412), at a time (2026-01-31T14:05:00Z, 14:05) or a while ago (10m).")
	f.StringVarP(&o.output, "output", "o", "", "json or yaml. The default is diffs, or yaml with --at.")
	f.IntVar(&o.last, "last", 0, "List only this many of the newest revisions.")
	f.BoolVar(&o.shown.Secrets, "show-secrets", false, "Do not mask a Secret's values.")
	f.BoolVar(&o.shown.ManagedFields, "show-managed-fields", false, "Keep metadata.managedFields.")
	o.many.addFlags(cmd)
	cmd.RunE, cmd.ValidArgsFunction = o.run, o.server.completeTypes
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}

func (o *historyOptions) run(cmd *cobra.Command, args []string) (err error) {
	kind, name, err := typeAndName(args)
	if err != nil {
		return fmt.Errorf("%w: see keelson history --help", err)
	}
	var moment history.Mark
	switch dated := cmd.Flags().Changed("at"); {
	case o.output != "" && o.output != "json" && o.output != "yaml":
		return fmt.Errorf("--output is %q: it must be json or yaml", o.output)
	case o.last < 0, o.last > 0 && dated:
		return errors.New("--last must be above 0, and does not go with --at")
	case dated && (name == "" || o.many.narrows()):
		return errors.New("--at needs one object, as in deployment/web, and does not go with --since, --user, --follow or -A")
	case name == "" || o.many.narrows():
		return o.listChanges(cmd, kind, name)
	case dated:
		if moment, err = history.ParseMoment(o.at, time.Now()); err != nil {
			return fmt.Errorf("--at is %q: %w", o.at, err)
		}
	}
	h, subject, err := o.fetch(cmd.Context(), kind, name)
	if err != nil {
		return err
	}
	// Last, where they are seen below a long list.
	defer func() {
		for _, caveat := range h.Caveats(time.Local) {
			fmt.Fprintln(cmd.ErrOrStderr(), caveat)
		}
	}()
	out := cmd.OutOrStdout()
	switch {
	case len(h.Revisions) == 0:
		return fmt.Errorf("%s does not exist, and has no retained revision", subject)
	case o.at != "":
		revision, err := h.At(moment, time.Local)
		if err != nil {
			return fmt.Errorf("%s: %w", subject, err)
		}
		return encodeAs(o.output, out, revision.Object)
	case o.output == "":
		return history.Printer{Colour: wantsColour(out), Zone: time.Local, Last: o.last}.Print(out, h)
	}
	listed := *h
	if o.last > 0 {
		listed.Revisions = h.Revisions[max(0, len(h.Revisions)-o.last):]
	}
	return encodeAs(o.output, out, listed)
}

// typeAndName reads TYPE/NAME, TYPE NAME, TYPE or nothing.
func typeAndName(args []string) (kind, name string, err error) {
	if len(args) == 1 {
		args = strings.SplitN(args[0], "/", 2)
	}
	if len(args) > 2 || slices.Contains(args, "") || len(args) == 2 && strings.ContainsAny(args[0], "/,") {
		return "", "", errors.New("name one object, as in deployment/web")
	}
	args = append(args, "", "")
	return args[0], args[1], nil
}

// fetch returns an object's history as the options want it shown, and the object's name for messages.
func (o *historyOptions) fetch(ctx context.Context, kind, name string) (h *history.History, subject string, err error) {
	client, resources, namespace, err := o.server.historyClient(ctx)
	if err != nil {
		return nil, "", err
	}
	resource, err := resources.Find(kind)
	if err != nil {
		return nil, "", err
	}
	h, err = client.Fetch(ctx, resource, namespace, name)
	if err == nil {
		err = o.shown.Redact(resource, h)
	}
	return h, historySubject(resource, namespace, name), err
}

func historySubject(resource history.Resource, namespace, name string) string {
	if resource.Namespaced() {
		return fmt.Sprintf("%s %q in the namespace %q", resource, name, namespace)
	}
	return fmt.Sprintf("%s %q", resource, name)
}

func (k *kubeconfig) historyClient(ctx context.Context) (client *history.Client, resources history.Resources, namespace string, err error) {
	config, namespace, err := k.load()
	if err == nil {
		client, err = history.NewClient(config)
	}
	if err == nil {
		resources, err = client.Resources(ctx)
	}
	return client, resources, namespace, err
}

// encodeAs writes JSON, or for any other format YAML.
func encodeAs(format string, out io.Writer, document any) error {
	data, err := json.MarshalIndent(document, "", "  ")
	data = append(data, '\n')
	if err == nil && format != "json" {
		data, err = history.YAML(data)
	}
	if err == nil {
		_, err = out.Write(data)
	}
	return err
}

func (k *kubeconfig) completeTypes(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if len(args) == 0 {
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		_, resources, _, _ := k.historyClient(ctx) // without a server there is nothing to offer
		for _, resource := range resources {
			if slices.Contains(resource.Verbs, "watch") && !slices.Contains(names, resource.String()) {
				names = append(names, resource.String())
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func wantsColour(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
