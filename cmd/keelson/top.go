package main

import (
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/cmd/keelson/internal/explain"
	"github.com/keelson/keelson/internal/http/why"
	"github.com/keelson/keelson/internal/observability/load"
)

// tableOptions are those of top and du.
type tableOptions struct {
	*explainer
	limit     uint16
	since     time.Duration
	namespace string
}

func (o *tableOptions) addLimit(cmd *cobra.Command) {
	cmd.Flags().Uint16Var(&o.limit, "limit", 15, "The most rows in a table, or 0 for all. JSON has all.")
}

func topCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show who loads the server, and which controllers fight or loop",
		Long: "Shows recent requests by user, verb and resource, with errors, queueing and open watches, and the objects\n" +
			"that are fought over or rewritten in a loop. It needs the right to list every resource.",
		Example: "  keelson top\n  keelson top --since=5m -o json\n  watch keelson top",
		Args:    cobra.NoArgs,
	}
	o := &tableOptions{}
	o.explainer = newExplainer(cmd, o.top)
	o.addLimit(cmd)
	cmd.Flags().DurationVar(&o.since, "since", time.Minute, "How far to look back, at most 5m. The server may add up to a minute.")
	return cmd
}

func (o *tableOptions) top(cmd *cobra.Command, _ []string) error {
	if o.since <= 0 || o.since > load.Window {
		return fmt.Errorf("--since is %s: it must be above 0, and at most %s", o.since, load.Window)
	}
	client, _, err := o.connect()
	if err != nil {
		return err
	}
	report, err := explain.Ask[why.Top](cmd.Context(), client, why.TopRoute, url.Values{"since": {o.since.String()}})
	if err != nil {
		return err
	}
	return showReport(cmd, o.explainer, report, func(p *explain.Page) { p.Top(report, int(o.limit)) })
}

func duCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "du",
		Short: "Show objects and bytes by resource and namespace",
		Long: "Shows what fills the server: objects, bytes and history by resource and by namespace, the largest objects,\n" +
			"and the size of the data file. It needs the right to list every resource. With -n it shows what you may list.",
		Example: "  keelson du\n  keelson du -n shop\n  keelson du -o json",
		Args:    cobra.NoArgs,
	}
	o := &tableOptions{}
	o.explainer = newExplainer(cmd, o.du)
	o.addLimit(cmd)
	cmd.Flags().StringVarP(&o.namespace, "namespace", "n", "", "Only this namespace. The default is the whole server.")
	return cmd
}

func (o *tableOptions) du(cmd *cobra.Command, _ []string) error {
	client, _, err := o.connect()
	if err != nil {
		return err
	}
	report, err := explain.Ask[why.Usage](cmd.Context(), client, why.UsageRoute, url.Values{"namespace": {o.namespace}})
	if err != nil {
		return err
	}
	return showReport(cmd, o.explainer, report, func(p *explain.Page) { p.Usage(report, int(o.limit)) })
}
