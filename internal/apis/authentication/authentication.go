// Package authentication holds the kinds of authentication.k8s.io.
package authentication

import (
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/registry"
)

// Resources returns the group's rows. They ask for the authenticator only once requests come.
func Resources(authenticator func() *authn.Authenticator) []*registry.Resource {
	return []*registry.Resource{selfSubjectReviews(), tokenReviews(authenticator)}
}

func names(kind, plural string) registry.Names {
	return registry.Names{GroupVersion: authenticationv1.SchemeGroupVersion, Kind: kind, Plural: plural}
}

func selfSubjectReviews() *registry.Resource {
	return registry.Action[*authenticationv1.SelfSubjectReview]{
		OlderVersion: "v1beta1",
		Do: func(req *registry.Request, review *authenticationv1.SelfSubjectReview) (runtime.Object, error) {
			review.ObjectMeta = metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(req.Registry.Now())}
			review.Status.UserInfo = userInfo(req.User)
			return review, nil
		},
	}.Resource(names("SelfSubjectReview", "selfsubjectreviews"))
}

func tokenReviews(authenticator func() *authn.Authenticator) *registry.Resource {
	return registry.Action[*authenticationv1.TokenReview]{
		OlderVersion: "v1beta1",
		Prepare: func(_ *registry.Request, review *authenticationv1.TokenReview) error {
			if review.Spec.Token == "" {
				return apierrors.NewBadRequest("token is required for TokenReview in authentication")
			}
			return nil
		},
		Do: func(req *registry.Request, review *authenticationv1.TokenReview) (runtime.Object, error) {
			if found, err := authenticator().Review(req.Context, review.Spec.Token, review.Spec.Audiences, nil); err != nil {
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
		Extra: authn.ConvertExtra[authenticationv1.ExtraValue](who.GetExtra()),
	}
}
