package authz

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/request"
)

// An impersonationMode is a way to impersonate that is granted for some requests only. The impersonator needs
// impersonate:MODE on the identity, in authentication.k8s.io, and impersonate-on:MODE:VERB on the request itself.
type impersonationMode string

const (
	// unconstrained is the plain verb impersonate, which allows every request.
	unconstrained impersonationMode = ""
	// associatedNode is a service account acting as the node that its token names.
	associatedNode impersonationMode = "associated-node"
	arbitraryNode  impersonationMode = "arbitrary-node"
	serviceAccount impersonationMode = "serviceaccount"
	// userInfo is anyone else, and the only mode that may choose groups, extras and a UID.
	userInfo impersonationMode = "user-info"
)

func (m impersonationMode) identityVerb() string { return "impersonate:" + string(m) }

// modesFor returns the modes that could let one user act as another, in the order in which they are tried.
func modesFor(requester user.Info, wanted *user.DefaultInfo) []impersonationMode {
	node, isNode := impersonatedNode(wanted.Name)
	switch {
	case !isNode && !isServiceAccount(wanted.Name):
		return []impersonationMode{userInfo}
	case wanted.UID != "" || len(wanted.Groups) > 0 || len(wanted.Extra) > 0:
		return nil
	case !isNode:
		return []impersonationMode{serviceAccount}
	case isServiceAccount(requester.GetName()) && slices.Equal(requester.GetExtra()[serviceaccount.NodeNameKey], []string{node}):
		return []impersonationMode{associatedNode, arbitraryNode}
	}
	return []impersonationMode{arbitraryNode}
}

func impersonatedNode(username string) (string, bool) {
	name, found := strings.CutPrefix(username, "system:node:")
	return name, found && len(apivalidation.NameIsDNSSubdomain(name, false)) == 0
}

func isServiceAccount(username string) bool {
	_, _, err := serviceaccount.SplitUsername(username)
	return err == nil
}

// An onBehalf is a request as a mode asks about it: with the mode's verb.
type onBehalf struct {
	authorizer.Attributes
	requester user.Info
	mode      impersonationMode
}

func (o onBehalf) GetUser() user.Info { return o.requester }

func (o onBehalf) GetVerb() string {
	return "impersonate-on:" + string(o.mode) + ":" + o.Attributes.GetVerb()
}

// authorize returns the refusal, unless the request's user may make this request as wanted.
func (m impersonationMode) authorize(auth authorizer.UnconditionalAuthorizer, r *request.Request, wanted *user.DefaultInfo) error {
	requester, parts := r.User, partsOf(wanted)
	if node, isNode := impersonatedNode(wanted.Name); isNode {
		parts[0].Resource, parts[0].Name = "nodes", node
	}
	if m == associatedNode {
		// The grant is for whichever node the token names, so authorizers are told neither the node nor the pod.
		parts[0].Name = "*"
		requester = &user.DefaultInfo{Name: r.User.GetName(), UID: r.User.GetUID(), Groups: r.User.GetGroups(), Extra: map[string][]string{
			"authentication.kubernetes.io/associated-node-keys": slices.Sorted(maps.Keys(r.User.GetExtra())),
		}}
	}
	if err := ask(r.Context(), auth, onBehalf{r, requester, m}); err != nil {
		return err
	}
	for i := range parts {
		part := &parts[i]
		part.User, part.Verb, part.ResourceRequest = requester, m.identityVerb(), true
		part.APIGroup, part.APIVersion = authenticationv1.GroupName, "v1"
	}
	for _, resource := range []string{parts[0].Resource, "uids", "groups", "userextras"} {
		ofResource := slices.DeleteFunc(slices.Clone(parts), func(part authorizer.AttributesRecord) bool { return part.Resource != resource })
		if err := askForAll(r.Context(), auth, ofResource); err != nil {
			return err
		}
	}
	return nil
}

// askForAll authorizes the parts of an identity that are of one resource.
func askForAll(ctx context.Context, auth authorizer.UnconditionalAuthorizer, parts []authorizer.AttributesRecord) error {
	for _, part := range parts {
		if err := checkImpersonable(part); err != nil {
			return err
		}
	}
	// For so many, one grant on the name "*" is enough.
	const many = 4
	if len(parts) >= many {
		all := parts[0]
		all.Name = "*"
		if all.Resource == "userextras" {
			all.Subresource = "*"
		}
		if ask(ctx, auth, all) == nil {
			return nil
		}
	}
	for _, part := range parts {
		if err := ask(ctx, auth, part); err != nil {
			return err
		}
	}
	return nil
}

// checkImpersonable refuses the groups and extras that no constrained grant covers.
func checkImpersonable(part authorizer.AttributesRecord) error {
	switch {
	case part.Resource == "groups" && part.Name == "":
		return Forbidden(part, "impersonating the empty string group is not allowed")
	case part.Resource == "groups" && part.Name == user.SystemPrivilegedGroup:
		return Forbidden(part, "impersonating the system:masters group is not allowed")
	case part.Resource != "userextras":
		return nil
	}
	key, value := part.Subresource, part.Name
	part.Subresource, part.Name = "", ""
	malformed := utilvalidation.IsDomainPrefixedPath(field.NewPath("extra", "key"), key).ToAggregate()
	switch {
	case key == "":
		return Forbidden(part, "impersonating the empty string key in extra is not allowed")
	case malformed != nil:
		return Forbidden(part, "impersonating an invalid key in extra is not allowed: "+malformed.Error())
	case key != strings.ToLower(key):
		return Forbidden(part, fmt.Sprintf("impersonating a non-lowercase key in extra is not allowed: %q", key))
	case value == "":
		return Forbidden(part, "impersonating the empty string value in extra is not allowed")
	}
	return nil
}

// ask is Require, except that an authorizer's failure is a refusal too, so that the next mode is tried.
func ask(ctx context.Context, auth authorizer.UnconditionalAuthorizer, a authorizer.Attributes) error {
	decision, reason, err := auth.Authorize(ctx, a)
	if decision == authorizer.DecisionAllow {
		return nil
	}
	if err != nil {
		reason = strings.TrimSuffix(err.Error()+": "+reason, ": ")
	}
	return Forbidden(a, reason)
}
