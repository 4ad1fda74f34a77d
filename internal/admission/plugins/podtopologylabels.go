package plugins

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// topologyLabels are those of a node's labels that its pods are given. They are all that is kept decoded of the node.
type topologyLabels map[string]string

// podTopologyLabels tells a pod its node's zone and region, when it is created on the node or bound to it.
func podTopologyLabels(in inputs) admission.Plugin {
	nodes := client.For[*corev1.Node](in.Registry)
	return admission.Plugin{Mutate: func(a *resource.Attributes) error {
		var meta *metav1.ObjectMeta
		var node string
		if pod := createdPod(a); pod != nil {
			meta, node = &pod.ObjectMeta, pod.Spec.NodeName
		} else if binding, isBinding := a.Object.(*corev1.Binding); isBinding && is(a, "", "pods/binding") && binding.Target.Kind == "Node" {
			meta, node = &binding.ObjectMeta, binding.Target.Name
		}
		if node == "" {
			return nil
		}
		labels, err := client.Derive(nodes, nodes.Entry("", node), topologyOf)
		for key, value := range labels {
			metav1.SetMetaDataLabel(meta, key, value)
		}
		return err
	}}
}

func topologyOf(node *corev1.Node) topologyLabels {
	labels := topologyLabels{}
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion} {
		if value, found := node.Labels[key]; found {
			labels[key] = value
		}
	}
	return labels
}
