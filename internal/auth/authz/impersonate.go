package authz

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/request"
)

// Impersonate makes a request that of the user whom its headers name, if its own user may act as every part of them.
// It takes those headers out.
func Impersonate(auth authorizer.UnconditionalAuthorizer, r *request.Request) error {
	wanted := takeImpersonation(r)
	if wanted == nil {
		return nil
	}
	parts := partsOf(wanted)
	if len(parts) == 0 {
		return nil
	}
	constrained := r.Level.Enabled("ConstrainedImpersonation")
	switch {
	case wanted.Name == "" && constrained:
		return apierrors.NewBadRequest(fmt.Sprintf("requested %#v without impersonating a user name", wanted))
	case wanted.Name == "":
		return request.Failure{Cause: fmt.Errorf("requested %v without impersonating a user", asReferences(parts))}
	}
	mode, err := allowedMode(auth, r, wanted, constrained)
	if err != nil {
		return err
	}
	if account := parts[0]; account.Resource == "serviceaccounts" && len(wanted.Groups) == 0 {
		wanted.Groups = serviceaccount.MakeGroupNames(account.Namespace)
	}
	if mode == associatedNode || mode == arbitraryNode {
		wanted.Groups = []string{user.NodesGroup}
	}
	if mode != unconstrained {
		r.ImpersonationConstraint = mode.identityVerb()
	}
	implied := user.AllAuthenticated
	if wanted.Name == user.Anonymous {
		implied = user.AllUnauthenticated
	}
	if !slices.Contains(wanted.Groups, implied) && !slices.Contains(wanted.Groups, user.AllUnauthenticated) {
		wanted.Groups = append(slices.Clip(wanted.Groups), implied)
	}
	r.User, r.Impersonator = wanted, r.User
	return nil
}

// allowedMode returns the first mode in which the request's user may act as wanted, or else the first refusal.
func allowedMode(auth authorizer.UnconditionalAuthorizer, r *request.Request, wanted *user.DefaultInfo, constrained bool) (impersonationMode, error) {
	var refusal error
	if constrained {
		for _, mode := range modesFor(r.User, wanted) {
			err := mode.authorize(auth, r, wanted)
			if err == nil {
				return mode, nil
			}
			refusal = cmp.Or(refusal, err)
		}
	}
	for _, part := range partsOf(wanted) {
		part.User, part.Verb, part.ResourceRequest = r.User, "impersonate", true
		if decision, reason, err := auth.Authorize(r.Context(), part); err != nil || decision != authorizer.DecisionAllow {
			return unconstrained, cmp.Or(refusal, Forbidden(part, reason))
		}
	}
	return unconstrained, nil
}

// takeImpersonation returns nil if there are no such headers.
func takeImpersonation(r *request.Request) (wanted *user.DefaultInfo) {
	for name := range r.Header {
		if !strings.HasPrefix(name, "Impersonate-") {
			continue
		}
		if wanted == nil {
			wanted = &user.DefaultInfo{
				Name: r.Header.Get(authenticationv1.ImpersonateUserHeader), UID: r.Header.Get(authenticationv1.ImpersonateUIDHeader),
				Groups: r.Header[authenticationv1.ImpersonateGroupHeader], Extra: authn.Extras(r.Header, authenticationv1.ImpersonateUserExtraHeaderPrefix),
			}
		}
		delete(r.Header, name)
	}
	return wanted
}

// partsOf returns the resources that stand for a user's name, groups, extras and UID.
func partsOf(who *user.DefaultInfo) (parts []authorizer.AttributesRecord) {
	if namespace, name, err := serviceaccount.SplitUsername(who.Name); err == nil {
		parts = append(parts, authorizer.AttributesRecord{Resource: "serviceaccounts", Namespace: namespace, Name: name})
	} else if who.Name != "" {
		parts = append(parts, authorizer.AttributesRecord{Resource: "users", Name: who.Name})
	}
	for _, group := range who.Groups {
		parts = append(parts, authorizer.AttributesRecord{Resource: "groups", Name: group})
	}
	const group = authenticationv1.GroupName
	for _, key := range slices.Sorted(maps.Keys(who.Extra)) {
		for _, value := range who.Extra[key] {
			parts = append(parts, authorizer.AttributesRecord{APIGroup: group, APIVersion: "v1", Resource: "userextras", Subresource: key, Name: value})
		}
	}
	if who.UID != "" {
		parts = append(parts, authorizer.AttributesRecord{APIGroup: group, APIVersion: "v1", Resource: "uids", Name: who.UID})
	}
	return parts
}

// asReferences returns parts as kube-apiserver's message spells them.
func asReferences(parts []authorizer.AttributesRecord) (references []corev1.ObjectReference) {
	kinds := map[string]string{"groups": "Group", "userextras": "UserExtra", "uids": "UID"}
	for _, part := range parts {
		references = append(references, corev1.ObjectReference{
			Kind: kinds[part.Resource], Name: part.Name, FieldPath: part.Subresource,
			APIVersion: strings.Trim(part.APIGroup+"/"+part.APIVersion, "/"),
		})
	}
	return references
}
