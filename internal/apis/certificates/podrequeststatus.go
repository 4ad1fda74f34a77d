package certificates

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/resource/validation"
)

// The states of a pod's request. All but the first are types of conditions, and are final.
const (
	statePending = "Pending"
	stateIssued  = certificatesv1.PodCertificateRequestConditionTypeIssued
	stateDenied  = certificatesv1.PodCertificateRequestConditionTypeDenied
	stateFailed  = certificatesv1.PodCertificateRequestConditionTypeFailed
)

const (
	maxChainBytes = 100 << 10
	maxClockSkew  = 5 * time.Minute
	// refreshMargin keeps the time of a refresh away from both ends of a certificate's life.
	refreshMargin = 10 * time.Minute
)

func stateOf(r podRequest) string {
	if len(r.Status.Conditions) == 0 {
		return statePending
	}
	return r.Status.Conditions[0].Type // a valid status has no other
}

func validatePodRequestStatus(f validation.Field, r, old podRequest, now time.Time) {
	validateFinalConditions(f.Child("conditions"), r.Status.Conditions)
	if f.Count() > 0 || validation.Equal(r.Status, old.Status) {
		return
	}
	switch state := stateOf(r); {
	case stateOf(old) != statePending:
		f.Invalid(field.OmitValueType{}, "immutable after PodCertificateRequest is issued, denied, or failed")
	case state == statePending:
		f.Invalid(field.OmitValueType{}, `status is immutable unless transitioning to "Issued", "Denied", or "Failed"`)
	case state == stateIssued:
		if leaf := validateChain(f.Child("certificateChain"), r); leaf != nil {
			validateLifetime(f, r, leaf, now)
		}
	case !validation.Equal(r.Status, podRequestStatus{Conditions: r.Status.Conditions}):
		f.Invalid(field.OmitValueType{}, "non-condition status fields must be empty when denying or failing the PodCertificateRequest")
	}
}

func validateFinalConditions(f validation.Field, conditions []metav1.Condition) {
	final := 0
	for i, c := range conditions {
		at := f.Child(fmt.Sprintf("[%d]", i)) // kube-apiserver's path has a dot before the index
		if !validation.OneOf(at.Child("type"), c.Type, stateIssued, stateDenied, stateFailed) {
			continue
		}
		final++
		if final > 1 {
			at.Child("type").Invalid(c.Type, `There may be at most one condition with type "Issued", "Denied", or "Failed"`)
		}
		validation.OneOf(at.Child("status"), c.Status, metav1.ConditionTrue)
	}
	f.Conditions(conditions)
}

// validateChain returns the leaf, or nil if the chain is invalid.
func validateChain(f validation.Field, r podRequest) *x509.Certificate {
	chain := r.Status.CertificateChain
	if !f.MaxLength(chain, maxChainBytes) {
		return nil
	}
	blocks := pemBlocks(chain)
	leaf, problem := parseLeaf(blocks, r.Spec)
	if problem == "" {
		problem = intermediatesProblem(blocks[1:])
	}
	if problem == "" && f.Level().AtLeast(37) && slices.ContainsFunc(leaf.DNSNames, hasEmptyLabel) {
		problem = "leaf certificate may not have a DNS name that is empty, contains '..', or begins or ends with '.'"
	}
	if problem != "" {
		f.Invalid(chain, problem)
		return nil
	}
	return leaf
}

func hasEmptyLabel(name string) bool { return slices.Contains(strings.Split(name, "."), "") }

func parseLeaf(blocks []*pem.Block, spec podRequestSpec) (leaf *x509.Certificate, problem string) {
	if len(blocks) == 0 {
		return nil, "issued certificate chain must contain at least one certificate"
	}
	if blocks[0].Type != "CERTIFICATE" {
		return nil, "issued certificate chain must consist entirely of CERTIFICATE PEM blocks"
	}
	leaf, err := x509.ParseCertificate(blocks[0].Bytes)
	if err != nil {
		return nil, "leaf certificate does not parse as valid X.509"
	}
	requested, err := requestedKey(spec)
	issued, canCompare := leaf.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
	if err != nil || !canCompare || !issued.Equal(requested) {
		return nil, "leaf certificate was not issued to the requested public key"
	}
	return leaf, ""
}

func intermediatesProblem(blocks []*pem.Block) string {
	for _, block := range blocks {
		if block.Type != "CERTIFICATE" {
			return "issued certificate chain must consist entirely of CERTFICATE PEM blocks" //nolint:misspell // kube-apiserver's words
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return "intermediate certificate does not parse as valid X.509"
		}
	}
	return ""
}

// validateLifetime holds the times in a status to those of its certificate, and those to the request.
func validateLifetime(f validation.Field, r podRequest, leaf *x509.Certificate, now time.Time) {
	status := r.Status
	const consistent = "must be present and consistent with the issued certificate"
	if status.NotBefore == nil {
		f.Child("notBefore").Required(consistent)
	}
	if status.NotAfter == nil {
		f.Child("notAfter").Required(consistent)
	}
	if status.BeginRefreshAt == nil {
		f.Child("beginRefreshAt").Required("must be present and in the range [notbefore+10min, notafter-10min]")
	}
	if f.Count() > 0 {
		return
	}
	longest := *r.Spec.MaxExpirationSeconds
	switch lifetime := leaf.NotAfter.Sub(leaf.NotBefore); {
	case !status.NotBefore.Time.Equal(leaf.NotBefore):
		f.Child("notBefore").Invalid(status.NotBefore, "must be set to the NotBefore time encoded in the leaf certificate")
	case leaf.NotBefore.Sub(now).Abs() > maxClockSkew:
		f.Child("notBefore").Invalid(status.NotBefore, "must be set to within 5 minutes of kube-apiserver's current time")
	case !status.NotAfter.Time.Equal(leaf.NotAfter):
		f.Child("notAfter").Invalid(status.NotAfter, "must be set to the NotAfter time encoded in the leaf certificate")
	case lifetime < minPodCertificateSeconds*time.Second:
		f.Child("certificateChain").Invalid(lifetime, "leaf certificate lifetime must be >= 1 hour")
	case lifetime > time.Duration(longest)*time.Second:
		f.Child("certificateChain").Invalid(lifetime, fmt.Sprintf("leaf certificate lifetime must be <= spec.maxExpirationSeconds (%d)", longest))
	case status.BeginRefreshAt.Sub(leaf.NotBefore) < refreshMargin:
		f.Child("beginRefreshAt").Invalid(status.BeginRefreshAt, "must be at least 10 minutes after status.notBefore")
	case leaf.NotAfter.Sub(status.BeginRefreshAt.Time) < refreshMargin:
		f.Child("beginRefreshAt").Invalid(status.BeginRefreshAt, "must be at least 10 minutes before status.notAfter")
	}
}
