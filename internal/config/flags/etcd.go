package flags

import (
	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/config"
)

func addEtcd(f *pflag.FlagSet, c *config.Etcd) {
	f.StringSliceVar(&c.Servers, "etcd-servers", nil, "The URLs of etcd's members. With them, etcd is the store.")
	f.StringVar(&c.CAFile, "etcd-cafile", "", "The CAs of etcd's certificates.")
	f.StringVar(&c.CertFile, "etcd-certfile", "", "The client certificate for etcd.")
	f.StringVar(&c.KeyFile, "etcd-keyfile", "", "The key of --etcd-certfile.")
	f.StringVar(&c.Prefix, "etcd-prefix", c.Prefix, "The key under which all objects are in etcd.")
	f.DurationVar(&c.CompactEvery, "etcd-compaction-interval", c.CompactEvery, "How often to compact etcd's history. 0 leaves that to others.")
	f.DurationVar(&c.HealthTimeout, "etcd-healthcheck-timeout", c.HealthTimeout, "How long /healthz and /livez wait for etcd.")
	f.DurationVar(&c.ReadyTimeout, "etcd-readycheck-timeout", c.ReadyTimeout, "How long /readyz waits for etcd.")
}
