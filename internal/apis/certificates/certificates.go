// Package certificates holds the kinds of certificates.k8s.io.
package certificates

import (
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	certificatesv1beta1 "k8s.io/api/certificates/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type (
	signingRequest = *certificatesv1.CertificateSigningRequest
	condition      = certificatesv1.CertificateSigningRequestCondition
	conditionType  = certificatesv1.RequestConditionType
)

const (
	approved = certificatesv1.CertificateApproved
	denied   = certificatesv1.CertificateDenied
	failed   = certificatesv1.CertificateFailed
)

// Resources returns the group's resources.
func Resources(level.Level) []*resource.Resource {
	bundles, betaBundles := trustBundles()
	podRequests, betaPodRequests := podCertificateRequests()
	return []*resource.Resource{signingRequests(), bundles, podRequests, betaBundles, betaPodRequests}
}

func signingRequests() *resource.Resource {
	return resource.Define(resource.Kind[signingRequest]{
		Names: resource.Names{
			GroupVersion: certificatesv1.SchemeGroupVersion, Kind: "CertificateSigningRequest",
			Plural: "certificatesigningrequests", ShortNames: []string{"csr"},
		},
		PrepareCreate:  prepareCreate,
		PrepareUpdate:  func(_ *resource.Request, r, old signingRequest) { r.Spec, r.Status = old.Spec, old.Status },
		Validate:       func(f validation.Field, r signingRequest) { validate(f, r, nil) },
		ValidateUpdate: validateUpdate,
		ResetFields:    []string{"spec", "status"},
		Fields:         []resource.Field[signingRequest]{{Name: "spec.signerName", Value: signerName}},
		UnknownField:   "field label not supported: %s",
		Columns:        columns(),
		Subresources: []resource.Subresource[signingRequest]{{
			Name: "approval",
			Prepare: func(req *resource.Request, r, old signingRequest) {
				r.Spec, r.Status.Certificate = old.Spec, old.Status.Certificate
				stampConditions(req, r, old)
			},
			Validate:    validateUpdate,
			ResetFields: []string{"spec", "status.certificate"},
		}, {
			Name:        "status",
			Prepare:     prepareStatus,
			Validate:    validateStatusUpdate,
			ResetFields: []string{"spec", "status.conditions"},
		}},
	})
}

func signerName(r signingRequest) string { return r.Spec.SignerName }

// prepareCreate records who asks, in place of whatever the request claims.
func prepareCreate(req *resource.Request, r signingRequest) {
	r.Status = certificatesv1.CertificateSigningRequestStatus{}
	r.Spec.Username, r.Spec.UID, r.Spec.Groups = req.User.GetName(), req.User.GetUID(), slices.Clone(req.User.GetGroups())
	r.Spec.Extra = map[string]certificatesv1.ExtraValue{}
	for key, values := range req.User.GetExtra() {
		r.Spec.Extra[key] = slices.Clone(values)
	}
}

// prepareStatus undoes edits to the approver's conditions. Adding or removing one is left for validation to refuse.
func prepareStatus(req *resource.Request, r, old signingRequest) {
	r.Spec = old.Spec
	for _, kind := range []conditionType{approved, denied} {
		stored := conditionsOf(old, kind)
		if len(stored) != len(conditionsOf(r, kind)) {
			continue
		}
		for i, c := range r.Status.Conditions {
			if c.Type == kind {
				r.Status.Conditions[i], stored = stored[0], stored[1:]
			}
		}
	}
	stampConditions(req, r, old)
}

// stampConditions fills in the times that conditions lack.
func stampConditions(req *resource.Request, r, old signingRequest) {
	now := metav1.NewTime(req.Registry.Now().Truncate(time.Second))
	for i := range r.Status.Conditions {
		c := &r.Status.Conditions[i]
		if c.LastUpdateTime.IsZero() {
			c.LastUpdateTime = now
		}
		for _, was := range conditionsOf(old, c.Type) {
			if c.LastTransitionTime.IsZero() && was.Status == c.Status {
				c.LastTransitionTime = was.LastTransitionTime
			}
		}
		if c.LastTransitionTime.IsZero() {
			c.LastTransitionTime = now
		}
	}
}

func conditionsOf(r signingRequest, kind conditionType) []condition {
	return slices.DeleteFunc(slices.Clone(r.Status.Conditions), func(c condition) bool { return c.Type != kind })
}

func has(r signingRequest, kind conditionType) bool {
	return slices.ContainsFunc(r.Status.Conditions, func(c condition) bool { return c.Type == kind })
}

func columns() []resource.Column[signingRequest] {
	// The headings are described in the words of the beta version.
	specDoc := certificatesv1beta1.CertificateSigningRequestSpec{}.SwaggerDoc()
	return []resource.Column[signingRequest]{
		resource.NameColumn[signingRequest](),
		resource.AgeColumn[signingRequest](),
		resource.Text("SignerName", specDoc["signerName"], signerName),
		resource.Text("Requestor", specDoc["request"], func(r signingRequest) string { return r.Spec.Username }),
		resource.Text("RequestedDuration", specDoc["expirationSeconds"], func(r signingRequest) string {
			if r.Spec.ExpirationSeconds == nil {
				return "<none>"
			}
			return duration.HumanDuration(time.Duration(*r.Spec.ExpirationSeconds) * time.Second)
		}),
		resource.Text("Condition", certificatesv1beta1.CertificateSigningRequestStatus{}.SwaggerDoc()["conditions"], progress),
	}
}

func progress(r signingRequest) string {
	text := "Pending"
	if has(r, denied) {
		text = "Denied"
	} else if has(r, approved) {
		text = "Approved"
	}
	if has(r, failed) {
		text += ",Failed"
	}
	if len(r.Status.Certificate) > 0 {
		text += ",Issued"
	}
	return text
}
