package certificates

import (
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	certificatesv1beta1 "k8s.io/api/certificates/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// The store holds a podRequest, and the rules are in its terms, since only the beta version can hold a key without a stub request.
type (
	podRequest       = *certificatesv1beta1.PodCertificateRequest
	podRequestSpec   = certificatesv1beta1.PodCertificateRequestSpec
	podRequestStatus = certificatesv1beta1.PodCertificateRequestStatus
	stablePodRequest = *certificatesv1.PodCertificateRequest
)

const defaultPodCertificateSeconds = 24 * 60 * 60

func podCertificateRequests() (stable, beta *resource.Resource) {
	const gate = "PodCertificateRequest"
	same := func(r podRequest) podRequest { return r }
	betaKind := podRequestKind(same, same)
	betaKind.GroupVersion, betaKind.Span = certificatesv1beta1.SchemeGroupVersion, level.Span{Since: 35, Gate: gate}
	betaKind.Fields = []resource.Field[podRequest]{
		{Name: "spec.signerName", Value: func(r podRequest) string { return r.Spec.SignerName }},
		{Name: "spec.podName", Value: func(r podRequest) string { return r.Spec.PodName }},
		{Name: "spec.nodeName", Value: func(r podRequest) string { return string(r.Spec.NodeName) }},
	}
	beta = resource.Define(betaKind)

	stableKind := podRequestKind(podRequestFromStable, stableFromPodRequest)
	stableKind.GroupVersion, stableKind.Span = certificatesv1.SchemeGroupVersion, level.Span{Since: 37, Gate: gate}
	return resource.DefineVersion(beta, stableKind, podRequestFromStable, stableFromPodRequest), beta
}

// pointerTo is an object whose struct is S, so that it can be assigned as a whole.
type pointerTo[S any] interface {
	*S
	resource.Object
}

// podRequestKind returns the rules for one version, given its conversions.
func podRequestKind[S any, T pointerTo[S]](toStored func(T) podRequest, fromStored func(podRequest) T) resource.Kind[T] {
	edit := func(obj T, change func(podRequest)) {
		r := toStored(obj)
		change(r)
		*obj = *fromStored(r)
	}
	docs := podRequestSpec{}.SwaggerDoc()
	return resource.Kind[T]{
		Names:                  resource.Names{Kind: "PodCertificateRequest", Plural: "podcertificaterequests", Namespaced: true},
		RequireResourceVersion: true,
		Default:                func(obj T) { edit(obj, defaultPodRequest) },
		PrepareCreate: func(_ *resource.Request, obj T) {
			edit(obj, func(r podRequest) { r.Status = podRequestStatus{} })
		},
		PrepareUpdate: func(_ *resource.Request, obj, old T) {
			edit(obj, func(r podRequest) { r.Status = toStored(old).Status })
		},
		ValidateWithLookup: func(f validation.Field, req *resource.Request, obj, old T) {
			if old != nil {
				validatePodRequestUpdate(f, req, toStored(obj), toStored(old))
			}
		},
		Validate:     func(f validation.Field, obj T) { validatePodRequest(f, toStored(obj)) },
		ResetFields:  []string{"status"},
		UnknownField: "field label not supported: %s",
		Columns: []resource.Column[T]{
			resource.NameColumn[T](),
			resource.Text("PodName", docs["podName"], func(obj T) string { return toStored(obj).Spec.PodName }),
			resource.Text("ServiceAccountName", docs["serviceAccountName"], func(obj T) string { return toStored(obj).Spec.ServiceAccountName }),
			resource.Text("NodeName", docs["nodeName"], func(obj T) string { return string(toStored(obj).Spec.NodeName) }),
			resource.Text("SignerName", docs["signerName"], func(obj T) string { return toStored(obj).Spec.SignerName }),
			resource.Text("State", "Is the request Pending, Issued, Denied, or Failed?", func(obj T) string { return stateOf(toStored(obj)) }),
		},
		Subresources: []resource.Subresource[T]{{
			Name: "status",
			Prepare: func(_ *resource.Request, obj, old T) {
				edit(obj, func(r podRequest) { r.Spec = toStored(old).Spec })
				metav1.ResetObjectMetaForStatus(obj, old)
			},
			ResetFields: []string{"metadata", "spec"},
		}},
	}
}

func defaultPodRequest(r podRequest) {
	if r.Spec.MaxExpirationSeconds == nil {
		r.Spec.MaxExpirationSeconds = ptr.To[int32](defaultPodCertificateSeconds)
	}
}

func podRequestFromStable(r stablePodRequest) podRequest {
	s := r.Spec
	return &certificatesv1beta1.PodCertificateRequest{
		TypeMeta: r.TypeMeta, ObjectMeta: r.ObjectMeta, Status: podRequestStatus(r.Status),
		Spec: podRequestSpec{
			SignerName: s.SignerName, PodName: s.PodName, PodUID: s.PodUID, NodeName: s.NodeName, NodeUID: s.NodeUID,
			ServiceAccountName: s.ServiceAccountName, ServiceAccountUID: s.ServiceAccountUID, MaxExpirationSeconds: s.MaxExpirationSeconds,
			StubPKCS10Request: s.StubPKCS10Request, UnverifiedUserAnnotations: s.UnverifiedUserAnnotations,
		},
	}
}

func stableFromPodRequest(r podRequest) stablePodRequest {
	s := r.Spec
	return &certificatesv1.PodCertificateRequest{
		TypeMeta: r.TypeMeta, ObjectMeta: r.ObjectMeta, Status: certificatesv1.PodCertificateRequestStatus(r.Status),
		Spec: certificatesv1.PodCertificateRequestSpec{
			SignerName: s.SignerName, PodName: s.PodName, PodUID: s.PodUID, NodeName: s.NodeName, NodeUID: s.NodeUID,
			ServiceAccountName: s.ServiceAccountName, ServiceAccountUID: s.ServiceAccountUID, MaxExpirationSeconds: s.MaxExpirationSeconds,
			StubPKCS10Request: s.StubPKCS10Request, UnverifiedUserAnnotations: s.UnverifiedUserAnnotations,
		},
	}
}

func validatePodRequestUpdate(f validation.Field, req *resource.Request, r, old podRequest) {
	// v1 does not show a key that has no stub request, and so would lose it. That must not hold up a deletion.
	keyHidden := len(old.Spec.StubPKCS10Request) == 0 && req.Resource.GroupVersion == certificatesv1.SchemeGroupVersion
	if keyHidden && old.DeletionTimestamp == nil {
		f.Child("spec").Forbidden("a request with pkixPublicKey can be updated only through " + certificatesv1beta1.SchemeGroupVersion.String())
		return
	}
	f.StrictMetaUpdate(r, old)
	if req.Resource.Subresource == "" {
		f.Child("spec").ImmutableInternal(r.Spec, old.Spec)
		return
	}
	validatePodRequestStatus(f.Child("status"), r, old, req.Registry.Now())
	signer := old.Spec.SignerName
	if f.Count() == 0 && !validation.Equal(r.Status, old.Status) && !MayUseSigner(req, req.Registry.Authorizer(), "sign", signer) {
		f.Child("spec", "signerName").Forbidden(fmt.Sprintf(`User %q is not permitted to "sign" for signer %q`, req.User.GetName(), signer))
	}
}
