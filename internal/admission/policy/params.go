package policy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"weak"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// paramResource returns the served resource of a policy's parameters.
func paramResource(reg resource.Registry, kind v1.ParamKind) (*resource.Resource, error) {
	gvk := schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind)
	if version := reg.Version(gvk.GroupVersion()); version != nil {
		if res := version.OfKind(gvk.Kind); res != nil && res.Stored() {
			return res, nil
		}
	}
	return nil, fmt.Errorf("failed to find resource referenced by paramKind: '%v'", gvk)
}

// params returns the objects to run a policy with, once each. Without parameters that is one nil.
func params(a *resource.Attributes, res *resource.Resource, ref *v1.ParamRef) ([]runtime.Object, error) {
	if res == nil || ref == nil {
		return []runtime.Object{nil}, nil
	}
	namespace := ref.Namespace
	if res.Namespaced {
		namespace = cmp.Or(namespace, match.Namespace(a))
		if namespace == "" {
			return nil, errors.New("cannot use namespaced paramRef in policy binding that matches cluster-scoped resources")
		}
	} else if namespace != "" {
		return nil, errors.New("paramRef.namespace must not be provided for a cluster-scoped `paramKind`")
	}
	selector, err := metav1.LabelSelectorAsSelector(ref.Selector)
	if err != nil {
		return nil, err
	}
	stored := client.Of[resource.Object](a.Registry, res)
	var entries []*resource.Entry
	if ref.Name == "" {
		entries = stored.Entries(namespace, selector)
	} else if entry := stored.Entry(namespace, ref.Name); entry != nil {
		entries = append(entries, entry)
	}
	if len(entries) == 0 && ptr.Deref(ref.ParameterNotFoundAction, v1.DenyAction) == v1.DenyAction {
		return nil, errors.New("no params found for policy binding with `Deny` parameterNotFoundAction")
	}
	objects := make([]runtime.Object, len(entries))
	for i, entry := range entries {
		objects[i], err = cachedParam(a.Context, res, entry)
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// A param is a parameter as expressions read it. It is shared and never changes.
type param struct {
	name    string
	content map[string]any
	// decodedBy is weak, so that a parameter does not keep an outdated CRD's schemas alive.
	decodedBy weak.Pointer[resource.Resource]
}

// ToUnstructured is what the CEL library looks for. It would copy an Unstructured through JSON for every evaluation.
func (p *param) ToUnstructured() any { return p.content }

// MarshalJSON is never called, but the library heeds ToUnstructured only beside it.
func (p *param) MarshalJSON() ([]byte, error) { return json.Marshal(p.content) }

// GetObjectKind implements runtime.Object.
func (*param) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements runtime.Object.
func (p *param) DeepCopyObject() runtime.Object {
	return &param{name: p.name, content: runtime.DeepCopyJSON(p.content), decodedBy: p.decodedBy}
}

// paramName returns the name of one of the objects that params returned, which is "" for nil.
func paramName(obj runtime.Object) string {
	if obj == nil {
		return ""
	}
	return obj.(*param).name
}

// paramVersions is what an entry keeps for policies. Nearly always, all of them read it through the same resource.
type paramVersions struct {
	first *param

	mu sync.Mutex
	// others are for other versions of the kind, and for a CRD that has changed since first was decoded.
	others map[schema.GroupVersion]*param
}

// cachedParam decodes and converts an entry once for each resource through which it is read.
func cachedParam(ctx context.Context, res *resource.Resource, entry *resource.Entry) (*param, error) {
	versions, err := client.Memo(entry, func() (*paramVersions, error) {
		first, err := decodeParam(ctx, res, entry)
		return &paramVersions{first: first, others: map[schema.GroupVersion]*param{}}, err
	})
	if err != nil {
		return nil, err
	}
	if versions.first.decodedBy.Value() == res {
		return versions.first, nil
	}
	versions.mu.Lock()
	p := versions.others[res.GroupVersion]
	versions.mu.Unlock()
	if p != nil && p.decodedBy.Value() == res {
		return p, nil
	}
	p, err = decodeParam(ctx, res, entry) // without the lock, since it may call a conversion webhook
	if err != nil {
		return nil, err
	}
	versions.mu.Lock()
	defer versions.mu.Unlock()
	versions.others[res.GroupVersion] = p
	return p, nil
}

func decodeParam(ctx context.Context, res *resource.Resource, entry *resource.Entry) (*param, error) {
	obj, err := res.Object(ctx, entry)
	if err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	return &param{name: obj.GetName(), content: content, decodedBy: weak.Make(res)}, err
}
