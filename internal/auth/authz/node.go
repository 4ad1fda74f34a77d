package authz

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/level"
)

// NodeName returns the node that a user is the kubelet of, and whether the user is a kubelet.
func NodeName(who user.Info) (string, bool) {
	name, prefixed := strings.CutPrefix(who.GetName(), "system:node:")
	return name, prefixed && slices.Contains(who.GetGroups(), user.NodesGroup)
}

// Authorize lets a kubelet reach what its own pods need. What it writes is for NodeRestriction to narrow.
func (n *nodeGraph) Authorize(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	node, isNode := NodeName(a.GetUser())
	switch {
	case isNode && node == "":
		return authorizer.DecisionNoOpinion, fmt.Sprintf("unknown node for user %q", a.GetUser().GetName()), nil
	case !isNode || !a.IsResourceRequest():
		return authorizer.DecisionNoOpinion, "", nil
	}
	asked := nodeRequest{Attributes: a, node: node, graph: n}
	if verdict := asked.decide(); !verdict.allowed {
		return authorizer.DecisionNoOpinion, verdict.reason, verdict.err
	}
	return authorizer.DecisionAllow, "", nil
}

func (*nodeGraph) list(who user.Info, _ string) listing {
	if _, isNode := NodeName(who); isNode {
		return unlistable("node")
	}
	return listing{}
}

type nodeRequest struct {
	authorizer.Attributes
	node  string
	graph *nodeGraph
}

type nodeDecision struct {
	allowed bool
	// reason and err count only if it is not allowed.
	reason string
	err    error
}

func refuse(reason string) nodeDecision { return nodeDecision{reason: reason} }

func (r nodeRequest) enabled(gate level.Gate) bool { return r.graph.level.Enabled(gate) }

func (r nodeRequest) verbIn(verbs ...string) bool { return slices.Contains(verbs, r.GetVerb()) }

// only allows some verbs on one subresource, or on the resource itself if that is "".
func (r nodeRequest) only(subresource string, verbs ...string) bool {
	return r.GetSubresource() == subresource && r.verbIn(verbs...)
}

func (r nodeRequest) decide() nodeDecision {
	switch r.GetAPIGroup() + "/" + r.GetResource() {
	case "/secrets", "/configmaps":
		return r.readMounted()
	case "/persistentvolumeclaims":
		if r.GetSubresource() != "status" {
			return r.getRelated()
		}
		if !r.verbIn("update", "patch") {
			return refuse("can only get/update/patch this type")
		}
		return r.related()
	case "/persistentvolumes", "resource.k8s.io/resourceclaims", "storage.k8s.io/volumeattachments":
		return r.getRelated()
	case "/serviceaccounts":
		return r.serviceAccount()
	case "/nodes":
		return r.ownNode()
	case "/pods":
		return r.pod()
	case "resource.k8s.io/resourceslices":
		return r.resourceSlice()
	case "coordination.k8s.io/leases":
		return r.lease()
	case "storage.k8s.io/csinodes":
		return r.csiNode()
	case "authentication.k8s.io/tokenreviews", "authorization.k8s.io/subjectaccessreviews", "authorization.k8s.io/localsubjectaccessreviews":
		return nodeDecision{allowed: r.only("", "create")}
	case "/services", "storage.k8s.io/csidrivers", "node.k8s.io/runtimeclasses":
		return nodeDecision{allowed: r.only("", "get", "list", "watch")}
	case "/events":
		return nodeDecision{allowed: r.only("", "create", "update", "patch")}
	case "events.k8s.io/events":
		return nodeDecision{allowed: r.graph.level.AtLeast(35) && r.only("", "create", "update", "patch")}
	case "/endpoints":
		return nodeDecision{allowed: r.only("", "get")}
	case "certificates.k8s.io/certificatesigningrequests":
		return nodeDecision{allowed: r.only("", "create", "get", "list", "watch")}
	case "certificates.k8s.io/clustertrustbundles":
		return nodeDecision{allowed: r.enabled("ClusterTrustBundle") && r.only("", "get", "list", "watch")}
	case "certificates.k8s.io/podcertificaterequests":
		return r.podCertificateRequest()
	}
	return nodeDecision{}
}

// related allows a request for one object that the node has to do with.
func (r nodeRequest) related() nodeDecision {
	if r.GetName() == "" {
		return refuse("No Object name found")
	}
	related, err := r.graph.related(r.node, object{r.GetResource(), r.GetNamespace(), r.GetName()})
	return nodeDecision{related && err == nil, fmt.Sprintf("no relationship found between node '%s' and this object", r.node), err}
}

func (r nodeRequest) getRelated() nodeDecision {
	switch {
	case !r.verbIn("get"):
		return refuse("can only get individual resources of this type")
	case r.GetSubresource() != "":
		return refuse("cannot get subresource")
	}
	return r.related()
}

