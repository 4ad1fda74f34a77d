package certificates_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

const validCertificateSigningRequest = `{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: a},
	spec: {signerName: a.test/s, usages: [client auth],
	request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHTE1EOENBUUF3RERFS01BZ0dBMVVFQXd3QllUQXFNQVVHQXl0bGNBTWhBQzFnK29sQlQ4Rmh5MWNhRlIzMAo0NXhFWVE1VDJLV3hERFIrUkdzUjN1TmRvQUF3QlFZREsyVndBMEVBNHVMSjduS0VGWWc5TFVKMGVjUTJMNnRsCkl2cG9CTUo0aFF5WmxmVkRLNnNrVVl6NE9KRm5aVDZ5OGlPRC8xbWFjZVd1bm5qOVdOKzRFVlNjdHoySkNBPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==}}`

func TestSigningRequest(t *testing.T) {
	ruletest.Table{
		Object: validCertificateSigningRequest,
		At:     "spec",
		Cases: []ruletest.Case{
			{Name: "the request is PEM", Patch: `{request: YQ==}`, Want: []string{"spec.request: Invalid"}},
			{Name: "the signer has a domain and a path", Patch: `{signerName: s}`, Want: []string{"spec.signerName: Invalid"}},
			{Name: "the legacy signer is closed", Patch: `{signerName: kubernetes.io/legacy-unknown}`, Want: []string{"spec.signerName: Invalid"}},
			{Name: "a usage is required", Patch: `{usages: []}`, Want: []string{"spec.usages: Required"}},
			{
				Name:  "usages are known and unique",
				Patch: `{usages: [other, any, any]}`,
				Want:  []string{"spec.usages[0]: NotSupported", "spec.usages[2]: Duplicate"},
			},
			{Name: "a certificate lasts at least ten minutes", Patch: `{expirationSeconds: 599}`, Want: []string{"spec.expirationSeconds: Invalid"}},
			{
				Name:   "an update leaves the spec alone",
				Stored: `{}`,
				Patch:  `{signerName: a.test/other}`,
				Show:   "signerName",
				Want:   []string{`signerName = "a.test/s"`},
			},
		},
	}.Run(t)
}

func TestApproval(t *testing.T) {
	ruletest.Table{
		Object: validCertificateSigningRequest,
		At:     "status",
		Cases: []ruletest.Case{
			{
				Name:        "approval adds a condition",
				Stored:      `{}`,
				Subresource: "approval",
				Patch:       `{conditions: [{type: Approved, status: "True"}]}`,
				Show:        "conditions.0.type",
				Want:        []string{`conditions.0.type = "Approved"`},
			},
			{
				Name:        "status does not approve",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{conditions: [{type: Approved, status: "True"}]}`,
				Want:        []string{"status.conditions: Forbidden"},
			},
			{
				Name:        "approval excludes denial",
				Stored:      `{}`,
				Subresource: "approval",
				Patch:       `{conditions: [{type: Approved, status: "True"}, {type: Denied, status: "True"}]}`,
				Want:        []string{"status.conditions: Invalid"},
			},
			{
				Name:        "an approval is true",
				Stored:      `{}`,
				Subresource: "approval",
				Patch:       `{conditions: [{type: Approved, status: "False"}]}`,
				Want:        []string{"status.conditions[0].status: NotSupported"},
			},
			{
				Name:         "a failure is not removed",
				Stored:       `{}`,
				StoredStatus: `{conditions: [{type: Failed, status: "True"}]}`,
				Subresource:  "status",
				Patch:        `{conditions: []}`,
				Want:         []string{"status.conditions: Forbidden"},
			},
			{
				Name:        "a certificate is PEM",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{certificate: YQ==}`,
				Want:        []string{"status.certificate: Invalid"},
			},
		},
	}.Run(t)
}
