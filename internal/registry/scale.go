package registry

import (
	"errors"
	"fmt"
	"math"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// noReplicas stands for absent replicas in a Scale, so that a patch can set them.
const noReplicas = math.MinInt32

// scaleOf returns the Scale of a parent object. r is the scale subresource.
func scaleOf(r *resource.Resource, parent resource.Object) (*autoscalingv1.Scale, error) {
	wanted, present, selector, err := r.Scale.Read(parent)
	if errors.Is(err, resource.ErrNoReplicas) {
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

func scaleResult(req *resource.Request, entry *mvcc.Entry) (resource.Result, error) {
	parent, err := req.Resource.Object(req.Context, entry)
	if err != nil {
		return resource.Result{}, err
	}
	scale, err := scaleOf(req.Resource, parent)
	if err == nil && scale.Spec.Replicas == noReplicas {
		err = apierrors.NewInternalError(fmt.Errorf("the spec replicas field %q does not exist", req.Resource.ReplicasPath()))
	}
	return resource.Result{Object: scale}, err
}

// updateScale applies an edit to the Scale of old, and updates old to match. Admission sees only Scales.
func (reg *Registry) updateScale(req *resource.Request, e edit, old resource.Object, current *mvcc.Entry) (resource.Result, error) {
	r := req.Resource
	oldScale, err := scaleOf(r, old)
	if err != nil {
		return resource.Result{}, err
	}
	handler := r.ScaleHandler(old)
	if oldScale.ManagedFields, err = handler.ToSubresource(); err != nil {
		return resource.Result{}, err
	}
	edited, err := e.apply(oldScale)
	if err != nil {
		return resource.Result{}, err
	}
	if err := reg.runMutatingAdmission(req, edited, oldScale); err != nil {
		return resource.Result{}, err
	}
	scale := edited.(*autoscalingv1.Scale)
	if scale.Spec.Replicas == noReplicas {
		return resource.Result{}, badRequest("the spec replicas field %q cannot be empty", r.ReplicasPath())
	}
	errs := validation.RunAt(reg.level, func(f validation.Field) {
		if !r.ValidatesScale() {
			return // the parent's rules are the only ones
		}
		f.Meta(scale, validation.Scope(r.Namespaced), validation.SubdomainName)
		f.Child("spec", "replicas").NonNegative(int64(scale.Spec.Replicas))
	})
	if len(errs) > 0 {
		return resource.Result{}, apierrors.NewInvalid(r.Body.GroupKind(), req.Name, errs)
	}

	if r.ValidatesScale() && scale.UID != "" && scale.UID != old.GetUID() {
		return resource.Result{}, apierrors.NewConflict(schema.GroupResource{Group: r.GroupVersion.Group, Resource: r.Path()}, req.Name,
			fmt.Errorf("Precondition failed: UID in precondition: %v, UID in object meta: %v", scale.UID, old.GetUID())) //nolint:staticcheck // kube-apiserver's words
	}

	obj := old.DeepCopyObject().(resource.Object)
	if err := r.Scale.Write(obj, scale.Spec.Replicas); err != nil {
		return resource.Result{}, err
	}
	if scale.ResourceVersion != "" {
		obj.SetResourceVersion(scale.ResourceVersion)
	}
	managers, err := handler.ToParent(scale.ManagedFields)
	if err != nil {
		return resource.Result{}, err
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
		return resource.Result{Object: scale}, err
	}
	return scaleResult(req, result.Entry)
}
