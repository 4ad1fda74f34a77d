package authz

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

const nodeField = "spec.nodeName"

// An object is named by its resource's plural, which is unique among those that a node can be tied to.
type object struct{ resource, namespace, name string }

// nodeGraph finds what ties a node to an object. It keeps no graph: it reads the node's own
// pods from the store's index, and beside each pod keeps only the names that it refers to.
type nodeGraph struct {
	registry    *registry.Registry
	pods        client.Client[*corev1.Pod]
	slices      client.Client[*resourcev1.ResourceSlice]
	attachments client.Client[*storagev1.VolumeAttachment]
	// claims gives, for each bound volume and each Secret of one, the claims that lead to it.
	claims *registry.View[map[object][]object]
}

func newNodeGraph(reg *registry.Registry) *nodeGraph {
	volumes := client.For[*corev1.PersistentVolume](reg)
	return &nodeGraph{
		registry: reg, pods: client.For[*corev1.Pod](reg),
		slices: client.For[*resourcev1.ResourceSlice](reg), attachments: client.For[*storagev1.VolumeAttachment](reg),
		claims: registry.NewView(reg, func() (map[object][]object, error) {
			claims := map[object][]object{}
			for _, entry := range volumes.Entries("", nil) {
				bound, err := client.Derive(volumes, entry, boundVolumeOf)
				if err != nil {
					return nil, err
				}
				for _, reached := range bound.reaches {
					claims[reached] = append(claims[reached], bound.claim)
				}
			}
			return claims, nil
		}, volumes.Resource()),
	}
}

// An attachedNode is the node of a VolumeAttachment.
type attachedNode string

func (n *nodeGraph) related(node string, to object) (bool, error) {
	onNode := func(entry *resource.Entry) bool { return entry != nil && entry.Fields.Get(nodeField) == node }
	switch to.resource {
	case "pods":
		return onNode(n.pods.Entry(to.namespace, to.name)), nil
	case "resourceslices":
		return onNode(n.slices.Entry(to.namespace, to.name)), nil
	case "volumeattachments":
		attached, err := client.Derive(n.attachments, n.attachments.Entry(to.namespace, to.name),
			func(a *storagev1.VolumeAttachment) attachedNode { return attachedNode(a.Spec.NodeName) })
		return string(attached) == node, err
	}
	if used, err := n.podsUse(node, to.namespace, to); used || err != nil || to.resource != "secrets" && to.resource != "persistentvolumes" {
		return used, err
	}
	claims, err := n.claims.Get()
	if len(claims[to]) == 0 {
		return false, err
	}
	return n.podsUse(node, "", claims[to]...)
}

// podsUse reports whether any of a node's pods, in a namespace or in all, refers to any of the objects.
func (n *nodeGraph) podsUse(node, namespace string, objects ...object) (bool, error) {
	onNode := resource.Selection{Resource: n.pods.Resource(), Namespace: namespace, Fields: fields.OneTermEqualSelector(nodeField, node)}
	for _, entry := range n.registry.Select(onNode) {
		used, err := client.Derive(n.pods, entry, referencesOfPod)
		if err != nil || slices.ContainsFunc(used, func(o object) bool { return slices.Contains(objects, o) }) {
			return err == nil, err
		}
	}
	return false, nil
}
