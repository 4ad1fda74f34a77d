package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/cmd/keelson/internal/explain"
)

// An explainer has what the commands share that ask a server to explain itself.
type explainer struct {
	server *kubeconfig
	output string
	// as is whom to impersonate, if anyone.
	as rest.ImpersonationConfig
}

// newExplainer gives a command its common flags, and has it call run. Its errors quote the server, so they are made printable.
func newExplainer(cmd *cobra.Command, run func(cmd *cobra.Command, args []string) error) *explainer {
	e := &explainer{server: addKubeconfig(cmd)}
	cmd.Flags().StringVarP(&e.output, "output", "o", "", "json. The default is text.")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if e.output != "" && e.output != "json" {
			return fmt.Errorf("--output is %q: it must be json, or be left out", e.output)
		}
		if err := run(cmd, args); err != nil {
			return errors.New(explain.Printable(err.Error()))
		}
		return nil
	}
	return e
}

func (e *explainer) connect() (client *explain.Client, namespace string, err error) {
	config, namespace, err := e.server.load()
	if err != nil {
		return nil, "", err
	}
	if e.as.UserName != "" {
		config.Impersonate = e.as
	}
	client, err = explain.NewClient(config)
	return client, namespace, err
}

// showReport prints a report as JSON, or as the text that describe puts on a page.
func showReport[T any](cmd *cobra.Command, e *explainer, report T, describe func(*explain.Page)) error {
	if e.output == "json" {
		return explain.PrintJSON(cmd.OutOrStdout(), report)
	}
	var page explain.Page
	describe(&page)
	_, err := io.WriteString(cmd.OutOrStdout(), page.String())
	return err
}
