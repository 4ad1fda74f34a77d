package resource

import (
	"context"
	"reflect"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/level"
)

// A Registry is the server as a kind's rules and admission plugins see it. Package registry implements it, and
// package client gives it Go types. It comes with each Request, so a declaration depends on no running server.
type Registry interface {
	// Level returns the server's release of Kubernetes and its feature gates.
	Level() level.Level
	// Now returns the time by the server's clock.
	Now() time.Time
	// StoreErr returns why the store refuses writes, or nil.
	StoreErr() error

	// ResourceOf returns the built-in resource of a Go struct. It panics if there is none.
	ResourceOf(structType reflect.Type) *Resource
	// Served returns all served resources, and Version those of one group version, or nil.
	Served() *Set
	Version(gv schema.GroupVersion) *Version
	// DefinitionNames is nil in a registry that serves no custom resources.
	DefinitionNames() DefinitionNames
	// Equivalents returns the resources that show the same objects as r in another version.
	Equivalents(r *Resource) []*Resource

	// Lookup, Select and Count read what is stored now. Lookup returns nil for a missing object.
	Lookup(r *Resource, namespace, name string) *Entry
	Select(selection Selection) []*Entry
	Count(r *Resource) int

	// The verbs pass admission, unless the request skips it, but not authorization.
	Get(req *Request, resourceVersion string) (Result, error)
	Create(req *Request, obj Object) (Result, error)
	Patch(req *Request, patchType types.PatchType, patch []byte, force bool) (Result, error)
	Delete(req *Request, options *metav1.DeleteOptions) (Result, error)
	// Modify is an update that calls change on a copy of the stored object, and again whenever it loses a race.
	Modify(req *Request, change func(obj Object) error) (Result, error)
	// Overwrite is Modify without the kind's rules, field tracking or admission.
	Overwrite(req *Request, change func(obj Object) error) (Result, error)
	// PutRecord stores an object under a key, without any rules, whatever is there. It is for the
	// server's own records, which no client sees. It returns no error if another server wrote first.
	PutRecord(record Record) error

	// Admission, Authorizer and Tokens are nil in a registry that was made without them.
	Admission() Admission
	Authorizer() Authorizer
	Tokens() Tokens
}

// A Selection names some objects of a resource. Its zero fields select all.
type Selection struct {
	Resource        *Resource
	Namespace, Name string
	Labels          labels.Selector
	// Fields asks about the fields in entries' headers.
	Fields fields.Selector
}

// A Record is what PutRecord stores.
type Record struct {
	Resource *Resource
	Key      string
	// Object is nil to delete the record.
	Object Object
	// OnlyIfAbsent leaves a record that exists as it is.
	OnlyIfAbsent bool
	// TTL, if set, is how long the record lasts.
	TTL time.Duration
}

// DefinitionNames is an index of the names that CustomResourceDefinitions have been given.
type DefinitionNames interface {
	// Taken reports whether a definition other than the one named except has a name.
	Taken(name ClaimedName, except string) bool
	// Pending returns, in order, the names of a group's definitions whose accepted names or conditions may be out of date.
	Pending(group string) []string
}

// A ClaimedName is a name that only one definition in a group may have. Kinds do not clash with the names of resources.
type ClaimedName struct {
	Group, Name string
	IsKind      bool
}

// An Authorizer decides what users may do. Access reviews and the rules against escalation ask it.
type Authorizer interface {
	authorizer.UnconditionalAuthorizer
	// Require returns the 403 of a request that is not allowed, and otherwise nil.
	Require(ctx context.Context, a authorizer.Attributes) error
	// Rules lists what a user may do in a namespace, as far as the authorizers can tell.
	Rules(who user.Info, namespace string) authorizationv1.SubjectRulesReviewStatus
	// Held returns the rules that RBAC gives a user in a namespace, and why some could not be read.
	Held(who user.Info, namespace string) ([]rbacv1.PolicyRule, []error)
	// RoleRules returns the rules of the role that a binding in a namespace refers to.
	RoleRules(ref rbacv1.RoleRef, namespace string) ([]rbacv1.PolicyRule, error)
}

// Tokens reviews bearer tokens, and issues those of service accounts.
type Tokens interface {
	// ReviewToken returns a token's user and those of the audiences that it is for, or why it is not accepted.
	ReviewToken(req *Request, token string, audiences []string) (*authenticator.Response, error)
	// IssueToken fills in the status of a valid request, whose metadata names the service account.
	IssueToken(req *Request, asked *authenticationv1.TokenRequest) error
	// Audiences returns the names of the API itself.
	Audiences() []string
}
