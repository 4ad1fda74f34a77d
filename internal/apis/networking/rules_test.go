package networking_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

const validIngress = `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {rules: [{http: {paths: [{path: /,
	pathType: Prefix, backend: {service: {name: s, port: {number: 1}}}}]}}]}}`

func TestIngress(t *testing.T) {
	ruletest.Table{
		Object: validIngress,
		At:     "spec",
		Cases: []ruletest.Case{
			{Name: "there are rules or a default backend", Patch: `{rules: null}`, Want: []string{"spec: Invalid"}},
			{Name: "a host is not an IP", Patch: `{rules: {0: {host: 127.0.0.1}}}`, Want: []string{"spec.rules[0].host: Invalid"}},
			{Name: "a wildcard is the whole first label", Patch: `{rules: {0: {host: a.*.test}}}`, Want: []string{"spec.rules[0].host: Invalid"}},
			{Name: "a host may be a wildcard", Patch: `{rules: {0: {host: "*.a.test"}}}`},
			{Name: "http has paths", Patch: `{rules: {0: {http: {paths: []}}}}`, Want: []string{"spec.rules[0].http.paths: Required"}},
			{
				Name:  "TLS names valid hosts and secrets",
				Patch: `{tls: [{hosts: [A_], secretName: A_}]}`,
				Want:  []string{"spec.tls[0].hosts[0]: Invalid", "spec.tls[0].secretName: Invalid"},
			},
			{Name: "the class is a subdomain", Patch: `{ingressClassName: A_}`, Want: []string{"spec.ingressClassName: Invalid"}},
		},
	}.Run(t)
}

func TestIngressPath(t *testing.T) {
	ruletest.Table{
		Object: validIngress,
		At:     "spec.rules.0.http.paths.0",
		Cases: []ruletest.Case{
			{Name: "the type is required", Patch: `{pathType: null}`, Want: []string{"spec.rules[0].http.paths[0].pathType: Required"}},
			{Name: "the type is a known one", Patch: `{pathType: Other}`, Want: []string{"spec.rules[0].http.paths[0].pathType: NotSupported"}},
			{Name: "the path is absolute", Patch: `{path: a}`, Want: []string{"spec.rules[0].http.paths[0].path: Invalid"}},
			{Name: "the path has no empty segment", Patch: `{path: /a//b}`, Want: []string{"spec.rules[0].http.paths[0].path: Invalid"}},
			{Name: "the path does not end in dots", Patch: `{path: /a/..}`, Want: []string{"spec.rules[0].http.paths[0].path: Invalid"}},
			{
				Name:  "a backend is a service or a resource",
				Patch: `{backend: {resource: {kind: K, name: a}}}`,
				Want:  []string{"spec.rules[0].http.paths[0].backend: Invalid"},
			},
			{
				Name:  "a port has a name or a number, not both",
				Patch: `{backend: {service: {port: {name: a}}}}`,
				Want:  []string{"spec.rules[0].http.paths[0].backend: Invalid"},
			},
			{
				Name:  "a port is required",
				Patch: `{backend: {service: {port: null}}}`,
				Want:  []string{"spec.rules[0].http.paths[0].backend: Required"},
			},
		},
	}.Run(t)
}

func TestIngressClass(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: a}, spec: {controller: a.test/c}}`,
		At:     "spec",
		Cases: []ruletest.Case{
			{Name: "the controller has a domain", Patch: `{controller: c}`, Want: []string{"spec.controller: Invalid"}},
			{Name: "the controller is immutable", Stored: `{}`, Patch: `{controller: a.test/d}`, Want: []string{"spec.controller: Invalid"}},
			{
				Name:  "namespaced parameters have a namespace",
				Patch: `{parameters: {kind: K, name: a, scope: Namespace}}`,
				Want:  []string{"spec.parameters.namespace: Required"},
			},
			{
				Name:  "cluster parameters have none",
				Patch: `{parameters: {kind: K, name: a, namespace: a}}`,
				Want:  []string{"spec.parameters.namespace: Forbidden"},
			},
		},
	}.Run(t)
}

func TestNetworkPolicy(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {podSelector: {}}}`,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:  "egress rules imply both types",
				Patch: `{egress: [{}]}`,
				Show:  "policyTypes",
				Want:  []string{`policyTypes = ["Ingress","Egress"]`},
			},
			{Name: "types are known ones", Patch: `{policyTypes: [Other]}`, Want: []string{"spec.policyTypes[0]: NotSupported"}},
			{Name: "a peer is not empty", Patch: `{ingress: [{from: [{}]}]}`, Want: []string{"spec.ingress[0].from[0]: Required"}},
			{
				Name:  "an IP block stands alone",
				Patch: `{ingress: [{from: [{podSelector: {}, ipBlock: {cidr: 192.0.2.0/24}}]}]}`,
				Want:  []string{"spec.ingress[0].from[0]: Forbidden"},
			},
			{
				Name:  "an exception is inside its block",
				Patch: `{egress: [{to: [{ipBlock: {cidr: 192.0.2.0/25, except: [192.0.2.128/26]}}]}]}`,
				Want:  []string{"spec.egress[0].to[0].ipBlock.except[0]: Invalid"},
			},
			{
				Name:  "a port range ascends",
				Patch: `{ingress: [{ports: [{port: 2, endPort: 1}]}]}`,
				Want:  []string{"spec.ingress[0].ports[0].endPort: Invalid"},
			},
			{
				Name:  "a named port has no range",
				Patch: `{ingress: [{ports: [{port: a, endPort: 1}]}]}`,
				Want:  []string{"spec.ingress[0].ports[0].endPort: Invalid"},
			},
		},
	}.Run(t)
}

func TestServiceCIDR(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: a}, spec: {cidrs: [192.0.2.0/24]}}`,
		At:     "spec",
		Cases: []ruletest.Case{
			{Name: "a range is required", Patch: `{cidrs: []}`, Want: []string{"spec.cidrs: Required"}},
			{Name: "a range has no host bits", Patch: `{cidrs: [192.0.2.1/24]}`, Want: []string{"spec.cidrs[0]: Invalid"}},
			{Name: "two ranges are of two families", Patch: `{cidrs: [192.0.2.0/25, 192.0.2.128/25]}`, Want: []string{"spec.cidrs: Invalid"}},
			{Name: "a range is immutable", Stored: `{}`, Patch: `{cidrs: [192.0.2.0/25]}`, Want: []string{"spec.cidrs[0]: Invalid"}},
			{Name: "a second family may be added", Stored: `{}`, Patch: `{cidrs: [192.0.2.0/24, "2001:db8::/112"]}`},
		},
	}.Run(t)
}

func TestIPAddress(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: networking.k8s.io/v1, kind: IPAddress, metadata: {name: 192.0.2.1},
			spec: {parentRef: {resource: things, name: a}}}`,
		Cases: []ruletest.Case{
			{Name: "the name is a canonical IP", Patch: `{metadata: {name: "2001:db8:0::1"}}`, Want: []string{"metadata.name: Invalid"}},
			{Name: "a parent is required", Patch: `{spec: {parentRef: null}}`, Want: []string{"spec.parentRef: Required"}},
			{Name: "the parent is immutable", Stored: `{}`, Patch: `{spec: {parentRef: {name: b}}}`, Want: []string{"spec.parentRef: Invalid"}},
		},
	}.Run(t)
}