func (r nodeRequest) readMounted() nodeDecision {
	switch {
	case !r.verbIn("get", "list", "watch"):
		return refuse("can only read resources of this type")
	case r.GetSubresource() != "":
		return refuse("cannot read subresource")
	case r.GetNamespace() == "":
		return refuse("can only read namespaced object of this type")
	}
	return r.related()
}

func (r nodeRequest) serviceAccount() nodeDecision {
	switch {
	case r.only("", "get") && !r.enabled("KubeletServiceAccountTokenForCredentialProviders") && !r.enabled("PodCertificateRequest"):
		return refuse("not allowed to get service accounts")
	case r.only("", "get"):
		return r.readMounted()
	case !r.verbIn("create") || r.GetName() == "":
		return refuse("can only create tokens for individual service accounts")
	case r.GetSubresource() != "token":
		return refuse("can only create token subresource of serviceaccount")
	}
	return r.related()
}

func (r nodeRequest) ownNode() nodeDecision {
	switch {
	case !r.only("", "get", "list", "watch"):
		return nodeDecision{allowed: r.only("", "create", "update", "patch") || r.only("status", "update", "patch")}
	case r.GetName() == "":
		return refuse(fmt.Sprintf("node '%s' cannot read all nodes, only its own Node object", r.node))
	}
	return nodeDecision{allowed: r.GetName() == r.node, reason: fmt.Sprintf("node '%s' cannot read '%s', only its own Node object", r.node, r.GetName())}
}

func (r nodeRequest) pod() nodeDecision {
	switch {
	case r.only("", "get"):
		return r.related()
	case !r.only("", "list", "watch"):
		return nodeDecision{allowed: r.only("", "create", "delete") || r.only("status", "update", "patch") || r.only("eviction", "create")}
	case r.selectsOwn():
		return nodeDecision{allowed: true}
	case r.GetName() != "":
		return r.related()
	}
	return refuse("can only list/watch pods with spec.nodeName field selector")
}

func (r nodeRequest) resourceSlice() nodeDecision {
	switch {
	case r.GetSubresource() != "":
		return refuse("cannot authorize ResourceSlice subresources")
	case r.verbIn("get", "update", "patch", "delete"):
		return r.related()
	case r.verbIn("list", "watch", "deletecollection"):
		return nodeDecision{allowed: r.selectsOwn(), reason: "can only list/watch/deletecollection resourceslices with nodeName field selector"}
	}
	return nodeDecision{
		allowed: r.verbIn("create"),
		reason:  "only the following verbs are allowed for a ResourceSlice: get, watch, list, create, update, patch, delete, deletecollection",
	}
}

func (r nodeRequest) podCertificateRequest() nodeDecision {
	switch {
	case !r.enabled("PodCertificateRequest"):
		return nodeDecision{}
	case r.GetSubresource() != "":
		return refuse("nodes may not access the status subresource of PodCertificateRequests")
	case r.verbIn("get"):
		return r.related()
	case r.verbIn("list", "watch"):
		return nodeDecision{allowed: r.selectsOwn(), reason: "can only list/watch podcertificaterequests with nodeName field selector"}
	}
	return nodeDecision{allowed: r.verbIn("create"), reason: fmt.Sprintf("nodes may not %s podcertificaterequests", r.GetVerb())}
}

func (r nodeRequest) selectsOwn() bool {
	requirements, _ := r.GetFieldSelector() // what cannot be read selects nothing
	for _, term := range requirements {
		if term.Field == nodeField && term.Operator == selection.Equals && term.Value == r.node {
			return true
		}
	}
	return false
}

func (r nodeRequest) lease() nodeDecision {
	if r.verbIn("get", "create", "update", "patch", "delete") && r.GetNamespace() != corev1.NamespaceNodeLease {
		return refuse(fmt.Sprintf("can only access leases in the %q system namespace", corev1.NamespaceNodeLease))
	}
	return r.namesake("node lease")
}

func (r nodeRequest) csiNode() nodeDecision {
	if r.verbIn("get", "create", "update", "patch", "delete") && r.GetSubresource() != "" {
		return refuse("cannot authorize CSINode subresources")
	}
	return r.namesake("CSINode")
}

// namesake allows the use of an object that has the node's name. A create has no name yet.
func (r nodeRequest) namesake(noun string) nodeDecision {
	if !r.verbIn("get", "create", "update", "patch", "delete") {
		return refuse("can only get, create, update, patch, or delete a " + noun)
	}
	return nodeDecision{allowed: r.verbIn("create") || r.GetName() == r.node, reason: "can only access " + noun + " with the same name as the requesting node"}
}
