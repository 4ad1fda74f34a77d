package registry

import (
	"errors"
	"fmt"
	"math"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"github.com/keelson/keelson/internal/resource/validation"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// ErrNoReplicas says that an object lacks the field that its scale subresource shows.
var ErrNoReplicas = errors.New("the object has no replicas")

// noReplicas stands for absent replicas in a Scale, so that a patch can set them.
const noReplicas = math.MinInt32

// scaleOf returns the Scale of a parent object. r is the scale subresource.
func scaleOf(r *Resource, parent Object) (*autoscalingv1.Scale, error) {
	wanted, present, selector, err := r.Scale.Read(parent)
	if errors.Is(err, ErrNoReplicas) {
		wanted = noReplicas
	} else if err != nil {
		return nil, err
	}
	scale := r.New().(*autoscalingv1.Scale)
	scale.ObjectMeta = metav1.ObjectMeta{
		Name: parent.GetName(), Namespace: parent.GetNamespace(), UID: parent.GetUID(),
		ResourceVersion: parent.GetResourceVersion(), CreationTimestamp: parent.GetCreationTimestamp(),
	}
	scale.Spec.Replicas, scale.Status.Replicas, scale.Status.Selector = wanted, present, selector
	return scale, nil
}

func scaleResult(req *Request, entry *mvcc.Entry) (Result, error) {
	parent, err := req.Resource.Object(req.Context, entry)
	if err != nil {
		return Result{}, err
	}
	scale, err := scaleOf(req.Resource, parent)
	if err == nil && scale.Spec.Replicas == noReplicas {
		err = apierrors.NewInternalError(fmt.Errorf("the spec replicas field %q does not exist", req.Resource.ReplicasPath()))
	}
	return Result{Object: scale}, err
}

// updateScale applies an edit to the Scale of old, and updates old to match. Admission sees only Scales.
func (reg *Registry) updateScale(req *Request, e edit, old Object, current *mvcc.Entry) (Result, error) {
	r := req.Resource
	oldScale, err := scaleOf(r, old)
	if err != nil {
		return Result{}, err
	}
	owners := scaleHandler(r, old)
	if oldScale.ManagedFields, err = owners.ToSubresource(); err != nil {
		return Result{}, err
	}
	edited, err := e.apply(oldScale)
	if err != nil {
		return Result{}, err
	}
	if err := reg.runMutatingAdmission(req, edited, oldScale); err != nil {
		return Result{}, err
	}
	scale := edited.(*autoscalingv1.Scale)
	if scale.Spec.Replicas == noReplicas {
		return Result{}, badRequest("the spec replicas field %q cannot be empty", r.ReplicasPath())
	}
	errs := validation.Run(func(f validation.Field) {
		if r.Dynamic != nil {
			return // the parent's rules are the only ones
		}
		f.Meta(scale, validation.Scope(r.Namespaced), validation.SubdomainName)
		f.Child("spec", "replicas").NonNegative(int64(scale.Spec.Replicas))
	})
	if len(errs) > 0 {
		return Result{}, apierrors.NewInvalid(r.Body.GroupKind(), req.Name, errs)
	}

	if r.Dynamic == nil && scale.UID != "" && scale.UID != old.GetUID() {
		return Result{}, apierrors.NewConflict(schema.GroupResource{Group: r.GroupVersion.Group, Resource: r.Path()}, req.Name,
			fmt.Errorf("Precondition failed: UID in precondition: %v, UID in object meta: %v", scale.UID, old.GetUID())) //nolint:staticcheck // kube-apiserver's words
	}

	obj := old.DeepCopyObject().(Object)
	if err := r.Scale.Write(obj, scale.Spec.Replicas); err != nil {
		return Result{}, err
	}
	if scale.ResourceVersion != "" {
		obj.SetResourceVersion(scale.ResourceVersion)
	}
	managers, err := owners.ToParent(scale.ManagedFields)
	if err != nil {
		return Result{}, err
	}
	obj.SetManagedFields(managers)
	result, err := reg.replace(req, r.Parent, obj, old, current, func() error {
		admitted, err := scaleOf(r, obj)
		if err != nil {
			return err
		}
		oldScale.ManagedFields = nil
		return reg.runValidatingAdmission(req, admitted, oldScale)
	})
	if err != nil || result.Entry == nil {
		return Result{Object: scale}, err
	}
	return scaleResult(req, result.Entry)
}

func (r *Resource) ReplicasPath() string { return "." + strings.Join(r.Scale.ReplicasPath, ".") }

// scaleHandler maps ownership of a parent's replicas to that of its Scale's, and back.
func scaleHandler(r *Resource, parent Object) *managedfields.ScaleHandler {
	paths := managedfields.ResourcePathMappings{r.GroupVersion.String(): FieldPath(r.Scale.ReplicasPath)}
	if r.Dynamic != nil {
		for gv, names := range r.Dynamic.ReplicasPaths {
			paths[gv.String()] = nil
			if names != nil {
				paths[gv.String()] = FieldPath(names)
			}
		}
	} else {
		for _, entry := range parent.GetManagedFields() {
			paths[entry.APIVersion] = FieldPath(r.Scale.ReplicasPath)
		}
	}
	return managedfields.NewScaleHandler(parent.GetManagedFields(), r.GroupVersion, paths)
}
