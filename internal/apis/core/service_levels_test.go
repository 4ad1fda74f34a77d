package core_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

const strictAddresses = "StrictIPCIDRValidation=true"

func TestLaxServiceAddressesAreRatcheted(t *testing.T) {
	const (
		ranges     = "service.beta.kubernetes.io/load-balancer-source-ranges"
		annotation = `{metadata: {annotations: {` + ranges + `: 192.0.2.1/24}}}`
	)
	ruletest.Table{
		Level:  strictAddresses,
		Given:  []string{`{apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: a}, spec: {cidrs: [127.1.0.0/24]}}`},
		Object: `{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 1}]}}`,
		Cases: []ruletest.Case{
			{
				Name: "a stored external IP passes, and a new one does not", StoredAt: "1.34", Stored: `{spec: {externalIPs: [192.0.2.01]}}`,
				Patch: `{spec: {externalIPs: [192.0.2.02, 192.0.2.01]}}`, Want: []string{"spec.externalIPs[0]: Invalid"},
			},
			{
				Name: "a stored source range passes, however it is padded", StoredAt: "1.34", Stored: `{spec: {loadBalancerSourceRanges: [" 192.0.2.1/24"]}}`,
				Patch: `{spec: {loadBalancerSourceRanges: [192.0.2.1/24, 192.0.2.2/24]}}`, Want: []string{"spec.LoadBalancerSourceRanges[1]: Invalid"},
			},
			{Name: "an annotation passes while it is unchanged", StoredAt: "1.34", Stored: annotation, Patch: `{metadata: {labels: {a: a}}}`},
			{
				Name: "a changed one is checked whole", StoredAt: "1.34", Stored: annotation,
				Patch: `{metadata: {annotations: {` + ranges + `: "192.0.2.1/24,198.51.100.0/24"}}}`, Want: []string{"metadata.annotations[" + ranges + "]: Invalid"},
			},
		},
	}.Run(t)
}

func TestLaxEndpointsPassWhileTheirSubsetsAreUnchanged(t *testing.T) {
	const lax = `{subsets: [{addresses: [{ip: 192.0.2.01}]}]}`
	ruletest.Table{
		Level:  strictAddresses,
		Object: `{apiVersion: v1, kind: Endpoints, metadata: {name: a, labels: {endpoints.kubernetes.io/managed-by: endpoint-controller}}}`,
		Cases: []ruletest.Case{
			{Name: "unchanged", StoredAt: "1.34", Stored: lax, Patch: `{metadata: {labels: {a: a}}}`},
			{Name: "changed", StoredAt: "1.34", Stored: lax, Patch: `{subsets: {0: {ports: [{port: 1}]}}}`, Want: []string{"subsets[0].addresses[0].ip: Invalid"}},
		},
	}.Run(t)
}
