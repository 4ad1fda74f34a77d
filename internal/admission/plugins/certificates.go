package plugins

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/apis/certificates"
	"github.com/keelson/keelson/internal/apis/rbac"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// certificateApproval lets only those approve or deny a request who may approve for its signer.
func certificateApproval(in inputs) admission.Plugin {
	return admission.Plugin{Validate: func(a *resource.Attributes) error {
		if !is(a, certificatesv1.GroupName, "certificatesigningrequests/approval") {
			return nil
		}
		return requireSignerVerb(in, a, "approve")
	}}
}

// certificateSigning lets only those change a request's status who may sign for its signer.
func certificateSigning(in inputs) admission.Plugin {
	return admission.Plugin{Validate: func(a *resource.Attributes) error {
		if !is(a, certificatesv1.GroupName, "certificatesigningrequests/status") ||
			validation.Equal(signingRequest(a.Object).Status, signingRequest(a.Old).Status) {
			return nil
		}
		return requireSignerVerb(in, a, "sign")
	}}
}

// certificateSubjectRestriction refuses requests for a client certificate that would pass every authorization.
func certificateSubjectRestriction(inputs) admission.Plugin {
	return admission.Plugin{Validate: func(a *resource.Attributes) error {
		if a.Operation != resource.Creating || !is(a, certificatesv1.GroupName, "certificatesigningrequests") {
			return nil
		}
		spec := signingRequest(a.Object).Spec
		if spec.SignerName != certificatesv1.KubeAPIServerClientSignerName {
			return nil
		}
		block, _ := pem.Decode(spec.Request)
		if block == nil {
			return forbidden(a, errors.New("failed to parse CSR: PEM block type must be CERTIFICATE REQUEST"))
		}
		request, err := x509.ParseCertificateRequest(block.Bytes)
		if err != nil {
			return forbidden(a, fmt.Errorf("failed to parse CSR: %w", err))
		}
		if slices.Contains(request.Subject.Organization, user.SystemPrivilegedGroup) {
			return forbidden(a, fmt.Errorf("use of %s signer with %s group is not allowed", spec.SignerName, user.SystemPrivilegedGroup))
		}
		return nil
	}}
}

// clusterTrustBundleAttest lets only those write a signer's bundle who may attest for that signer.
func clusterTrustBundleAttest(in inputs) admission.Plugin {
	return admission.Plugin{Validate: func(a *resource.Attributes) error {
		bundle, isBundle := a.Object.(*certificatesv1.ClusterTrustBundle)
		if !isBundle || bundle.Spec.SignerName == "" || a.Old != nil && rbac.OnlyCollectsGarbage(bundle, a.Old) {
			return nil
		}
		if signer := bundle.Spec.SignerName; !certificates.MayUseSigner(a.Request, in.Authorizer, "attest", signer) {
			return forbidden(a, fmt.Errorf("user not permitted to attest for signerName %q", signer))
		}
		return nil
	}}
}

func signingRequest(obj resource.Object) *certificatesv1.CertificateSigningRequest {
	return obj.(*certificatesv1.CertificateSigningRequest)
}

// requireSignerVerb requires a verb on the stored request's signer, or on all signers of its domain.
func requireSignerVerb(in inputs, a *resource.Attributes, verb string) error {
	signer := signingRequest(a.Old).Spec.SignerName
	if certificates.MayUseSigner(a.Request, in.Authorizer, verb, signer) {
		return nil
	}
	return forbidden(a, fmt.Errorf("user not permitted to %s requests with signerName %q", verb, signer))
}
