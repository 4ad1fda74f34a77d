package flags

import (
	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/config"
)

// addOutgoing adds the flags of the connections that the server makes: to kubelets, to extension servers and through proxies.
func addOutgoing(f *pflag.FlagSet, c *config.Config) {
	f.StringVar(&c.EgressFile, "egress-selector-config-file", "", "An EgressSelectorConfiguration, which sends connections to the cluster, the control plane or etcd through a proxy such as konnectivity.")

	kubelet := &c.Kubelet
	f.StringSliceVar(&kubelet.AddressTypes, "kubelet-preferred-address-types", kubelet.AddressTypes, "The types of a Node's addresses at which to reach its kubelet, the preferred first.")
	f.Var(port{&kubelet.Port}, "kubelet-port", "The kubelet's port, for a Node that reports none.")
	f.DurationVar(&kubelet.Timeout, "kubelet-timeout", kubelet.Timeout, "How long connecting to a kubelet may take, up to 30 seconds.")
	f.StringVar(&kubelet.CAFile, "kubelet-certificate-authority", "", "CAs of kubelets' serving certificates. Without it they are not verified.")
	f.StringVar(&kubelet.CertFile, "kubelet-client-certificate", "", "The certificate to show to kubelets.")
	f.StringVar(&kubelet.KeyFile, "kubelet-client-key", "", "The key of --kubelet-client-certificate.")

	f.StringVar(&c.ProxyCertFile, "proxy-client-cert-file", "", "The certificate to show to extension servers, from a CA in --requestheader-client-ca-file.")
	f.StringVar(&c.ProxyKeyFile, "proxy-client-key-file", "", "The key of --proxy-client-cert-file.")
	f.BoolVar(&c.RejectRedirects, "aggregator-reject-forwarding-redirect", c.RejectRedirects, "Answer 502 in place of an extension server's redirect.")
	f.BoolVar(&c.RouteToEndpoints, "enable-aggregator-routing", c.RouteToEndpoints, "Reach extension servers and webhooks at a Service's endpoints, and not at its cluster IP.")
}
