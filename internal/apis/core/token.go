package core

import (
	"cmp"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// The bounds of a TokenRequest's expirationSeconds.
const (
	MinTokenSeconds = 10 * 60
	MaxTokenSeconds = 1 << 32
)

type tokenRequest = *authenticationv1.TokenRequest

func serviceAccountToken() *resource.Resource {
	return resource.Action[tokenRequest]{
		KeepsUID: true,
		Default: func(t tokenRequest) {
			t.Spec.ExpirationSeconds = cmp.Or(t.Spec.ExpirationSeconds, new(int64(60*60)))
		},
		Prepare: func(req *resource.Request, t tokenRequest) error {
			if len(t.Spec.Audiences) == 0 {
				t.Spec.Audiences = slices.Clone(req.Registry.Tokens().Audiences())
			}
			return prepareTokenRequest(req, t)
		},
		Do: func(req *resource.Request, t tokenRequest) (runtime.Object, error) {
			return t, req.Registry.Tokens().IssueToken(req, t)
		},
	}.Subresource("token", authenticationv1.SchemeGroupVersion.WithKind("TokenRequest"))
}

// prepareTokenRequest gives a request the identity of its service account, or refuses it.
func prepareTokenRequest(req *resource.Request, t tokenRequest) error {
	kind := req.Resource.Body.GroupKind()
	if t.Name != "" && t.Name != req.Name {
		return apierrors.NewInvalid(kind, req.Name, field.ErrorList{
			field.Invalid(field.NewPath("metadata", "name"), t.Name, "must match the service account name if specified"),
		})
	}
	if t.Namespace != "" && t.Namespace != req.Namespace {
		return apierrors.NewInvalid(kind, req.Name, field.ErrorList{
			field.Invalid(field.NewPath("metadata", "namespace"), t.Namespace, "must match the service account namespace if specified"),
		})
	}
	account, err := client.For[*corev1.ServiceAccount](req.Registry).Get(req.Context, req.Namespace, req.Name)
	if err != nil {
		return err
	}
	if t.UID != "" && t.UID != account.UID {
		mismatch := fmt.Errorf("the UID in the token request (%s) does not match the UID of the service account (%s)", t.UID, account.UID)
		if req.Level().Enabled("TokenRequestServiceAccountUIDValidation") {
			return apierrors.NewConflict(authenticationv1.Resource(kind.Kind), req.Name, mismatch)
		}
		req.Notes.Warn(mismatch.Error() + " but TokenRequestServiceAccountUIDValidation is not enabled. In the future, this will return a conflict error")
	}
	t.Name, t.Namespace, t.UID = account.Name, account.Namespace, cmp.Or(t.UID, account.UID)
	t.CreationTimestamp, t.Status = metav1.NewTime(req.Registry.Now()), authenticationv1.TokenRequestStatus{}

	life, problem := *t.Spec.ExpirationSeconds, ""
	switch {
	case life < MinTokenSeconds:
		problem = "may not specify a duration less than 10 minutes"
	case life > MaxTokenSeconds:
		problem = "may not specify a duration larger than 2^32 seconds"
	default:
		return nil
	}
	return apierrors.NewInvalid(kind, "", field.ErrorList{field.Invalid(field.NewPath("spec", "expirationSeconds"), life, problem)})
}
