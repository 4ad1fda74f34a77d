// Package authentication holds the kinds of authentication.k8s.io.
package authentication

import (
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/apis/shared/users"
	"github.com/keelson/keelson/internal/resource"
)

// Resources returns the group's resources.
func Resources() []*resource.Resource {
	return []*resource.Resource{selfSubjectReviews(), tokenReviews()}
}

func names(kind, plural string) resource.Names {
	return resource.Names{GroupVersion: authenticationv1.SchemeGroupVersion, Kind: kind, Plural: plural}
}

func selfSubjectReviews() *resource.Resource {
	return resource.Action[*authenticationv1.SelfSubjectReview]{
		OlderVersion: "v1beta1",
		Do: func(req *resource.Request, review *authenticationv1.SelfSubjectReview) (runtime.Object, error) {
			review.ObjectMeta = metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(req.Registry.Now())}
			review.Status.UserInfo = userInfo(req.User)
			return review, nil
		},
	}.Resource(names("SelfSubjectReview", "selfsubjectreviews"))
}

func tokenReviews() *resource.Resource {
	return resource.Action[*authenticationv1.TokenReview]{
		OlderVersion: "v1beta1",
		Prepare: func(_ *resource.Request, review *authenticationv1.TokenReview) error {
			if review.Spec.Token == "" {
				return apierrors.NewBadRequest("token is required for TokenReview in authentication")
			}
			return nil
		},
		Do: func(req *resource.Request, review *authenticationv1.TokenReview) (runtime.Object, error) {
			if found, err := req.Registry.Tokens().ReviewToken(req, review.Spec.Token, review.Spec.Audiences); err != nil {
				review.Status.Authenticated, review.Status.Error = false, err.Error()
			} else {
				review.Status = authenticationv1.TokenReviewStatus{Authenticated: true, User: userInfo(found.User), Audiences: found.Audiences}
			}
			return review, nil
		},
	}.Resource(names("TokenReview", "tokenreviews"))
}

func userInfo(who user.Info) authenticationv1.UserInfo {
	return authenticationv1.UserInfo{
		Username: who.GetName(), UID: who.GetUID(), Groups: who.GetGroups(),
		Extra: users.ConvertExtra[authenticationv1.ExtraValue](who.GetExtra()),
	}
}
