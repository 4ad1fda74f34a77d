package flowcontrol

import (
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/resource"
)

// Manager owns the fields of the bootstrap objects.
const Manager = "api-priority-and-fairness-config-producer-v1"

const (
	anything = "*"
	// The mandatory schemas and levels have these names.
	exempt   = flowcontrolv1.FlowSchemaNameExempt
	catchAll = flowcontrolv1.FlowSchemaNameCatchAll

	byUser       = flowcontrolv1.FlowDistinguisherMethodByUserType
	byNamespace  = flowcontrolv1.FlowDistinguisherMethodByNamespaceType
	exemptLevel  = flowcontrolv1.PriorityLevelEnablementExempt
	limitedLevel = flowcontrolv1.PriorityLevelEnablementLimited
	queue        = flowcontrolv1.LimitResponseTypeQueue
	reject       = flowcontrolv1.LimitResponseTypeReject
)

type (
	subject       = flowcontrolv1.Subject
	rules         = flowcontrolv1.PolicyRulesWithSubjects
	resourceRules = []flowcontrolv1.ResourcePolicyRule
)

// Bootstrap returns the priority levels and flow schemas that every server has.
func Bootstrap() []resource.Object {
	unlimited := &flowcontrolv1.PriorityLevelConfiguration{ObjectMeta: bootstrapMeta(exempt)}
	unlimited.Spec.Type, unlimited.Spec.Exempt = exemptLevel, &flowcontrolv1.ExemptPriorityLevelConfiguration{}
	defaultLevel(unlimited)

	nodes, system := group(user.NodesGroup), subject{
		Kind:           flowcontrolv1.SubjectKindServiceAccount,
		ServiceAccount: &flowcontrolv1.ServiceAccountSubject{Namespace: metav1.NamespaceSystem, Name: anything},
	}
	manager, scheduler := namedUser(user.KubeControllerManager), namedUser(user.KubeScheduler)
	leases := func(verbs ...string) flowcontrolv1.ResourcePolicyRule {
		return resourceRule(verbs, "coordination.k8s.io", false, "leases")
	}
	mandatory := mandatorySchemas()
	return []resource.Object{
		unlimited,
		catchAllLevel(),
		queueingLevel("system", 30, 33, 64, 6),
		queueingLevel("node-high", 40, 25, 64, 6),
		queueingLevel("leader-election", 10, 0, 16, 4),
		queueingLevel("workload-high", 40, 50, 128, 6),
		queueingLevel("workload-low", 100, 90, 128, 6),
		queueingLevel("global-default", 20, 50, 128, 6),

		mandatory[0],
		mandatory[1],
		newSchema("probes", exempt, 2, "", rules{Subjects: everyone(), NonResourceRules: []flowcontrolv1.NonResourcePolicyRule{
			{Verbs: []string{"get"}, NonResourceURLs: []string{"/healthz", "/readyz", "/livez"}},
		}}),
		newSchema("system-leader-election", "leader-election", 100, byUser, rules{
			Subjects: []subject{manager, scheduler, system}, ResourceRules: resourceRules{leases("get", "create", "update")},
		}),
		newSchema("system-node-high", "node-high", 400, byUser, rules{
			Subjects:      []subject{nodes},
			ResourceRules: resourceRules{resourceRule([]string{anything}, "", true, "nodes", "nodes/status"), leases(anything)},
		}),
		newSchema("system-nodes", "system", 500, byUser, allRequests(nodes)),
		newSchema("kube-controller-manager", "workload-high", 800, byNamespace, allRequests(manager)),
		newSchema("kube-scheduler", "workload-high", 800, byNamespace, allRequests(scheduler)),
		newSchema("kube-system-service-accounts", "workload-high", 900, byNamespace, allRequests(system)),
		newSchema("service-accounts", "workload-low", 9000, byUser, allRequests(group("system:serviceaccounts"))),
		newSchema("global-default", "global-default", 9900, byUser, allRequests(everyone()...)),
	}
}

// mandatorySchemas returns the schemas whose specs cannot be changed.
func mandatorySchemas() []flowSchema {
	return []flowSchema{
		newSchema(exempt, exempt, 1, "", allRequests(group(user.SystemPrivilegedGroup))),
		newSchema(catchAll, catchAll, 10000, byUser, allRequests(everyone()...)),
	}
}

func bootstrapMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Annotations: map[string]string{flowcontrolv1.AutoUpdateAnnotationKey: "true"},
		ManagedFields: []metav1.ManagedFieldsEntry{{Manager: Manager}},
	}
}

func catchAllLevel() priorityLevel {
	return newLevel(catchAll, 5, 0, flowcontrolv1.LimitResponse{Type: reject})
}

func queueingLevel(name string, shares, lendablePercent, queues, handSize int32) priorityLevel {
	return newLevel(name, shares, lendablePercent, flowcontrolv1.LimitResponse{
		Type: queue, Queuing: &flowcontrolv1.QueuingConfiguration{Queues: queues, HandSize: handSize, QueueLengthLimit: 50},
	})
}

func newLevel(name string, shares, lendablePercent int32, response flowcontrolv1.LimitResponse) priorityLevel {
	level := &flowcontrolv1.PriorityLevelConfiguration{ObjectMeta: bootstrapMeta(name)}
	level.Spec.Type = limitedLevel
	level.Spec.Limited = &flowcontrolv1.LimitedPriorityLevelConfiguration{
		NominalConcurrencyShares: &shares, LendablePercent: &lendablePercent, LimitResponse: response,
	}
	return level
}

func newSchema(name, level string, precedence int32, method flowcontrolv1.FlowDistinguisherMethodType, rule rules) flowSchema {
	s := &flowcontrolv1.FlowSchema{ObjectMeta: bootstrapMeta(name)}
	s.Spec.PriorityLevelConfiguration.Name, s.Spec.MatchingPrecedence, s.Spec.Rules = level, precedence, []rules{rule}
	if method != "" {
		s.Spec.DistinguisherMethod = &flowcontrolv1.FlowDistinguisherMethod{Type: method}
	}
	return s
}

func allRequests(subjects ...subject) rules {
	return rules{
		Subjects:         subjects,
		ResourceRules:    resourceRules{resourceRule([]string{anything}, anything, true, anything)},
		NonResourceRules: []flowcontrolv1.NonResourcePolicyRule{{Verbs: []string{anything}, NonResourceURLs: []string{anything}}},
	}
}

func resourceRule(verbs []string, group string, clusterScope bool, resources ...string) flowcontrolv1.ResourcePolicyRule {
	return flowcontrolv1.ResourcePolicyRule{
		Verbs: verbs, APIGroups: []string{group}, Resources: resources, ClusterScope: clusterScope, Namespaces: []string{anything},
	}
}

func everyone() []subject {
	return []subject{group(user.AllUnauthenticated), group(user.AllAuthenticated)}
}

func group(name string) subject {
	return subject{Kind: flowcontrolv1.SubjectKindGroup, Group: &flowcontrolv1.GroupSubject{Name: name}}
}

func namedUser(name string) subject {
	return subject{Kind: flowcontrolv1.SubjectKindUser, User: &flowcontrolv1.UserSubject{Name: name}}
}
