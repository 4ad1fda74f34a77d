// Package flags binds kube-apiserver's flags, and keelson's few, to a server's configuration.
package flags

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/keelson/keelson/internal/config"
)

// Set returns the flags. They change c, whose present values are their defaults.
func Set(c *config.Config) *pflag.FlagSet {
	f := pflag.NewFlagSet("keelson", pflag.ContinueOnError)
	f.SetOutput(io.Discard)
	f.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)

	f.Var(address{&c.BindAddress}, "bind-address", "The IP address to listen on.")
	f.Var(address{&c.AdvertiseAddress}, "advertise-address", "The IP address at which the cluster reaches this server. The default is the bind address, or that of the default route.")
	f.Var(port{&c.Port}, "secure-port", "The port for HTTPS. 0 picks a free one.")
	f.BoolVar(&c.SharePort, "permit-port-sharing", false, "Let other servers that set this listen on the same port, by SO_REUSEPORT. Not on Windows.")
	f.StringVar(&c.TLSCertFile, "tls-cert-file", c.TLSCertFile, "The serving certificate, followed by any intermediates.")
	f.StringVar(&c.TLSKeyFile, "tls-private-key-file", c.TLSKeyFile, "The key of --tls-cert-file.")
	f.StringVar(&c.CertDir, "cert-dir", c.CertDir, "Where apiserver.crt and apiserver.key are found, or made, if there is no --tls-cert-file.")
	f.DurationVar(&c.RequestTimeout, "request-timeout", c.RequestTimeout, "The longest that a request may take, unless it is a watch or a stream.")
	f.Var(seconds{&c.MinWatchTimeout}, "min-request-timeout", "A watch without a timeout lasts between this many seconds and twice as many.")
	f.DurationVar(&c.ShutdownDelay, "shutdown-delay-duration", c.ShutdownDelay, "How long to go on serving, while not ready, before stopping.")

	f.StringVar(&c.Store, "storage-backend", c.Store, "The store: etcd3, embedded or memory. By default --etcd-servers or --data-dir decides.")
	addEtcd(f, &c.Etcd)
	f.StringVar(&c.Backups.Dir, "backup-dir", "", "A folder into which the server backs itself up, keys included. By default it does not.")
	f.DurationVar(&c.Backups.Every, "backup-every", c.Backups.Every, "How often it does.")
	f.IntVar(&c.Backups.Keep, "backup-keep", c.Backups.Keep, "How many of those backups stay.")
	addEncryption(f, &c.Encryption)
	addControllers(f, c)
	addAudit(f, &c.Audit)
	addFlowControl(f, &c.FlowControl)
	f.StringVar(&c.DataDir, "data-dir", c.DataDir, "The directory of the embedded store.")
	f.Var(byteSize{&c.QuotaBytes}, "quota-backend-bytes", "How large the embedded store's database may grow, as in 8Gi. The objects must also fit in it at their unpacked size. By default only its disk limits it.")
	f.Var(positiveDuration{&c.HistoryAge}, "history-age", "How long past revisions are kept, for watches, paged lists and keelson history. Unset, it is 24h on the embedded store and 1h on the others.")
	f.Var(byteSize{&c.HistoryBytes}, "history-size", "How much of past revisions is kept, as in 128Mi.")

	f.Var(positiveDuration{&c.WriteLatency}, "write-latency", "For tests: how long each write of a client's waits before it is made.")
	f.Var(positiveDuration{&c.PodDeletionPause}, "pod-deletion-pause", "For tests: how long watchers see a Pod terminating that is deleted with no grace period. The test modes set 11ms.")

	addAuthFlags(f, c)
	admissionFlags(f, &c.Admission)

	core := &c.Core
	f.Var(settings{&c.RuntimeConfig}, "runtime-config", "Parts of the API to switch off or on, as in batch=false,apps/v1/daemonsets=false.")
	f.BoolVar(&core.AllowPrivileged, "allow-privileged", core.AllowPrivileged, "Let containers be privileged.")
	f.Var(serviceRanges{&core.ServiceRanges}, "service-cluster-ip-range", "The range of cluster IPs, or one of each family.")
	f.Var(&core.NodePorts, "service-node-port-range", "The range of node ports.")
	f.Var(port{&c.ServiceNodePort}, "kubernetes-service-node-port", "A node port for the kubernetes Service, when that is created. With 0 it has only a cluster IP.")
	f.DurationVar(&core.EventTTL, "event-ttl", core.EventTTL, "How long Events are kept.")
	f.Var(choice{&c.EndpointReconciler, []string{"lease", "master-count", "none"}}, "endpoint-reconciler-type", "How the kubernetes Service's endpoints are kept: lease, master-count or none.")
	addOutgoing(f, c)
	addLevel(f, &c.Level)
	addRunning(f, c)
	addUnimplemented(f)
	return f
}

// Parse changes c as the arguments say.
func Parse(c *config.Config, args []string) error {
	set := Set(c)
	if err := set.Parse(args); err != nil {
		return fmt.Errorf("%w: see --help for the flags and their values", err)
	}
	if set.NArg() > 0 {
		return unexpected(set.Arg(0))
	}
	c.Args = slices.Concat(c.Args, args)
	return nil
}

func unexpected(arg string) error {
	return fmt.Errorf("unexpected argument %q: flags begin with --, and a boolean's value follows =", arg)
}

// Values returns the value of every flag in a configuration. A flag that was given is shown as it was written.
func Values(c config.Config) map[string]string {
	set, values := Set(&c), map[string]string{}
	_ = set.ParseAll(c.Args, func(flag *pflag.Flag, value string) error { // they have been parsed before
		values[flag.Name] = strings.TrimPrefix(values[flag.Name]+","+value, ",")
		return nil
	})
	set.VisitAll(func(flag *pflag.Flag) {
		if _, given := values[flag.Name]; !given {
			values[flag.Name] = flag.DefValue
		}
	})
	return values
}
