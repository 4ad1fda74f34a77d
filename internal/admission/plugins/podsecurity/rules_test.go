package podsecurity_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

func TestPods(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"PodSecurity"},
		Given: []string{
			`{apiVersion: v1, kind: Namespace, metadata: {name: baseline, labels: {pod-security.kubernetes.io/enforce: baseline}}}`,
			`{apiVersion: v1, kind: Namespace, metadata: {name: restricted,
			labels: {pod-security.kubernetes.io/enforce: restricted}}}`,
			`{apiVersion: v1, kind: Namespace, metadata: {name: pinned,
			labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/enforce-version: v1.18}}}`,
			`{apiVersion: v1, kind: Namespace, metadata: {name: warned, labels: {pod-security.kubernetes.io/warn: baseline}}}`,
			`{apiVersion: v1, kind: Namespace, metadata: {name: audited, labels: {pod-security.kubernetes.io/audit: baseline}}}`,
		},
		Object: `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: i}]}}`,
		Cases: []ruletest.Case{
			{Name: "a namespace without labels admits anything", Patch: `{spec: {hostPID: true}}`},
			{Name: "baseline admits a plain pod", Patch: `{metadata: {namespace: baseline}}`},
			{
				Name:  "baseline refuses the host's namespaces",
				Patch: `{metadata: {namespace: baseline}, spec: {hostPID: true}}`,
				Want:  []string{`403 pods "p" is forbidden: violates PodSecurity "baseline:latest": host namespaces (hostPID=true)`},
			},
			{
				Name:  "restricted refuses a plain pod",
				Patch: `{metadata: {namespace: restricted}}`,
				Want:  []string{`403 pods "p" is forbidden: violates PodSecurity "restricted:latest": allowPrivilegeEscalation != false (container "a" must set securityContext.allowPrivilegeEscalation=false), unrestricted capabilities (container "a" must set securityContext.capabilities.drop=["ALL"]), runAsNonRoot != true (pod or container "a" must set securityContext.runAsNonRoot=true), seccompProfile (pod or container "a" must set securityContext.seccompProfile.type to "RuntimeDefault" or "Localhost")`},
			},
			{
				Name:  "a pinned version has only its own checks",
				Patch: `{metadata: {namespace: pinned}}`,
				Want:  []string{`403 pods "p" is forbidden: violates PodSecurity "restricted:v1.18": allowPrivilegeEscalation != false (container "a" must set securityContext.allowPrivilegeEscalation=false), runAsNonRoot != true (pod or container "a" must set securityContext.runAsNonRoot=true)`},
			},
			{
				Name:  "warn admits with a warning",
				Patch: `{metadata: {namespace: warned}, spec: {hostPID: true}}`,
				Want:  []string{`warning: would violate PodSecurity "baseline:latest": host namespaces (hostPID=true)`},
			},
			{Name: "audit admits without a warning", Patch: `{metadata: {namespace: audited}, spec: {hostPID: true}}`},
			{
				Name:   "an update that runs nothing new is not checked",
				Stored: `{metadata: {namespace: warned}, spec: {hostPID: true}}`,
				Patch:  `{metadata: {labels: {a: b}}}`,
			},
			{
				Name:   "a new image is checked",
				Stored: `{metadata: {namespace: warned}, spec: {hostPID: true}}`,
				Patch:  `{spec: {containers: {0: {image: other}}}}`,
				Want:   []string{`warning: would violate PodSecurity "baseline:latest": host namespaces (hostPID=true)`},
			},
			{
				Name:        "a new ephemeral container is checked",
				Stored:      `{metadata: {namespace: baseline}}`,
				Subresource: "ephemeralcontainers",
				Patch:       `{spec: {ephemeralContainers: [{name: e, image: i, securityContext: {privileged: true}}]}}`,
				Want:        []string{`403 pods "p" is forbidden: violates PodSecurity "baseline:latest": privileged (container "e" must not set securityContext.privileged=true)`},
			},
		},
	}.Run(t)
}

func TestTemplates(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"PodSecurity"},
		Given: []string{
			`{apiVersion: v1, kind: Namespace, metadata: {name: workloads, labels: {pod-security.kubernetes.io/enforce: baseline}}}`,
		},
		Object: `{apiVersion: batch/v1, kind: Job, metadata: {name: j, namespace: workloads},
			spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: i}]}}}}`,
		Cases: []ruletest.Case{
			{Name: "a template that conforms passes in silence"},
			{
				Name:  "one that does not is admitted with a warning",
				Patch: `{spec: {template: {spec: {hostPID: true}}}}`,
				Want:  []string{`warning: would violate PodSecurity "baseline:latest": host namespaces (hostPID=true)`},
			},
		},
	}.Run(t)
}

func TestNamespaceLabels(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"PodSecurity"},
		Object:  `{apiVersion: v1, kind: Namespace, metadata: {name: labelled}}`,
		Cases: []ruletest.Case{
			{
				Name:  "the level is a known one",
				Patch: `{metadata: {labels: {pod-security.kubernetes.io/enforce: other}}}`,
				Want:  []string{"metadata.labels[pod-security.kubernetes.io/enforce]: Invalid"},
			},
			{
				Name:  "the version is a release",
				Patch: `{metadata: {labels: {pod-security.kubernetes.io/warn-version: "1.30"}}}`,
				Want:  []string{"metadata.labels[pod-security.kubernetes.io/warn-version]: Invalid"},
			},
			{
				Name:   "an update brings in no bad label",
				Stored: `{}`,
				Patch:  `{metadata: {labels: {pod-security.kubernetes.io/audit: other}}}`,
				Want:   []string{"metadata.labels[pod-security.kubernetes.io/audit]: Invalid"},
			},
		},
	}.Run(t)
}

func TestLatestIsTheLevel(t *testing.T) {
	const sysctl = `{spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_notsent_lowat, value: "1"}]}}}`
	const unmasked = `{spec: {hostUsers: false, containers: {0: {securityContext: {procMount: Unmasked}}}}}`
	const refused = `403 pods "p" is forbidden: violates PodSecurity "baseline:latest": `
	ruletest.Table{
		Plugins: []string{"PodSecurity"},
		Given:   []string{`{apiVersion: v1, kind: Namespace, metadata: {name: baseline, labels: {pod-security.kubernetes.io/enforce: baseline}}}`},
		Object:  `{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: baseline}, spec: {containers: [{name: a, image: i}]}}`,
		Cases: []ruletest.Case{
			{Name: "1.34 masks /proc", Patch: unmasked, Want: []string{refused + `procMount (container "a" must not set securityContext.procMount to "Unmasked")`}},
			{Name: "1.35 need not in a user namespace", Level: "1.35", Patch: unmasked},
			{Name: "1.36 refuses a sysctl", Level: "1.36", Patch: sysctl, Want: []string{refused + "forbidden sysctls (net.ipv4.tcp_notsent_lowat)"}},
			{Name: "1.37 allows it", Level: "1.37", Patch: sysctl},
		},
	}.Run(t)
}
