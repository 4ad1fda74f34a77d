package plugins

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/resource"
)

const nodeSelectorAnnotation = "scheduler.alpha.kubernetes.io/node-selector"

// podNodeSelector gives new pods their namespace's node selector, and holds them to the labels configured for it.
func podNodeSelector(in inputs) admission.Plugin {
	configured := in.settings.nodeSelectors
	admit := func(a *resource.Attributes, merge bool) error {
		pod := createdPod(a)
		if pod == nil {
			return nil
		}
		namespace, err := match.NamespaceObject(in.Registry, a.Namespace)
		if err != nil {
			return err
		}
		text, annotated := namespace.Annotations[nodeSelectorAnnotation]
		if !annotated {
			text = configured["clusterDefaultNodeSelector"]
		}
		required, err := labels.ConvertSelectorToLabelsMap(text)
		if err != nil {
			return err
		}
		refuse := func(why string) error {
			return apierrors.NewForbidden(corev1.Resource("pods"), pod.Name, errors.New(why))
		}
		if labels.Conflicts(required, pod.Spec.NodeSelector) {
			return refuse("pod node label selector conflicts with its namespace node label selector")
		}
		if merge {
			pod.Spec.NodeSelector = labels.Merge(required, pod.Spec.NodeSelector)
		}
		allowed, err := labels.ConvertSelectorToLabelsMap(configured[a.Namespace])
		if len(allowed) > 0 && !labels.SelectorFromValidatedSet(pod.Spec.NodeSelector).Matches(allowed) {
			return refuse("pod node label selector labels conflict with its namespace whitelist")
		}
		return err
	}
	return admission.Plugin{
		Mutate:   func(a *resource.Attributes) error { return admit(a, true) },
		Validate: func(a *resource.Attributes) error { return admit(a, false) },
	}
}
