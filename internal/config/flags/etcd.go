package flags

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/config"
)

func addEtcd(f *pflag.FlagSet, c *config.Etcd) {
	f.StringSliceVar(&c.Servers, "etcd-servers", nil, "The URLs of etcd's members. With them, etcd is the store.")
	f.Var(overridesValue{&c.Overrides}, "etcd-servers-overrides", "Built-in resources that another etcd holds, each as GROUP/RESOURCE#URL;URL, such as /events#https://events:2379.")
	f.StringVar(&c.CAFile, "etcd-cafile", "", "The CAs of etcd's certificates.")
	f.StringVar(&c.CertFile, "etcd-certfile", "", "The client certificate for etcd.")
	f.StringVar(&c.KeyFile, "etcd-keyfile", "", "The key of --etcd-certfile.")
	f.StringVar(&c.Prefix, "etcd-prefix", c.Prefix, "The key under which all objects are in etcd.")
	f.DurationVar(&c.CompactEvery, "etcd-compaction-interval", c.CompactEvery, "How often to compact etcd's history. 0 leaves that to others.")
	f.DurationVar(&c.HealthTimeout, "etcd-healthcheck-timeout", c.HealthTimeout, "How long /healthz and /livez wait for etcd.")
	f.DurationVar(&c.ReadyTimeout, "etcd-readycheck-timeout", c.ReadyTimeout, "How long /readyz waits for etcd.")
}

type overridesValue struct{ overrides *[]config.EtcdOverride }

func (v overridesValue) Type() string { return "strings" }

func (v overridesValue) String() string {
	var texts []string
	for _, o := range *v.overrides {
		texts = append(texts, o.Resource.Group+"/"+o.Resource.Resource+"#"+strings.Join(o.Servers, ";"))
	}
	return strings.Join(texts, ",")
}

func (v overridesValue) Set(list string) error {
	for text := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		name, servers, _ := strings.Cut(text, "#")
		group, resource, _ := strings.Cut(name, "/")
		override := config.EtcdOverride{Resource: schema.GroupResource{Group: group, Resource: resource}, Servers: strings.Split(servers, ";")}
		if resource == "" || strings.Contains(resource, "/") || strings.Contains(servers, "#") || slices.Contains(override.Servers, "") {
			return fmt.Errorf("%q must be of the format group/resource#servers, where servers are URLs, semicolon separated", text)
		}
		*v.overrides = append(*v.overrides, override)
	}
	return nil
}
