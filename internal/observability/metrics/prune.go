package metrics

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
	targetGone := func(t Target) bool {
		if t.Component == "aggregator" {
			return gone(APIServiceOwner, t.Version+"."+t.Group)
		}
		return t.Resource != "" && gone(ResourceOwner, t.Resource+"."+t.Group)
	}
	flowGone := func(schema, level string) bool {
		return gone(FlowSchemaOwner, schema) || gone(PriorityLevelOwner, level)
	}

	m.requests.outcomes.prune(func(o outcome) bool { return targetGone(o.Target) })
	m.requests.longRunning.prune(targetGone)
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
