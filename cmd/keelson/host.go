package main

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/config/flags"
	"github.com/keelson/keelson/internal/hosting"
)

func hostCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "host --data-dir=DIR",
		Short: "Serve many clusters from one process, each asleep until it is asked",
		Long: "Host serves each cluster at /clusters/NAME, and an API of its own in which they are objects: see keelson cluster.\n" +
			"It writes that API's admin.kubeconfig to the data directory. The server's flags, such as --secure-port,\n" +
			"--bind-address and those of TLS, authentication and audit, are for the port and that API, and not for the clusters.",
		Example: "  keelson host --data-dir=/var/lib/keelson-host\n  keelson cluster create red",
	}
	cfg, options := config.StandaloneDefaults(), hosting.Defaults()
	serverFlags := flags.Set(&cfg)
	args := adopt(cmd, serverFlags)
	hideFlagsBut(serverFlags, "data-dir", "bind-address", "secure-port", "external-hostname", "tls-cert-file", "tls-private-key-file", "kubernetes-version")
	own := cmd.Flags()
	own.DurationVar(&options.SleepAfter, "sleep-after", options.SleepAfter, "How long a cluster stays in memory with no request or watch.")
	own.IntVar(&options.MaxAwake, "max-awake", options.MaxAwake, "How many clusters may be in memory. The longest idle makes room for another.")
	size := resource.QuantityValue{Quantity: *resource.NewQuantity(options.MaxBytes, resource.BinarySI)}
	own.Var(&size, "cluster-bytes", "The most that a cluster's database may take, and its objects at their unpacked size.")
	own.Int64Var(&options.MaxObjects, "cluster-objects", options.MaxObjects, "The most objects that a cluster may have.")
	own.Int64Var(&options.MaxSeats, "cluster-seats", options.MaxSeats, "The most requests that a cluster works on at once.")
	allowed := own.StringSlice("allow-egress", nil, "The only ranges of addresses that clusters' webhooks, APIServices and proxies may dial, or none. "+
		"The default is all but this machine's own and link-local ones.")
	testMode := addTestMode(cmd, &cfg, &options)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		announce, err := testMode()
		if err != nil {
			return err
		}
		options.MaxBytes = size.Value()
		if own.Changed("allow-egress") {
			if options.Egress.Allowed, err = parseRanges(*allowed); err != nil {
				return err
			}
		}
		server := keelson.Options{Addr: "127.0.0.1:6443", DataDir: cfg.DataDir, Flags: withIssuers(*args)}
		start := func(ctx context.Context, server keelson.Options) (*keelson.Server, error) {
			options.Server = server
			return hosting.Start(ctx, options)
		}
		return serveWith(cmd, &cfg, server, start, announce)
	}
	return cmd
}

// parseRanges never returns nil ranges, which would allow nearly all.
func parseRanges(texts []string) ([]netip.Prefix, error) {
	ranges := []netip.Prefix{}
	for _, text := range texts {
		if text == "none" {
			continue
		}
		parsed, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, fmt.Errorf("--allow-egress has %q: give ranges such as 10.0.0.0/8, or none", text)
		}
		ranges = append(ranges, parsed)
	}
	return ranges, nil
}
