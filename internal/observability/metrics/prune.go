package metrics

import "k8s.io/apimachinery/pkg/runtime/schema"

// An Owner is an object after which series are named.
type Owner struct {
	Kind OwnerKind
	// Name is "plural.group" for a resource, and "version.group" for an APIService.
	Name string
}

// An OwnerKind says what an Owner is.
type OwnerKind int

// The kinds of owner.
const (
	ResourceOwner OwnerKind = iota
	APIServiceOwner
	FlowSchemaOwner
	PriorityLevelOwner
	MutatingWebhookOwner
	ValidatingWebhookOwner
)

// Prune drops the series whose owners are gone, and asks exists once about each owner.
// It is a sweep, and no reaction to a delete, because a request that outlasts its owner makes the series again.
func (m *Metrics) Prune(exists func(Owner) bool) {
	known := map[Owner]bool{}
	gone := func(kind OwnerKind, name string) bool {
		owner := Owner{kind, name}
		if _, asked := known[owner]; !asked {
			known[owner] = exists(owner)
		}
		return !known[owner]
	}
	resourceGone := func(r schema.GroupResource) bool {
		return r.Resource != "" && gone(ResourceOwner, r.Resource+"."+r.Group)
	}
	targetGone := func(t Target) bool {
		if t.Component == "aggregator" {
			return gone(APIServiceOwner, t.Version+"."+t.Group)
		}
		return resourceGone(schema.GroupResource{Group: t.Group, Resource: t.Resource})
	}
	flowGone := func(flowSchema, level string) bool {
		return gone(FlowSchemaOwner, flowSchema) || gone(PriorityLevelOwner, level)
	}

	m.requests.outcomes.prune(func(o outcome) bool { return targetGone(o.Target) })
	m.requests.longRunning.prune(targetGone)
	m.watches.prune(func(r schema.GroupVersionResource) bool { return resourceGone(r.GroupResource()) })
	m.resources().deprecated.prune(func(d deprecatedUse) bool { return resourceGone(d.GroupResource()) })
	m.resources().conversions.prune(func(c conversion) bool { return gone(ResourceOwner, c.definition) })
	m.resources().etcd.prune(func(e etcdRequest) bool { return resourceGone(e.GroupResource) })
	m.flow.series.prune(func(labels [2]string) bool { return flowGone(labels[0], labels[1]) })
	m.flow.refusals.prune(func(labels [3]string) bool { return flowGone(labels[0], labels[1]) })
	m.unavailable.prune(func(labels [2]string) bool { return gone(APIServiceOwner, labels[0]) })
	m.admission.calls.prune(func(c WebhookCall) bool {
		if c.Mutating {
			return gone(MutatingWebhookOwner, c.Name)
		}
		return gone(ValidatingWebhookOwner, c.Name)
	})
}
