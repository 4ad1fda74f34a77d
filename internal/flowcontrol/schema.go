package flowcontrol

import (
	"fmt"
	"math"
	"slices"
	"strings"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/util/shufflesharding"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/request"
)

// A schema is a FlowSchema.
type schema struct {
	name string
	spec flowcontrolv1.FlowSchemaSpec
	// order sorts schemas as they are matched: by precedence, then by name.
	order string
	// uid is the value of the response's header.
	uid []string
}

func newSchema(flow *flowcontrolv1.FlowSchema) *schema {
	return &schema{flow.Name, flow.Spec, fmt.Sprintf("%05d %s", flow.Spec.MatchingPrecedence, flow.Name), []string{string(flow.UID)}}
}

// subjects returns the names under which the schema is filed: those of its users and
// groups, and the namespaces of its service accounts. Any of them may be "*".
func (s *schema) subjects() (names []string) {
	for _, rule := range s.spec.Rules {
		for _, subject := range rule.Subjects {
			switch {
			case subject.User != nil:
				names = append(names, subject.User.Name)
			case subject.Group != nil:
				names = append(names, subject.Group.Name)
			case subject.ServiceAccount != nil:
				names = append(names, subject.ServiceAccount.Namespace)
			}
		}
	}
	return names
}

// A configuredLevel is a level with the UID of its PriorityLevelConfiguration, as the value of the response's header.
type configuredLevel struct {
	level *level
	uid   []string
}

// A schemaSet is the schemas and levels at one revision.
type schemaSet struct {
	bySubject registry.Index[string, *schema]
	levels    map[string]configuredLevel
}

// newView follows the schemas, and keeps the levels' limits up to date.
func (c *Controller) newView() *registry.View[schemaSet] {
	bySubject := registry.NewIndex[string, *schema](strings.Compare)
	applySchema := func(before, after *schema) {
		if before != nil {
			for _, name := range before.subjects() {
				bySubject.Delete(name, before.order)
			}
		}
		if after != nil {
			for _, name := range after.subjects() {
				bySubject.Set(name, after.order, after)
			}
		}
	}
	// A change to one level changes every level's share of the seats, so it makes levels nil, to be made again.
	var levels map[string]configuredLevel
	priorities := map[string]*flowcontrolv1.PriorityLevelConfiguration{}
	applyLevel := func(before, after *flowcontrolv1.PriorityLevelConfiguration) {
		levels = nil
		if after == nil {
			delete(priorities, before.Name)
		} else {
			priorities[after.Name] = after
		}
	}
	snapshot := func() schemaSet {
		if levels == nil {
			levels = c.configure(priorities)
		}
		return schemaSet{bySubject.Snapshot(), levels}
	}
	flows, configurations := client.For[*flowcontrolv1.FlowSchema](c.registry), client.For[*flowcontrolv1.PriorityLevelConfiguration](c.registry)
	return registry.NewView(c.registry, snapshot,
		registry.Follow(flows.Resource(), client.Compiling(flows, newSchema), applySchema),
		registry.Follow(configurations.Resource(), configurations.DecodeCached, applyLevel))
}

// first returns the first schema that matches a request and whose level exists, or nil.
func (set schemaSet) first(r *request.Request) (first *schema) {
	search := func(subject string) {
		for s := range set.bySubject.In(subject) {
			if first != nil && first.order <= s.order {
				return
			}
			if s.matches(r) && set.levels[s.spec.PriorityLevelConfiguration.Name].level != nil {
				first = s
				return
			}
		}
	}
	search("*")
	search(r.User.GetName())
	for _, group := range r.User.GetGroups() {
		search(group)
	}
	if account, isAccount := strings.CutPrefix(r.User.GetName(), "system:serviceaccount:"); isAccount {
		namespace, _, _ := strings.Cut(account, ":")
		search(namespace)
	}
	return first
}

func (s *schema) matches(r *request.Request) bool {
	for i := range s.spec.Rules {
		if matches(&s.spec.Rules[i], r) {
			return true
		}
	}
	return false
}

// configure gives each level its share of the seats, and returns the levels by name.
func (c *Controller) configure(priorities map[string]*flowcontrolv1.PriorityLevelConfiguration) map[string]configuredLevel {
	c.mu.Lock()
	defer c.mu.Unlock()
	total := 0
	for _, priority := range priorities {
		shares, _ := sharesOf(&priority.Spec)
		total += shares
	}
	for name, l := range c.levels {
		// A level that is gone lets its last requests through.
		l.limits = limits{exempt: true, deleted: true}
		if l.running+l.waiting == 0 && priorities[name] == nil {
			delete(c.levels, name)
		}
	}
	levels := map[string]configuredLevel{}
	for _, priority := range priorities {
		if c.levels[priority.Name] == nil {
			c.levels[priority.Name] = &level{name: priority.Name, queues: map[int]*queue{}}
		}
		c.levels[priority.Name].limits = limitsOf(&priority.Spec, c.config.MaxReading+c.config.MaxMutating, max(total, 1))
		levels[priority.Name] = configuredLevel{c.levels[priority.Name], []string{string(priority.UID)}}
	}
	c.dispatch()
	return levels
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
		l.queueCount, l.queueLength = int(queuing.Queues), int(queuing.QueueLengthLimit)
	}
	return l
}

// classify returns a request's schema and level. The schema is nil if nothing limits the request.
func (c *Controller) classify(r *request.Request) (*schema, configuredLevel) {
	if c.config.Fair {
		set, _ := c.schemas.Get() // a schema that cannot be read matches nothing
		if s := set.first(r); s != nil {
			return s, set.levels[s.spec.PriorityLevelConfiguration.Name]
		}
	}
	switch {
	case slices.Contains(r.User.GetGroups(), user.SystemPrivilegedGroup):
		return nil, configuredLevel{}
	case r.IsReadOnly():
		return &schema{}, configuredLevel{level: c.reading}
	}
	return &schema{}, configuredLevel{level: c.mutating}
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
