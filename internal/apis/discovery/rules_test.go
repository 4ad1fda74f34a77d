package discovery_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

func TestEndpointSlice(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: a}, addressType: IPv4,
			endpoints: [{addresses: [192.0.2.1]}]}`,
		Cases: []ruletest.Case{
			{
				Name:  "a port is unnamed TCP by default",
				Patch: `{ports: [{port: 1}]}`,
				Show:  "ports",
				Want:  []string{`ports = [{"name":"","port":1,"protocol":"TCP"}]`},
			},
			{Name: "the address type is a known one", Patch: `{addressType: Other}`, Want: []string{"addressType: NotSupported"}},
			{
				Name:   "the address type is immutable",
				Stored: `{}`,
				Patch:  `{addressType: IPv6, endpoints: []}`,
				Want:   []string{"addressType: Invalid"},
			},
			{Name: "an endpoint has an address", Patch: `{endpoints: {0: {addresses: []}}}`, Want: []string{"endpoints[0].addresses: Required"}},
			{Name: "an address is of the slice's family", Patch: `{addressType: IPv6}`, Want: []string{"endpoints[0].addresses: Invalid"}},
			{
				Name:  "an address is not loopback",
				Patch: `{endpoints: {0: {addresses: [127.0.0.1]}}}`,
				Want:  []string{"endpoints[0].addresses[0]: Invalid"},
			},
			{Name: "a hostname is a DNS label", Patch: `{endpoints: {0: {hostname: a.b}}}`, Want: []string{"endpoints[0].hostname: Invalid"}},
			{
				Name:  "zone hints are unique",
				Patch: `{endpoints: {0: {hints: {forZones: [{name: a}, {name: a}]}}}}`,
				Want:  []string{"endpoints[0].hints.forZones[1].name: Duplicate"},
			},
			{Name: "port names are unique", Patch: `{ports: [{name: a}, {name: a}]}`, Want: []string{"ports[1].name: Duplicate"}},
			{
				Name:  "FQDN is deprecated",
				Patch: `{addressType: FQDN, endpoints: []}`,
				Want:  []string{"warning: spec.addressType: FQDN endpoints are deprecated"},
			},
		},
	}.Run(t)
}
