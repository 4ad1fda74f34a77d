package networking_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

const strictAddresses = "StrictIPCIDRValidation=true"

// switched: RelaxedServiceNameValidation
func TestIngressBackendNames(t *testing.T) {
	const digit = `{rules: {0: {http: {paths: {0: {backend: {service: {name: 1a}}}}}}}}`
	ruletest.Table{Object: validIngress, At: "spec", Cases: []ruletest.Case{
		{Name: "a name begins with a letter", Level: "1.35", Patch: digit, Want: []string{"spec.rules[0].http.paths[0].backend.service.name: Invalid"}},
		{Name: "from 1.36 it may begin with a digit", Level: "1.36", Patch: digit},
		{Name: "such a name outlives the gate", StoredAt: "1.36", Stored: digit, Patch: `{ingressClassName: c}`},
	}}.Run(t)
}

func TestIngressStatusAddresses(t *testing.T) {
	const lax = `{loadBalancer: {ingress: [{ip: 127.0.0.01}]}}`
	ruletest.Table{Level: strictAddresses, Object: validIngress, At: "status", Cases: []ruletest.Case{
		{Name: "a new one is strict", Stored: "{}", Subresource: "status", Patch: lax, Want: []string{"status.loadBalancer.ingress[0].ip: Invalid"}},
		{
			Name: "a stored one stays, with a warning", Level: "1.36", StoredAt: "1.34", Stored: "{}", StoredStatus: lax, Subresource: "status",
			Want: []string{`warning: status.loadBalancer.ingress[0]: non-standard IP address "127.0.0.01" is invalid: use "127.0.0.1"`},
		},
	}}.Run(t)
}

// switched: ServiceCIDRStatusFieldWiping
func TestServiceCIDRStatusIsWiped(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: a}, spec: {cidrs: [127.1.0.0/24]},
			status: {conditions: [{type: Ready, status: "True"}]}}`,
		Cases: []ruletest.Case{
			{Name: "not before 1.36", Level: "1.35", Show: "status.conditions.0.type", Want: []string{`status.conditions.0.type = "Ready"`}},
			{Name: "in a create", Level: "1.36", Show: "status", Want: []string{"status = {}"}},
			{Name: "in an update", Level: "1.36", Stored: "{}", Patch: `{status: {conditions: [{type: A}]}}`, Show: "status", Want: []string{"status = {}"}},
		},
	}.Run(t)
}
