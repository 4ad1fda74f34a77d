package apiregistration_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

func TestAPIService(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.a.test}, spec: {group: a.test,
			version: v1, groupPriorityMinimum: 1, versionPriority: 1}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{Name: "the name is the version and the group", Patch: `{version: v2}`, Want: []string{"metadata.name: Invalid"}},
			{
				Name:  "priorities are bounded",
				Patch: `{groupPriorityMinimum: 20001, versionPriority: 1001}`,
				Want:  []string{"spec.groupPriorityMinimum: Invalid", "spec.versionPriority: Invalid"},
			},
			{
				Name:  "a local service has no TLS settings",
				Patch: `{caBundle: YQ==, insecureSkipTLSVerify: true}`,
				Want:  []string{"spec.caBundle: Invalid", "spec.insecureSkipTLSVerify: Invalid"},
			},
			{
				Name:  "a service has a namespace and a name",
				Patch: `{service: {}}`,
				Want:  []string{"spec.service.name: Required", "spec.service.namespace: Required"},
			},
			{
				Name:  "the default port is 443",
				Patch: `{service: {namespace: a, name: a}}`,
				Show:  "service.port",
				Want:  []string{"service.port = 443"},
			},
			{
				Name:  "a CA excludes skipping verification",
				Patch: `{service: {namespace: a, name: a}, caBundle: YQ==, insecureSkipTLSVerify: true}`,
				Want:  []string{"spec.insecureSkipTLSVerify: Invalid"},
			},
		},
	}.Run(t)
}
