// Package authz decides who may do what.
package authz

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/apis/rbac"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
)

// A Chain asks each of its authorizers in turn. Members of system:masters may do anything.
type Chain struct {
	registry *registry.Registry
	rbac     *RBAC
	hook     authorizer.AuthorizerFunc
	dial     egress.Dialer
	log      *slog.Logger
	metrics  *metrics.Metrics
	// links change when the file of --authorization-config does.
	links atomic.Pointer[[]link]
}

// A link is one mode of authorization.
type link interface {
	authorizer.UnconditionalAuthorizer
	list(who user.Info, namespace string) listing
}

func (c *Chain) setLinks(links []link) {
	if c.hook != nil {
		links = slices.Insert(links, 0, link(hookLink{c.hook}))
	}
	c.links.Store(&links)
}

// A hookLink is a program's own authorizer.
type hookLink struct{ authorizer.AuthorizerFunc }

func (hookLink) list(user.Info, string) listing { return unlistable("the program's") }

// always allows everything, or nothing.
type always bool

func (allows always) Authorize(context.Context, authorizer.Attributes) (authorizer.Decision, string, error) {
	if allows {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionNoOpinion, "Everything is forbidden.", nil
}

func (allows always) list(user.Info, string) listing {
	if allows {
		return listing{rules: rbac.Everything()}
	}
	return listing{}
}

// Authorize implements authorizer.UnconditionalAuthorizer.
func (c *Chain) Authorize(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	if slices.Contains(a.GetUser().GetGroups(), user.SystemPrivilegedGroup) {
		return authorizer.DecisionAllow, "", nil
	}
	var reasons []string
	var errs []error
	for _, link := range *c.links.Load() {
		decision, reason, err := link.Authorize(ctx, a)
		if decision != authorizer.DecisionNoOpinion {
			return decision, reason, err
		}
		errs = append(errs, err)
		if reason != "" {
			reasons = append(reasons, reason)
		}
	}
	return authorizer.DecisionNoOpinion, strings.Join(reasons, "\n"), utilerrors.NewAggregate(errs)
}

// Require returns nil if the user may do what a describes, and otherwise the error to answer with.
func Require(ctx context.Context, auth authorizer.UnconditionalAuthorizer, a authorizer.Attributes) error {
	decision, reason, err := auth.Authorize(ctx, a)
	return Refusal(a, decision, reason, err)
}

// Refusal returns the error with which to answer an authorizer's result, or nil if that allows the request.
func Refusal(a authorizer.Attributes, decision authorizer.Decision, reason string, err error) error {
	switch {
	case decision == authorizer.DecisionAllow:
		return nil
	case err != nil:
		return request.Failure{Cause: err}
	}
	return Forbidden(a, reason)
}

// Forbidden returns the refusal of what a describes.
func Forbidden(a authorizer.Attributes, reason string) error {
	message := fmt.Sprintf("User %q cannot %s ", a.GetUser().GetName(), a.GetVerb())
	resource := strings.TrimSuffix(a.GetResource()+"/"+a.GetSubresource(), "/")
	switch {
	case !a.IsResourceRequest():
		message += fmt.Sprintf("path %q", a.GetPath())
	case a.GetNamespace() == "":
		message += fmt.Sprintf("resource %q in API group %q at the cluster scope", resource, a.GetAPIGroup())
	default:
		message += fmt.Sprintf("resource %q in API group %q in the namespace %q", resource, a.GetAPIGroup(), a.GetNamespace())
	}
	// The message repeats what the client sent, and a browser may show it.
	message = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(message)
	if reason != "" {
		message += ": " + reason
	}
	return apierrors.NewForbidden(schema.GroupResource{Group: a.GetAPIGroup(), Resource: a.GetResource()}, a.GetName(), errors.New(message))
}
