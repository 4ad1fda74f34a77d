// Package client is how the server itself reads and writes objects: with Go types, and without HTTP or a cache.
package client

import (
	"context"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A Client is how the server itself uses one resource. Its writes take the
// same path as anyone's, past authorization, and its errors are API errors.
type Client[T resource.Object] struct {
	template resource.Request
}

// For returns a client of the built-in resource whose Go type is T. It panics if there is none.
func For[T resource.Object](reg resource.Registry) Client[T] {
	return Of[T](reg, reg.ResourceOf(reflect.TypeFor[T]().Elem()))
}

// Of returns a client of any resource. T may be Object itself.
func Of[T resource.Object](reg resource.Registry, res *resource.Resource) Client[T] {
	return Client[T]{*resource.ServerRequest(reg, res)}
}

// Resource returns the client's resource.
func (c Client[T]) Resource() *resource.Resource { return c.template.Resource }

// Subresource returns a client whose updates go to a subresource, such as "status".
func (c Client[T]) Subresource(name string) Client[T] {
	c.template.Resource = c.template.Resource.Main().Sub(name)
	return c
}

// WithFieldManager returns a client whose fields are tracked under another name than "kube-apiserver".
func (c Client[T]) WithFieldManager(manager string) Client[T] {
	c.template.UserAgent = manager
	return c
}

// As returns a client whose writes are those of a service account of kube-system, as admission and history see them.
func (c Client[T]) As(account string) Client[T] {
	c.template.User = &user.DefaultInfo{
		Name:   serviceaccount.MakeUsername(metav1.NamespaceSystem, account),
		Groups: append(serviceaccount.MakeGroupNames(metav1.NamespaceSystem), user.AllAuthenticated),
	}
	return c
}

// AsUser is As for a user that is no service account, such as system:kube-scheduler.
func (c Client[T]) AsUser(name string, groups ...string) Client[T] {
	c.template.User = &user.DefaultInfo{Name: name, Groups: append([]string{user.AllAuthenticated}, groups...)}
	return c
}

// Within returns a client whose writes are part of req: they have its user
// and its dry run, and pass no admission of their own.
func (c Client[T]) Within(req *resource.Request) Client[T] {
	c.template.User, c.template.DryRun, c.template.SkipAdmission = req.User, req.DryRun, true
	return c
}

// SkipAdmission returns a client whose writes pass no admission.
func (c Client[T]) SkipAdmission() Client[T] {
	c.template.SkipAdmission = true
	return c
}

// DryRun returns a client whose writes are dry runs, or are not.
func (c Client[T]) DryRun(dry bool) Client[T] {
	c.template.DryRun = dry
	return c
}

func (c Client[T]) request(ctx context.Context, verb resource.Verb, namespace, name string) *resource.Request {
	req := c.template
	req.Context, req.Verb, req.Namespace, req.Name = ctx, verb, namespace, name
	return &req
}

// Entry returns an object's stored form, or nil.
func (c Client[T]) Entry(namespace, name string) *resource.Entry {
	return c.template.Registry.Lookup(c.Resource(), namespace, name)
}

// Entries returns the stored form of a namespace's objects, or of all if that is "". selector may be nil.
func (c Client[T]) Entries(namespace string, selector labels.Selector) []*resource.Entry {
	return c.template.Registry.Select(resource.Selection{Resource: c.Resource(), Namespace: namespace, Labels: selector})
}

// Count returns how many objects there are, in all namespaces.
func (c Client[T]) Count() int {
	return c.template.Registry.Count(c.Resource())
}

// Decode returns an entry's object, which the caller owns.
func (c Client[T]) Decode(ctx context.Context, entry *resource.Entry) (T, error) {
	return c.result(ctx, resource.Result{Entry: entry}, nil)
}

// Get returns an object that the caller owns.
func (c Client[T]) Get(ctx context.Context, namespace, name string) (T, error) {
	entry := c.Entry(namespace, name)
	if entry == nil {
		var none T
		return none, apierrors.NewNotFound(c.Resource().GroupResource(), name)
	}
	return c.result(ctx, resource.Result{Entry: entry}, nil)
}

// List returns objects that the caller owns. Its arguments are those of Entries.
func (c Client[T]) List(ctx context.Context, namespace string, selector labels.Selector) ([]T, error) {
	objects, err := c.Resource().Objects(ctx, c.Entries(namespace, selector)...)
	typed := make([]T, len(objects))
	for i, obj := range objects {
		typed[i] = obj.(T)
	}
	return typed, err
}

// GetCached returns an object that is shared and must not be changed, or nil if there is none.
// It decodes once for each revision and keeps the result, so it is for small, much-read resources.
func (c Client[T]) GetCached(namespace, name string) (T, error) {
	return c.DecodeCached(c.Entry(namespace, name))
}

// ListCached is GetCached for a namespace's objects, or for all if that is "".
func (c Client[T]) ListCached(namespace string) ([]T, error) {
	if c.Count() == 0 {
		return nil, nil
	}
	entries := c.Entries(namespace, nil)
	objects := make([]T, len(entries))
	for i, entry := range entries {
		var err error
		if objects[i], err = c.DecodeCached(entry); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// Derive returns what summarize makes of an entry's object, or the zero value if entry is nil.
// That alone is kept with the entry, under its type, so each summary needs a type of its own.
func Derive[T resource.Object, V any](c Client[T], entry *resource.Entry, summarize func(T) V) (none V, _ error) {
	if entry == nil {
		return none, nil
	}
	return Memo(entry, func() (V, error) {
		obj, err := c.result(context.Background(), resource.Result{Entry: entry}, nil)
		if err != nil {
			return none, err
		}
		return summarize(obj), nil
	})
}

// Deriving returns Derive as a function of the entry alone, for registry.Follow.
func Deriving[T resource.Object, V any](c Client[T], summarize func(T) V) func(*resource.Entry) (V, error) {
	return func(entry *resource.Entry) (V, error) { return Derive(c, entry, summarize) }
}

// Compiling is Deriving for a result that belongs to one view, and so is not kept with the entry. compile is given a shared object.
func Compiling[T resource.Object, V any](c Client[T], compile func(T) V) func(*resource.Entry) (V, error) {
	return func(entry *resource.Entry) (none V, _ error) {
		obj, err := c.DecodeCached(entry)
		if err != nil {
			return none, err
		}
		return compile(obj), nil
	}
}

// DecodeCached decodes an entry as GetCached does.
func (c Client[T]) DecodeCached(entry *resource.Entry) (T, error) {
	return Derive(c, entry, func(obj T) T { return obj })
}

// Create stores a copy of obj.
func (c Client[T]) Create(ctx context.Context, obj T) (T, error) {
	result, err := c.Insert(ctx, obj.DeepCopyObject().(T))
	return c.result(ctx, result, err)
}

// Insert is Create for those who need neither obj again, nor the result decoded.
func (c Client[T]) Insert(ctx context.Context, obj T) (resource.Result, error) {
	obj.GetObjectKind().SetGroupVersionKind(c.Resource().Body)
	c.Resource().Default(obj)
	return c.template.Registry.Create(c.request(ctx, resource.Create, obj.GetNamespace(), ""), obj)
}

// Update changes an object, calling change again whenever it loses a race. An error from change ends it.
func (c Client[T]) Update(ctx context.Context, namespace, name string, change func(obj T) error) (T, error) {
	result, err := c.Edit(ctx, namespace, name, change)
	return c.result(ctx, result, err)
}

// Edit is Update for those who do not need the result decoded.
func (c Client[T]) Edit(ctx context.Context, namespace, name string, change func(obj T) error) (resource.Result, error) {
	req := c.request(ctx, resource.Update, namespace, name)
	return req.Registry.Modify(req, func(obj resource.Object) error { return change(obj.(T)) })
}

// Apply applies a patch in JSON under the client's manager, taking over the fields of others.
func (c Client[T]) Apply(ctx context.Context, namespace, name string, patch []byte) error {
	req := c.request(ctx, resource.Patch, namespace, name)
	req.FieldManager = req.UserAgent
	_, err := req.Registry.Patch(req, types.ApplyYAMLPatchType, patch, true)
	return err
}

// Overwrite is Update without the kind's rules, field tracking or admission, for changes that only the server may make.
func (c Client[T]) Overwrite(ctx context.Context, namespace, name string, change func(obj T) error) (T, error) {
	req := c.request(ctx, resource.Update, namespace, name)
	result, err := req.Registry.Overwrite(req, func(obj resource.Object) error { return change(obj.(T)) })
	return c.result(ctx, result, err)
}

// Delete deletes an object, or marks it for deletion.
func (c Client[T]) Delete(ctx context.Context, namespace, name string, options metav1.DeleteOptions) error {
	req := c.request(ctx, resource.Delete, namespace, name)
	req.DryRun = req.DryRun || len(options.DryRun) > 0
	options.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("DeleteOptions"))
	_, err := c.template.Registry.Delete(req, &options)
	return err
}

func (c Client[T]) result(ctx context.Context, result resource.Result, err error) (T, error) {
	if err == nil && result.Entry != nil {
		result.Object, err = c.Resource().Object(ctx, result.Entry)
	}
	typed, _ := result.Object.(T)
	return typed, err
}

// Memo is Derive for a summary that is made without decoding the whole object.
func Memo[V any](entry *resource.Entry, derive func() (V, error)) (V, error) {
	return mvcc.Memo(entry, derive)
}

// IgnoreLostRace drops an error which says that someone else created, changed or deleted the object first.
// It is for loops that look again after every change.
func IgnoreLostRace(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
