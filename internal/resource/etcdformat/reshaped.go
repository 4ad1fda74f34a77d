package etcdformat

import (
	"cmp"
	"encoding/json"
	"math"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	discoveryv1beta1 "k8s.io/api/discovery/v1beta1"
	extensions "k8s.io/api/extensions/v1beta1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	flowcontrolv1beta2 "k8s.io/api/flowcontrol/v1beta2"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	nodev1alpha1 "k8s.io/api/node/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	rbacv1alpha1 "k8s.io/api/rbac/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/resource"
)

// A reader returns today's form of a value, which is not nil even with an error.
type reader func(format codec.Format, value []byte) (resource.Object, error)

// olderReader returns the reader of a version whose fields differ from the served one's, or nil.
// Where two such versions have the same fields, one Go type stands for both.
func olderReader(kind schema.GroupVersionKind) reader {
	switch kind.GroupVersion().String() + " " + kind.Kind {
	case "apps/v1beta1 Deployment":
		return reshaping(func(from *extensions.Deployment, to *appsv1.Deployment) {
			moveDeployment(from, to)
			orDefault(&to.Spec.RevisionHistoryLimit, 2)
		})
	case "extensions/v1beta1 Deployment":
		return reshaping(moveExtensionsDeployment)
	case "extensions/v1beta1 DaemonSet":
		return reshaping(moveDaemonSet)
	case "extensions/v1beta1 Ingress", "networking.k8s.io/v1beta1 Ingress":
		return reshaping(moveIngress)
	case "discovery.k8s.io/v1beta1 EndpointSlice":
		return reshaping(moveEndpointSlice)
	case "flowcontrol.apiserver.k8s.io/v1beta1 PriorityLevelConfiguration", "flowcontrol.apiserver.k8s.io/v1beta2 PriorityLevelConfiguration":
		return reshaping(func(from *flowcontrolv1beta2.PriorityLevelConfiguration, to *flowcontrolv1.PriorityLevelConfiguration) {
			if limited := from.Spec.Limited; limited != nil && limited.AssuredConcurrencyShares != 0 {
				to.Spec.Limited.NominalConcurrencyShares = &limited.AssuredConcurrencyShares
			}
		})
	case "node.k8s.io/v1alpha1 RuntimeClass":
		return reshaping(func(from *nodev1alpha1.RuntimeClass, to *nodev1.RuntimeClass) {
			to.Handler, to.Overhead, to.Scheduling = from.Spec.RuntimeHandler, (*nodev1.Overhead)(from.Spec.Overhead), (*nodev1.Scheduling)(from.Spec.Scheduling)
		})
	case "rbac.authorization.k8s.io/v1alpha1 Role":
		return reshaping(func(*rbacv1alpha1.Role, *rbacv1.Role) {})
	case "rbac.authorization.k8s.io/v1alpha1 ClusterRole":
		return reshaping(func(*rbacv1alpha1.ClusterRole, *rbacv1.ClusterRole) {})
	case "rbac.authorization.k8s.io/v1alpha1 RoleBinding":
		return reshaping(func(_ *rbacv1alpha1.RoleBinding, to *rbacv1.RoleBinding) { moveSubjects(to.Subjects) })
	case "rbac.authorization.k8s.io/v1alpha1 ClusterRoleBinding":
		return reshaping(func(_ *rbacv1alpha1.ClusterRoleBinding, to *rbacv1.ClusterRoleBinding) { moveSubjects(to.Subjects) })
	}
	return nil
}

type pointerTo[T any] interface {
	*T
	resource.Object
}

// reshaping returns a reader that carries over the fields which kept their names, and leaves the rest to move.
func reshaping[From, To any, F pointerTo[From], T pointerTo[To]](move func(F, T)) reader {
	return func(format codec.Format, value []byte) (resource.Object, error) {
		from, to := F(new(From)), T(new(To))
		if _, err := codec.Decode(format, value, from); err != nil {
			return to, err
		}
		byName, err := json.Marshal(from)
		if err == nil {
			err = json.Unmarshal(byName, to)
		}
		if err == nil {
			move(from, to)
		}
		return to, err
	}
}

func moveDeployment(from *extensions.Deployment, to *appsv1.Deployment) {
	inheritLabels(&to.ObjectMeta, &to.Spec.Selector, &to.Spec.Template)
	if rollback := from.Spec.RollbackTo; rollback != nil {
		metav1.SetMetaDataAnnotation(&to.ObjectMeta, appsv1.DeprecatedRollbackTo, strconv.FormatInt(rollback.Revision, 10))
	}
}

func moveExtensionsDeployment(from *extensions.Deployment, to *appsv1.Deployment) {
	moveDeployment(from, to)
	orDefault(&to.Spec.RevisionHistoryLimit, math.MaxInt32)
	orDefault(&to.Spec.ProgressDeadlineSeconds, math.MaxInt32)
	if strategy := &to.Spec.Strategy; strategy.Type != appsv1.RecreateDeploymentStrategyType {
		orDefault(&strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		orDefault(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
		orDefault(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(1))
	}
}

func moveDaemonSet(from *extensions.DaemonSet, to *appsv1.DaemonSet) {
	inheritLabels(&to.ObjectMeta, &to.Spec.Selector, &to.Spec.Template)
	metav1.SetMetaDataAnnotation(&to.ObjectMeta, appsv1.DeprecatedTemplateGeneration, strconv.FormatInt(from.Spec.TemplateGeneration, 10))
	to.Spec.UpdateStrategy.Type = cmp.Or(to.Spec.UpdateStrategy.Type, appsv1.OnDeleteDaemonSetStrategyType)
}

func moveIngress(from *extensions.Ingress, to *networkingv1.Ingress) {
	if from.Spec.Backend != nil {
		to.Spec.DefaultBackend = new(backendOf(*from.Spec.Backend))
	}
	for i, rule := range from.Spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		for j, path := range rule.HTTP.Paths {
			moved := &to.Spec.Rules[i].HTTP.Paths[j]
			moved.Backend = backendOf(path.Backend)
			orDefault(&moved.PathType, networkingv1.PathTypeImplementationSpecific)
		}
	}
}

func backendOf(from extensions.IngressBackend) networkingv1.IngressBackend {
	to := networkingv1.IngressBackend{Resource: from.Resource}
	if port := from.ServicePort; from.ServiceName != "" || port.IntVal != 0 || port.StrVal != "" {
		to.Service = &networkingv1.IngressServiceBackend{Name: from.ServiceName, Port: networkingv1.ServiceBackendPort{Name: port.StrVal, Number: port.IntVal}}
	}
	return to
}

func moveEndpointSlice(from *discoveryv1beta1.EndpointSlice, to *discoveryv1.EndpointSlice) {
	for i, endpoint := range from.Endpoints {
		moved, topology := &to.Endpoints[i], endpoint.Topology
		if zone, found := topology[corev1.LabelTopologyZone]; found {
			moved.Zone = &zone
			delete(topology, corev1.LabelTopologyZone)
		}
		if moved.NodeName != nil && topology[corev1.LabelHostname] == *moved.NodeName {
			delete(topology, corev1.LabelHostname)
		}
		moved.DeprecatedTopology = topology
	}
}

// moveSubjects gives the user "*" the name that it has had since.
func moveSubjects(subjects []rbacv1.Subject) {
	for i, subject := range subjects {
		if subject.Kind == rbacv1.UserKind && subject.Name == "*" {
			subjects[i].Kind, subjects[i].Name = rbacv1.GroupKind, "system:authenticated"
		}
	}
}
