package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/cmd/keelson/internal/explain"
	"github.com/keelson/keelson/internal/config/files"
	"github.com/keelson/keelson/internal/http/why"
)

// whyOptions are those of why, and the first three those of who-can.
type whyOptions struct {
	*explainer
	subresource   string
	allNamespaces bool
	user          string
	groups, files []string
	allSteps      bool
}

func (o *whyOptions) addQuestionFlags(cmd *cobra.Command) {
	o.server.addNamespace(cmd)
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Ask about a request across all namespaces.")
	cmd.Flags().StringVar(&o.subresource, "subresource", "", "A subresource, such as log or scale.")
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
}

func whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why (VERB TYPE[/NAME] | VERB /PATH | -f FILE)",
		Short: "Explain why a request is allowed or refused, or trace a write",
		Long: "With a verb, names the binding, role and rule that allow a request, or else the nearest rules, what each\n" +
			"lacks, and the smallest grant that would do. --as needs the rights to create SubjectAccessReviews and to\n" +
			"list roles and bindings.\n\n" +
			"With -f, makes a dry run of each object, and shows what each default, plugin, webhook and policy changed\n" +
			"or refused. That needs the right to make the write, and --as the right to impersonate.",
		Example: "  keelson why list secrets -n shop --as=ada --as-group=dev\n" +
			"  keelson why create pods/exec --as=system:serviceaccount:shop:ci\n" +
			"  keelson why -f deployment.yaml",
	}
	o := &whyOptions{}
	o.explainer = newExplainer(cmd, o.why)
	o.addQuestionFlags(cmd)
	f := cmd.Flags()
	f.StringVar(&o.user, "as", "", "The user to ask about. The default is you.")
	f.StringArrayVar(&o.groups, "as-group", nil, "A group of that user. Repeat it for each: only their credential knows them.")
	f.StringArrayVarP(&o.files, "filename", "f", nil, "A manifest or a folder of them to trace, or - for standard input.")
	f.BoolVar(&o.allSteps, "all", false, "With -f, also list the plugins that changed nothing.")
	return cmd
}

func (o *whyOptions) why(cmd *cobra.Command, args []string) error {
	switch {
	case cmd.Flags().Changed("as") && o.user == "", slices.Contains(o.groups, ""):
		return errors.New("--as and --as-group must not be empty")
	case len(o.files) > 0:
		return o.traceFiles(cmd, args)
	}
	client, question, err := o.question(cmd, args)
	if err != nil {
		return err
	}
	query := question.Query()
	query["as"], query["as-group"] = []string{o.user}, o.groups
	report, err := explain.Ask[why.Access](cmd.Context(), client, why.AccessRoute, query)
	if err != nil {
		return err
	}
	return showReport(cmd, o.explainer, report, func(p *explain.Page) { p.Access(report) })
}

func (o *whyOptions) question(cmd *cobra.Command, args []string) (*explain.Client, why.Question, error) {
	if len(args) < 2 || len(args) > 3 || slices.Contains(args, "") {
		return nil, why.Question{}, fmt.Errorf("name a verb and a resource, as in list secrets: see %s --help", cmd.CommandPath())
	}
	client, namespace, err := o.connect()
	if err != nil {
		return nil, why.Question{}, err
	}
	if o.allNamespaces {
		namespace = ""
	}
	question, notes, err := client.Question(cmd.Context(), args, namespace, o.subresource)
	for _, note := range notes {
		fmt.Fprintln(cmd.ErrOrStderr(), explain.Printable(note))
	}
	return client, question, err
}

func (o *whyOptions) traceFiles(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) > 0 || o.allNamespaces || o.subresource != "":
		return errors.New("-f does not go with a verb, a resource, --subresource or --all-namespaces")
	case o.user == "" && len(o.groups) > 0:
		return errors.New("with -f, --as-group needs --as")
	}
	objects, err := readManifests(o.files, cmd.InOrStdin())
	if err != nil {
		return err
	}
	o.as = rest.ImpersonationConfig{UserName: o.user, Groups: o.groups}
	client, namespace, err := o.connect()
	if err != nil {
		return err
	}
	resources, err := client.Resources(cmd.Context())
	if err != nil {
		return err
	}
	writes := []*explain.Write{}
	var failures []string
	for _, obj := range objects {
		if own := obj.GetNamespace(); own != "" && own != namespace && cmd.Flags().Changed("namespace") {
			failures = append(failures, fmt.Sprintf("%s: its namespace is %q, and --namespace is %q", obj.Source, own, namespace))
		} else if write, err := client.DryRun(cmd.Context(), resources, obj, namespace); err != nil {
			failures = append(failures, fmt.Sprintf("%s: %v", obj.Source, err))
		} else {
			writes = append(writes, write)
		}
		if err := cmd.Context().Err(); err != nil {
			return err
		}
	}
	err = showReport(cmd, o.explainer, writes, func(p *explain.Page) {
		for _, write := range writes {
			p.Write(write, o.allSteps)
		}
	})
	if len(failures) > 0 {
		return errors.New(strings.Join(failures, "; "))
	}
	return err
}

func readManifests(paths []string, stdin io.Reader) (objects []files.Object, err error) {
	for _, path := range paths {
		var found []files.Object
		if path != "-" {
			found, err = files.Read([]string{path})
		} else {
			found, err = readPiped(stdin)
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func readPiped(stdin io.Reader) ([]files.Object, error) {
	data, err := io.ReadAll(stdin)
	if err != nil {
		return nil, err
	}
	objects, err := files.Parse("standard input", data)
	if err == nil && len(objects) == 0 {
		return nil, errors.New("standard input holds no object")
	}
	return objects, err
}

func whoCanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "who-can (VERB TYPE[/NAME] | VERB /PATH)",
		Short: "List the users, groups and service accounts that may make a request",
		Long:  "Lists each subject that a role allows the request, with the binding and the role. It needs the right to\nlist roles and bindings.",
		Example: "  keelson who-can get secrets -n shop\n" +
			"  keelson who-can create pods/exec -A\n" +
			"  keelson who-can get /metrics -o json",
	}
	o := &whyOptions{}
	o.explainer = newExplainer(cmd, func(cmd *cobra.Command, args []string) error {
		client, question, err := o.question(cmd, args)
		if err != nil {
			return err
		}
		report, err := explain.Ask[why.WhoCan](cmd.Context(), client, why.WhoCanRoute, question.Query())
		if err != nil {
			return err
		}
		return showReport(cmd, o.explainer, report, func(p *explain.Page) { p.WhoCan(report) })
	})
	o.addQuestionFlags(cmd)
	return cmd
}

func whyStuckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why-stuck (TYPE/NAME | TYPE NAME)",
		Short: "Show what holds up an object's deletion",
		Long: "Follows finalizers, dependents and a namespace's contents to what holds a deletion. It only reads, with\n" +
			"your own rights, and says which resources it could not read.",
		Example: "  keelson why-stuck namespace/shop\n" +
			"  keelson why-stuck pvc/data -n shop -o json",
	}
	var e *explainer
	e = newExplainer(cmd, func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			args = strings.SplitN(args[0], "/", 2)
		}
		if len(args) != 2 || slices.Contains(args, "") {
			return errors.New("name one object, as in namespace/shop: see keelson why-stuck --help")
		}
		client, namespace, err := e.connect()
		if err != nil {
			return err
		}
		report, err := client.Stuck(cmd.Context(), args[0], namespace, args[1])
		if err != nil {
			return err
		}
		return showReport(cmd, e, report, func(p *explain.Page) { p.Stuck(report, time.Now()) })
	})
	e.server.addNamespace(cmd)
	return cmd
}
