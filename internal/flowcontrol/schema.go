package flowcontrol

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/util/shufflesharding"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/request"
)

// A schema is a FlowSchema whose priority level exists.
type schema struct {
	name  string
	spec  flowcontrolv1.FlowSchemaSpec
	level *level
	// uid and levelUID are the values of the answer's headers.
	uid, levelUID []string
}

// compile brings the levels' limits up to date, and returns the schemas in the order of matching.
func (c *Controller) compile() ([]*schema, error) {
	flows, flowsErr := client.For[*flowcontrolv1.FlowSchema](c.registry).ListCached("")
	priorities, prioritiesErr := client.For[*flowcontrolv1.PriorityLevelConfiguration](c.registry).ListCached("")
	if err := errors.Join(flowsErr, prioritiesErr); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.configure(priorities)
	var schemas []*schema
	for _, flow := range flows {
		for _, priority := range priorities {
			if priority.Name == flow.Spec.PriorityLevelConfiguration.Name {
				schemas = append(schemas, &schema{flow.Name, flow.Spec, c.levels[priority.Name], []string{string(flow.UID)}, []string{string(priority.UID)}})
			}
		}
	}
	slices.SortStableFunc(schemas, func(a, b *schema) int { return cmp.Compare(a.spec.MatchingPrecedence, b.spec.MatchingPrecedence) })
	return schemas, nil
}

func (c *Controller) configure(priorities []*flowcontrolv1.PriorityLevelConfiguration) {
	total := 0
	for _, priority := range priorities {
		shares, _ := sharesOf(&priority.Spec)
		total += shares
	}
	for name, l := range c.levels {
		// A level that is gone lets its last requests through.
		l.limits = (limits{exempt: true})
		if l.running+l.waiting == 0 &&
			!slices.ContainsFunc(priorities, func(p *flowcontrolv1.PriorityLevelConfiguration) bool { return p.Name == name }) {
			delete(c.levels, name)
		}
	}
	for _, priority := range priorities {
		if c.levels[priority.Name] == nil {
			c.levels[priority.Name] = &level{name: priority.Name, queues: map[int]*queue{}}
		}
		c.levels[priority.Name].limits = limitsOf(&priority.Spec, c.config.MaxReading+c.config.MaxMutating, max(total, 1))
	}
	c.dispatch()
}

func sharesOf(spec *flowcontrolv1.PriorityLevelConfigurationSpec) (shares, lendablePercent int) {
	switch {
	case spec.Limited != nil:
		return int(ptr.Deref(spec.Limited.NominalConcurrencyShares, 0)), int(ptr.Deref(spec.Limited.LendablePercent, 0))
	case spec.Exempt != nil:
		return int(ptr.Deref(spec.Exempt.NominalConcurrencyShares, 0)), int(ptr.Deref(spec.Exempt.LendablePercent, 0))
	}
	return 0, 0
}

func limitsOf(spec *flowcontrolv1.PriorityLevelConfigurationSpec, seats, allShares int) limits {
	shares, lendable := sharesOf(spec)
	l := limits{nominal: (seats*shares + allShares - 1) / allShares, borrowable: math.MaxInt32, exempt: spec.Limited == nil}
	percent := func(share int) int { return (l.nominal*share + 50) / 100 }
	l.lendable = percent(lendable)
	if l.exempt {
		return l
	}
	if limit := spec.Limited.BorrowingLimitPercent; limit != nil {
		l.borrowable = percent(int(*limit))
	}
	if queuing := spec.Limited.LimitResponse.Queuing; queuing != nil {
		// Validation has accepted the sizes. Without a dealer, the level would reject.
		l.dealer, _ = shufflesharding.NewDealer(int(queuing.Queues), int(queuing.HandSize))
		l.queueLength = int(queuing.QueueLengthLimit)
	}
	return l
}

// classify returns a request's schema, or nil if nothing limits it.
func (c *Controller) classify(r *request.Request) *schema {
	if c.config.Fair {
		schemas, _ := c.schemas.Get() // without them, the plain limits hold
		for _, s := range schemas {
			if slices.ContainsFunc(s.spec.Rules, func(rule flowcontrolv1.PolicyRulesWithSubjects) bool { return matches(&rule, r) }) {
				return s
			}
		}
	}
	switch {
	case slices.Contains(r.User.GetGroups(), user.SystemPrivilegedGroup):
		return nil
	case r.IsReadOnly():
		return &schema{level: c.reading}
	}
	return &schema{level: c.mutating}
}

func (s *schema) distinguish(r *request.Request) string {
	switch method := s.spec.DistinguisherMethod; {
	case method == nil:
		return ""
	case method.Type == flowcontrolv1.FlowDistinguisherMethodByNamespaceType:
		return r.Namespace
	}
	return r.User.GetName()
}

func matches(rule *flowcontrolv1.PolicyRulesWithSubjects, r *request.Request) bool {
	if !slices.ContainsFunc(rule.Subjects, func(subject flowcontrolv1.Subject) bool { return isSubject(subject, r.User) }) {
		return false
	}
	if !r.IsResourceRequest() {
		return slices.ContainsFunc(rule.NonResourceRules, func(rule flowcontrolv1.NonResourcePolicyRule) bool {
			return covers(rule.Verbs, r.Verb) && slices.ContainsFunc(rule.NonResourceURLs, func(pattern string) bool {
				below := strings.TrimSuffix(strings.TrimSuffix(pattern, "*"), "/") + "/"
				return pattern == r.URL.Path || strings.HasPrefix(r.URL.Path, below)
			})
		})
	}
	resource := r.Resource
	if r.Subresource != "" {
		resource += "/" + r.Subresource
	}
	return slices.ContainsFunc(rule.ResourceRules, func(rule flowcontrolv1.ResourcePolicyRule) bool {
		return covers(rule.Verbs, r.Verb) && covers(rule.APIGroups, r.Group) && covers(rule.Resources, resource) &&
			(r.Namespace == "" && rule.ClusterScope || r.Namespace != "" && covers(rule.Namespaces, r.Namespace))
	})
}

func isSubject(subject flowcontrolv1.Subject, who user.Info) bool {
	switch {
	case subject.User != nil:
		return subject.User.Name == "*" || subject.User.Name == who.GetName()
	case subject.Group != nil:
		return subject.Group.Name == "*" || slices.Contains(who.GetGroups(), subject.Group.Name)
	case subject.ServiceAccount != nil:
		rest, isAccount := strings.CutPrefix(who.GetName(), "system:serviceaccount:")
		namespace, name, _ := strings.Cut(rest, ":")
		return isAccount && namespace == subject.ServiceAccount.Namespace && (subject.ServiceAccount.Name == "*" || subject.ServiceAccount.Name == name)
	}
	return false
}

func covers(patterns []string, value string) bool {
	return slices.Contains(patterns, "*") || slices.Contains(patterns, value)
}
