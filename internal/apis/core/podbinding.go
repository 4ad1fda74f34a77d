package core

import (
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// bindings is the older way to post what pods/binding takes.
func bindings() *resource.Resource {
	return resource.Action[*corev1.Binding]{Do: bind}.Resource(namespaced("Binding", "bindings"))
}

func podBinding() *resource.Resource {
	return resource.Action[*corev1.Binding]{
		Prepare:  func(req *resource.Request, b *corev1.Binding) error { return namesMatch(req, "Binding", b.Name) },
		Do:       bind,
		KeepsUID: true,
	}.Subresource("binding", corev1.SchemeGroupVersion.WithKind("Binding"))
}

func namesMatch(req *resource.Request, kind, name string) error {
	if name != req.Name {
		return apierrors.NewBadRequest("name in URL does not match name in " + kind + " object")
	}
	return nil
}

func bind(req *resource.Request, b *corev1.Binding) (runtime.Object, error) {
	errs := validation.RunAt(req.Level(), func(f validation.Field) {
		if kind := b.Target.Kind; kind != "" && kind != "Node" {
			f.Child("target", "kind").NotSupported(kind, "Node", "<empty>")
		}
		if name := f.Child("target", "name"); name.Present(b.Target.Name) && f.Level().AtLeast(37) {
			name.DNSSubdomain(b.Target.Name)
		}
	})
	if len(errs) > 0 {
		return nil, errs.ToAggregate() // kube-apiserver answers 500 too
	}
	if b.Name == "" {
		return nil, apierrors.NewBadRequest("Name parameter required.")
	}
	if complaints := validation.PathSegmentName(b.Name, false); len(complaints) > 0 {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("Name parameter invalid: %q: %s", b.Name, strings.Join(complaints, ";")))
	}
	_, err := client.For[pod](req.Registry).Within(req).Overwrite(req.Context, req.Namespace, b.Name, func(p pod) error {
		if err := bindable(p, b, req.DryRun); err != nil {
			return err
		}
		p.Spec.NodeName = b.Target.Name
		for key, value := range b.Annotations {
			metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value)
		}
		if req.Level().Enabled("PodTopologyLabelsAdmission") {
			for key, value := range b.Labels {
				metav1.SetMetaDataLabel(&p.ObjectMeta, key, value)
			}
		}
		if req.Level().Enabled("ClearingNominatedNodeNameAfterBinding") {
			p.Status.NominatedNodeName = ""
		}
		setPodCondition(req, p, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue})
		return nil
	})
	return created(), err
}

func created() *metav1.Status {
	return &metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusCreated}
}

func bindable(p pod, b *corev1.Binding, dryRun bool) error {
	prefix := "/registry"
	if dryRun {
		prefix = ""
	}
	stale := func(what, wanted, actual string) error {
		return apierrors.NewConflict(corev1.Resource("pods"), p.Name, fmt.Errorf("StorageError: invalid object, Code: 4, "+
			"Key: %s/pods/%s/%s, ResourceVersion: 0, AdditionalErrorMsg: Precondition failed: "+
			"%s in precondition: %s, %[4]s in object meta: %[6]s", prefix, p.Namespace, p.Name, what, wanted, actual))
	}
	refuse := func(why string) error {
		return apierrors.NewConflict(corev1.Resource("pods/binding"), p.Name, fmt.Errorf("pod %s %s", p.Name, why))
	}
	switch {
	case b.UID != "" && b.UID != p.UID:
		return stale("UID", string(b.UID), string(p.UID))
	case b.ResourceVersion != "" && b.ResourceVersion != p.ResourceVersion:
		return stale("ResourceVersion", b.ResourceVersion, p.ResourceVersion)
	case p.DeletionTimestamp != nil:
		return refuse("is being deleted, cannot be assigned to a host")
	case p.Spec.NodeName != "":
		return refuse(fmt.Sprintf("is already assigned to node %q", p.Spec.NodeName))
	case len(p.Spec.SchedulingGates) > 0:
		return refuse("has non-empty .spec.schedulingGates")
	}
	return nil
}

// setPodCondition adds or replaces a condition, whose time moves only if its status does.
func setPodCondition(req *resource.Request, p pod, condition corev1.PodCondition) {
	condition.LastTransitionTime = metav1.NewTime(req.Registry.Now())
	old := podCondition(p, condition.Type)
	if old == nil {
		p.Status.Conditions = append(p.Status.Conditions, condition)
		return
	}
	if old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	*old = condition
}
