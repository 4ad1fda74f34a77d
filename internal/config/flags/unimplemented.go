package flags

import (
	"time"

	"github.com/spf13/pflag"
)

// The usage of a flag that is not implemented begins with its class.
const (
	noEffect = "No effect: "
	refused  = "Refused: "
)

// A declaration adds a flag of some type and default, whose value nothing reads.
type declaration func(f *pflag.FlagSet, name, usage string)

func text(value string) declaration {
	return func(f *pflag.FlagSet, name, usage string) { f.String(name, value, usage) }
}

func boolean(value bool) declaration {
	return func(f *pflag.FlagSet, name, usage string) { f.Bool(name, value, usage) }
}

func integer(value int) declaration {
	return func(f *pflag.FlagSet, name, usage string) { f.Int(name, value, usage) }
}

func duration(value time.Duration) declaration {
	return func(f *pflag.FlagSet, name, usage string) { f.Duration(name, value, usage) }
}

// addUnimplemented adds the rest of kube-apiserver's flags. Those that tune machinery
// which keelson lacks have no effect. The others are refused, unless at their default.
func addUnimplemented(f *pflag.FlagSet) {
	const (
		noCache      = "all reads come from the store's index, which --history-size and --history-age bound."
		unbuffered   = "the log is not buffered."
		oneStream    = "the whole log goes to standard error."
		labels       = "the values of labels are bounded already."
		noElection   = "the gate CoordinatedLeaderElection is off."
		noPeers      = "keelson passes no request on to a replica of another release."
		noEmulation  = "a release has only its own resources: choose a later --kubernetes-version."
		readyAtStart = "the server answers only once it has started."
	)
	for _, flag := range []struct {
		name       string
		declare    declaration
		class, why string
	}{
		{"allow-metric-labels", text(""), noEffect, labels},
		{"allow-metric-labels-manifest", text(""), noEffect, labels},
		{"apiserver-count", integer(1), noEffect, "the endpoints follow the live servers, however many."},
		{"coordinated-leadership-lease-duration", duration(15 * time.Second), noEffect, noElection},
		{"coordinated-leadership-renew-deadline", duration(10 * time.Second), noEffect, noElection},
		{"coordinated-leadership-retry-period", duration(2 * time.Second), noEffect, noElection},
		{"default-watch-cache-size", integer(100), noEffect, noCache},
		{"delete-collection-workers", integer(1), noEffect, "there is no pool of workers to size."},
		{"etcd-count-metric-poll-period", duration(time.Minute), noEffect, "objects are counted at each scrape."},
		{"etcd-db-metric-poll-interval", duration(30 * time.Second), noEffect, "etcd's size is in etcd's own metrics."},
		{"kubelet-read-only-port", integer(10255), noEffect, "kube-apiserver does not use it either."},
		{"lease-reuse-duration-seconds", integer(60), noEffect, "keelson chooses how long objects share an etcd lease."},
		{"livez-grace-period", duration(0), noEffect, readyAtStart},
		{"log-flush-frequency", duration(5 * time.Second), noEffect, unbuffered},
		{"log-json-info-buffer-size", text(""), noEffect, unbuffered},
		{"log-text-info-buffer-size", text(""), noEffect, unbuffered},
		{"peer-advertise-ip", text(""), noEffect, noPeers},
		{"peer-advertise-port", text(""), noEffect, noPeers},
		{"peer-ca-file", text(""), noEffect, noPeers},
		{"permit-address-sharing", boolean(false), noEffect, "SO_REUSEADDR is always set on Unix."},
		{"show-hidden-metrics-for-version", text(""), noEffect, "no metric is hidden."},
		{"shutdown-send-retry-after", boolean(false), noEffect, "the port closes when the shutdown delay ends."},
		{"shutdown-watch-termination-grace-period", duration(0), noEffect, "watches end when the shutdown delay does."},
		{"storage-initialization-timeout", duration(time.Minute), noEffect, readyAtStart},
		{"vmodule", text(""), noEffect, "-v applies to all of the log."},
		{"watch-cache", boolean(true), noEffect, noCache},
		{"watch-cache-sizes", text(""), noEffect, noCache},

		{"admission-control", text(""), refused, "use --enable-admission-plugins and --disable-admission-plugins."},
		{"debug-socket-path", text(""), refused, "profiles are served only behind authorization, at /debug/pprof/."},
		{"emulation-forward-compatible", boolean(false), refused, noEmulation},
		{"enable-garbage-collector", boolean(true), refused, "a deletion always honours its propagation policy."},
		{"enable-logs-handler", boolean(false), refused, "keelson does not serve the host's logs."},
		{"log-json-split-stream", boolean(false), refused, oneStream},
		{"log-text-split-stream", boolean(false), refused, oneStream},
		{"max-connection-bytes-per-sec", integer(0), refused, "keelson does not throttle streams."},
		{"runtime-config-emulation-forward-compatible", boolean(false), refused, noEmulation},
		{"storage-media-type", text("application/vnd.kubernetes.protobuf"), refused, "keelson writes built-in objects as protobuf."},
	} {
		if f.Lookup(flag.name) != nil { // an implementation comes first
			continue
		}
		flag.declare(f, flag.name, flag.class+flag.why)
		if flag.class == refused {
			added := f.Lookup(flag.name)
			value := added.Value
			require(f, flag.name, flag.why[:len(flag.why)-1], func() bool { return value.String() == added.DefValue })
		}
	}
}
