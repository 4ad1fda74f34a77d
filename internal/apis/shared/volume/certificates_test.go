package volume_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

// switched: ClusterTrustBundleProjection
func TestTrustBundles(t *testing.T) {
	ruletest.Table{
		Level: "1.37",
		Object: `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: i}],
			volumes: [{name: v, projected: {sources: [{clusterTrustBundle: {path: p, name: a}}]}}]}}`,
		At: "spec.volumes.0.projected.sources.0.clusterTrustBundle",
		Cases: []ruletest.Case{
			{
				Name:  "a name may begin with its signer's",
				Patch: `{name: "a.test:b:c"}`,
				Show:  "name",
				Want:  []string{`name = "a.test:b:c"`},
			},
			{
				Name:  "the rest of it is a subdomain",
				Patch: `{name: "a.test:b:C"}`,
				Want:  []string{"spec.volumes[0].projected.sources[0].clusterTrustBundle.name: Invalid"},
			},
			{
				Name:  "a name or a signer is required",
				Patch: `{name: null}`,
				Want:  []string{"spec.volumes[0].projected.sources[0].clusterTrustBundle: Required"},
			},
			{
				Name:  "but not both",
				Patch: `{signerName: a.test/b}`,
				Want:  []string{"spec.volumes[0].projected.sources[0].clusterTrustBundle: Invalid"},
			},
			{
				Name:  "a name needs no selector",
				Patch: `{labelSelector: {}}`,
				Want:  []string{"spec.volumes[0].projected.sources[0].clusterTrustBundle.labelSelector: Invalid"},
			},
			{
				Name:  "a signer and its selector are valid",
				Patch: `{name: null, signerName: a, labelSelector: {matchLabels: {a: _}}}`,
				Want: []string{
					"spec.volumes[0].projected.sources[0].clusterTrustBundle.signerName: Invalid",
					"spec.volumes[0].projected.sources[0].clusterTrustBundle.labelSelector.matchLabels: Invalid",
				},
			},
			{
				Name:  "the path stays inside",
				Patch: `{path: /p}`,
				Want:  []string{"spec.volumes[0].projected.sources[0].clusterTrustBundle.path: Invalid"},
			},
		},
	}.Run(t)
}

// switched: PodCertificateRequest
func TestPodCertificates(t *testing.T) {
	ruletest.Table{
		Level: "1.37",
		Object: `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: i}],
			volumes: [{name: v, projected: {sources: [{podCertificate: {signerName: a.test/b, keyType: ED25519, keyPath: k}}]}}]}}`,
		At: "spec.volumes.0.projected.sources.0.podCertificate",
		Cases: []ruletest.Case{
			{
				Name:  "annotations are kept",
				Patch: `{userAnnotations: {a.test/b: c}}`,
				Show:  "userAnnotations",
				Want:  []string{`userAnnotations = {"a.test/b":"c"}`},
			},
			{
				Name:  "their keys have a domain",
				Patch: `{userAnnotations: {b: c}}`,
				Want:  []string{"spec.volumes[0].projected.sources[0].podCertificate.userAnnotations: Invalid"},
			},
			{
				Name:  "they are small",
				Patch: `{userAnnotations: {a.test/b: "REPEAT(c,262144)"}}`,
				Want:  []string{"spec.volumes[0].projected.sources[0].podCertificate.userAnnotations: TooLong"},
			},
			{
				Name:  "a signer, a type of key and a file are required",
				Patch: `{signerName: null, keyType: null, keyPath: null}`,
				Want: []string{
					"spec.volumes[0].projected.sources[0].podCertificate.signerName: Required",
					"spec.volumes[0].projected.sources[0].podCertificate.keyType: NotSupported",
					"spec.volumes[0].projected.sources[0].podCertificate: Required",
				},
			},
			{Name: "files have their own paths", Patch: `{certificateChainPath: k}`, Want: []string{"spec.volumes[0].projected: Invalid"}},
			{
				Name:  "a certificate lasts an hour or more",
				Patch: `{maxExpirationSeconds: 3599}`,
				Want:  []string{"spec.volumes[0].projected.sources[0].podCertificate.maxExpirationSeconds: Invalid"},
			},
			{Name: "and up to 91 days", Patch: `{maxExpirationSeconds: 7862400}`},
			{
				Name:  "but a day if the signer is Kubernetes'",
				Patch: `{signerName: a.kubernetes.io/b, maxExpirationSeconds: 86401}`,
				Want:  []string{"spec.volumes[0].projected.sources[0].podCertificate.maxExpirationSeconds: Invalid"},
			},
		},
	}.Run(t)
}
