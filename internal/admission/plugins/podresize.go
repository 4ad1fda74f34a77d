package plugins

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	podresource "k8s.io/component-helpers/resource"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// podResizeValidator refuses a resize that the pod's node could never carry out.
func podResizeValidator(inputs) admission.Plugin {
	return admission.Plugin{Validate: func(a *resource.Attributes) error {
		pod, _ := changedBoundPod(a)
		if pod == nil || a.Resource.Subresource != "resize" {
			return nil
		}
		node, err := nodeOf(a, pod)
		if err != nil {
			return err
		}
		if system, labelled := node.Labels[corev1.LabelOSStable]; labelled && system != string(corev1.Linux) {
			return refuseResize(a, "UnsupportedPlatform", fmt.Errorf("pod resize is only supported on linux nodes, node %q is %q", node.Name, system))
		}
		options := podresource.PodResourcesOptions{SkipPodLevelResources: !a.Level().Enabled("PodLevelResources")}
		if lacking := shortages(podresource.PodRequests(pod, options), node.Status.Allocatable); lacking != "" {
			return refuseResize(a, "NodeCapacity", fmt.Errorf("node didn't have enough allocatable resources: %s", lacking))
		}
		return nil
	}}
}

func shortages(requested, allocatable corev1.ResourceList) string {
	var lacking []string
	compare := func(name corev1.ResourceName, wanted, available int64) {
		if wanted > available {
			lacking = append(lacking, fmt.Sprintf("%s, requested: %d, allocatable: %d", name, wanted, available))
		}
	}
	compare(corev1.ResourceCPU, requested.Cpu().MilliValue(), allocatable.Cpu().MilliValue())
	compare(corev1.ResourceMemory, requested.Memory().Value(), allocatable.Memory().Value())
	return strings.Join(lacking, "; ")
}

func refuseResize(a *resource.Attributes, cause metav1.CauseType, err error) error {
	refusal := forbidden(a, err)
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: cause}}
	return refusal
}

// nodeDeclaredFeatureValidator refuses a change to a pod that needs a feature which its node has not declared.
func nodeDeclaredFeatureValidator(inputs) admission.Plugin {
	return admission.Plugin{Validate: func(a *resource.Attributes) error {
		pod, old := changedBoundPod(a)
		if pod == nil || a.Resource.Subresource != "" && a.Resource.Subresource != "resize" {
			return nil
		}
		features := nodedeclaredfeatures.DefaultFramework
		needed, err := features.InferForPodUpdate(
			&nodedeclaredfeatures.PodInfo{Spec: &old.Spec, Status: &old.Status},
			&nodedeclaredfeatures.PodInfo{Spec: &pod.Spec, Status: &pod.Status}, a.Level().Release().Version())
		if err != nil || needed.IsEmpty() {
			return err
		}
		node, err := nodeOf(a, pod)
		if err != nil {
			return err
		}
		result, err := features.MatchNode(needed, node)
		if err != nil || result.IsMatch {
			return err
		}
		return forbidden(a, fmt.Errorf("pod update requires features %s which are not available on node %q",
			strings.Join(result.UnsatisfiedRequirements, ", "), node.Name))
	}}
}

// changedBoundPod returns both states of a pod that is on a node, if a write gives it a new generation. Otherwise it returns nil.
func changedBoundPod(a *resource.Attributes) (pod, old *corev1.Pod) {
	pod, isPod := a.Object.(*corev1.Pod)
	old, updating := a.Old.(*corev1.Pod)
	if !isPod || !updating || pod.Spec.NodeName == "" || pod.Generation == old.Generation {
		return nil, nil
	}
	return pod, old
}

// nodeOf refuses the write if the pod's node is missing.
func nodeOf(a *resource.Attributes, pod *corev1.Pod) (*corev1.Node, error) {
	node, err := client.For[*corev1.Node](a.Registry).Get(a.Context, "", pod.Spec.NodeName)
	if apierrors.IsNotFound(err) {
		return nil, forbidden(a, fmt.Errorf("node %q not found", pod.Spec.NodeName))
	}
	return node, err
}
