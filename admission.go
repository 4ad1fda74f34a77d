package keelson

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/resource"
)

// Admission holds a program's own admission functions. Either may be nil.
//
// They run after the built-in plugins, and before policies, webhooks and quota. They are called
// concurrently, for the server's own writes too, and may be called more than once for a request.
// An error refuses the write: an API error is sent as it is, and any other as 403 Forbidden.
type Admission struct {
	// Mutate may change the write's Object in place. Defaults are filled in afterwards.
	Mutate func(ctx context.Context, w Write) error
	// Validate sees the object as it would be stored, and must not change it.
	Validate func(ctx context.Context, w Write) error
}

// A Write is a request that awaits admission.
type Write struct {
	// Operation is "CREATE", "UPDATE", "DELETE" or "CONNECT". A patch is one of the first two.
	Operation   string
	Resource    schema.GroupVersionResource
	Subresource string
	// Name is empty in Mutate if it is yet to be generated.
	Namespace, Name string
	User            user.Info
	DryRun          bool
	// Object and Old are of k8s.io/api's types, or Unstructured for a custom resource.
	// Object is nil unless creating or updating. Old is nil unless updating or deleting, and must not be changed.
	Object, Old runtime.Object
	// Options are those of the operation, such as *metav1.DeleteOptions or *corev1.PodExecOptions.
	Options runtime.Object
	// Warn sends warnings to the client.
	Warn func(warnings ...string)
}

func (own Admission) plugin() (plugin admission.Plugin) {
	if own.Mutate != nil {
		plugin.Mutate = func(a *resource.Attributes) error {
			err := callHook(own.Mutate, a)
			if err == nil && a.Object != nil {
				a.Resource.Default(a.Object)
			}
			return err
		}
	}
	if own.Validate != nil {
		plugin.Validate = func(a *resource.Attributes) error { return callHook(own.Validate, a) }
	}
	return plugin
}

func callHook(hook func(context.Context, Write) error, a *resource.Attributes) error {
	err := hook(a.Context, Write{
		Operation: string(a.Operation), Resource: a.Resource.GroupVersion.WithResource(a.Resource.Plural), Subresource: a.Resource.Subresource,
		Namespace: a.Namespace, Name: a.Name, User: a.User, DryRun: a.DryRun,
		Object: a.Object, Old: a.Old, Options: a.Options, Warn: a.Notes.Warn,
	})
	if err == nil || errors.As(err, new(apierrors.APIStatus)) {
		return err
	}
	return match.Forbidden(a, err)
}
