package authz

import (
	"cmp"
	"slices"
	"strings"

	certificatesv1beta1 "k8s.io/api/certificates/v1beta1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

const nodeField = "spec.nodeName"

// An object is named by its resource's plural, which is unique among those that a node can be related to.
type object struct{ resource, namespace, name string }

// nodeGraph finds what relates a node to an object. It keeps no graph: it reads the node's own
// pods from the store's index, and beside each pod keeps only the names that it refers to.
type nodeGraph struct {
	registry    *registry.Registry
	level       level.Level
	pods        client.Client[*corev1.Pod]
	slices      client.Client[*resourcev1.ResourceSlice]
	attachments client.Client[*storagev1.VolumeAttachment]
	// links has, for each claim and each object that it leads to, the volumes through which it does.
	links *registry.View[registry.Index[claimLink, struct{}]]
}

// A claimLink leads from a claim to a volume that is bound to it, or to a Secret of that volume.
type claimLink struct{ claim, to object }

func (l claimLink) compare(other claimLink) int {
	return cmp.Or(l.claim.compare(other.claim), l.to.compare(other.to))
}

func (o object) compare(other object) int {
	return cmp.Or(strings.Compare(o.name, other.name), strings.Compare(o.namespace, other.namespace), strings.Compare(o.resource, other.resource))
}

func newNodeGraph(reg *registry.Registry) *nodeGraph {
	volumes, links := client.For[*corev1.PersistentVolume](reg), registry.NewIndex[claimLink, struct{}](claimLink.compare)
	apply := func(before, after *boundVolume) {
		if before != nil {
			for _, to := range before.reaches {
				links.Delete(claimLink{before.claim, to}, before.name)
			}
		}
		if after != nil {
			for _, to := range after.reaches {
				links.Set(claimLink{after.claim, to}, after.name, struct{}{})
			}
		}
	}
	return &nodeGraph{
		registry: reg, level: reg.Level(), pods: client.For[*corev1.Pod](reg),
		slices: client.For[*resourcev1.ResourceSlice](reg), attachments: client.For[*storagev1.VolumeAttachment](reg),
		links: registry.NewView(reg, links.Snapshot, registry.Follow(volumes.Resource(), client.Deriving(volumes, boundVolumeOf), apply)),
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
	case "podcertificaterequests":
		return onNode(client.For[*certificatesv1beta1.PodCertificateRequest](n.registry).Entry(to.namespace, to.name)), nil
	case "volumeattachments":
		attached, err := client.Derive(n.attachments, n.attachments.Entry(to.namespace, to.name),
			func(a *storagev1.VolumeAttachment) attachedNode { return attachedNode(a.Spec.NodeName) })
		return string(attached) == node, err
	}
	used, err := n.podsUse(node, to.namespace, func(o object) bool { return o == to })
	if used || err != nil || to.resource != "secrets" && to.resource != "persistentvolumes" {
		return used, err
	}
	// The search begins at the node's own claims, since one Secret may serve every volume in the cluster.
	links, unreadable := n.links.Get()
	if links.Len() == 0 {
		return false, unreadable
	}
	used, err = n.podsUse(node, "", func(o object) bool { return o.resource == "persistentvolumeclaims" && links.Has(claimLink{o, to}) })
	if used {
		return true, nil
	}
	return false, cmp.Or(err, unreadable)
}

// podsUse reports whether any of a node's pods, in a namespace or in all, refers to an object that is wanted.
func (n *nodeGraph) podsUse(node, namespace string, wanted func(object) bool) (bool, error) {
	onNode := resource.Selection{Resource: n.pods.Resource(), Namespace: namespace, Fields: fields.OneTermEqualSelector(nodeField, node)}
	for _, entry := range n.registry.Select(onNode) {
		if entry.Unreadable != "" {
			continue // it matches every node, and grants nothing
		}
		used, err := client.Derive(n.pods, entry, referencesOfPod)
		if err != nil || slices.ContainsFunc(used, wanted) {
			return err == nil, err
		}
	}
	return false, nil
}
