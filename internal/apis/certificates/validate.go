package certificates

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	certificatesv1beta1 "k8s.io/api/certificates/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/resource/validation"
)

const (
	minExpirationSeconds = 600
)

// validate checks a whole request. What old, which may be nil, was stored with stays allowed.
func validate(f validation.Field, r, old signingRequest) {
	f.Meta(r, validation.ClusterScoped, func(string, bool) []string { return nil })
	if old == nil {
		validateSpec(f.Child("spec"), r.Spec)
		return
	}
	validateConditions(f.Child("status", "conditions"), r, old)
	issued, stored := r.Status.Certificate, old.Status.Certificate
	if err := certificateProblem(issued); err != nil && !bytes.Equal(issued, stored) && certificateProblem(stored) == nil {
		f.Child("status", "certificate").Invalid("<certificate data>", err.Error())
	}
}

func validateSpec(f validation.Field, spec certificatesv1.CertificateSigningRequestSpec) {
	if err := requestProblem(spec.Request); err != nil {
		f.Child("request").Invalid(spec.Request, err.Error())
	}
	usages := f.Child("usages")
	if len(spec.Usages) == 0 {
		usages.Required("")
	}
	for i, usage := range spec.Usages {
		validation.OneOf(usages.Index(i), usage, "any", "cert sign", "client auth", "code signing", "content commitment", "crl sign",
			"data encipherment", "decipher only", "digital signature", "email protection", "encipher only", "ipsec end system",
			"ipsec tunnel", "ipsec user", "key agreement", "key encipherment", "microsoft sgc", "netscape sgc", "ocsp signing",
			"s/mime", "server auth", "signing", "timestamping")
	}
	seen := map[certificatesv1.KeyUsage]bool{}
	for i, usage := range spec.Usages {
		if seen[usage] {
			usages.Index(i).Duplicate(usage)
		}
		seen[usage] = true
	}
	if spec.SignerName == certificatesv1beta1.LegacyUnknownSignerName {
		f.Child("signerName").Invalid(spec.SignerName, "the legacy signerName is not allowed via this API version")
	} else {
		f.Child("signerName").SignerName(spec.SignerName)
	}
	if seconds := spec.ExpirationSeconds; seconds != nil && *seconds < minExpirationSeconds {
		f.Child("expirationSeconds").Invalid(*seconds, "may not specify a duration less than 600 seconds (10 minutes)")
	}
}

func requestProblem(data []byte) error {
	block, _ := pem.Decode(data)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return errors.New("PEM block type must be CERTIFICATE REQUEST")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return err
	}
	return request.CheckSignature()
}

func certificateProblem(data []byte) error {
	block, rest := pem.Decode(data)
	if block == nil && len(data) > 0 {
		return errors.New("must contain at least one CERTIFICATE PEM block")
	}
	for ; block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			return fmt.Errorf("only CERTIFICATE PEM blocks are allowed, found %q", block.Type)
		}
		if len(block.Headers) > 0 {
			return errors.New("no PEM block headers are permitted")
		}
		certificates, err := x509.ParseCertificates(block.Bytes)
		if err != nil {
			return err
		}
		if len(certificates) == 0 {
			return errors.New("found CERTIFICATE PEM block containing 0 certificates")
		}
	}
	return nil
}

func validateConditions(f validation.Field, r, old signingRequest) {
	mayRepeat, stored := false, map[conditionType]bool{}
	for _, c := range old.Status.Conditions {
		mayRepeat, stored[c.Type] = mayRepeat || stored[c.Type], true
	}
	seen := map[conditionType]bool{}
	for i, c := range r.Status.Conditions {
		kind, status := f.Index(i).Child("type"), f.Index(i).Child("status")
		if !stored[""] {
			kind.Present(string(c.Type))
		}
		decision := c.Type == approved || c.Type == denied
		switch {
		case !status.Present(string(c.Status)):
		case decision || c.Type == failed:
			validation.OneOf(status, c.Status, corev1.ConditionTrue)
		default:
			validation.OneOf(status, c.Status, corev1.ConditionFalse, corev1.ConditionTrue, corev1.ConditionUnknown)
		}
		repeated := seen[c.Type]
		seen[c.Type] = true
		if decision && seen[approved] && seen[denied] && !(stored[approved] && stored[denied]) {
			f.Invalid(c.Type, "Approved and Denied conditions are mutually exclusive")
		}
		if repeated && !mayRepeat {
			kind.Duplicate(c.Type)
		}
	}
}

func validateUpdate(f validation.Field, r, old signingRequest) {
	validate(f, r, old)
	f.StrictMetaUpdate(r, old)
	for _, kind := range []conditionType{approved, denied, failed} {
		if len(conditionsOf(r, kind)) < len(conditionsOf(old, kind)) {
			f.Child("status", "conditions").Forbidden(fmt.Sprintf("updates may not remove a condition of type %q", kind))
		}
	}
}

func validateStatusUpdate(f validation.Field, r, old signingRequest) {
	validateUpdate(f, r, old)
	for _, kind := range []conditionType{approved, denied} {
		if len(conditionsOf(r, kind)) > len(conditionsOf(old, kind)) {
			f.Child("status", "conditions").Forbidden(fmt.Sprintf("updates may not add a condition of type %q", kind))
		}
	}
	if len(old.Status.Certificate) > 0 && !slices.Equal(r.Status.Certificate, old.Status.Certificate) {
		f.Child("status", "certificate").Forbidden("updates may not modify existing certificate content")
	}
}
