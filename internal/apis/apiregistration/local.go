package apiregistration

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/keelson/keelson/internal/resource"
)

// ManagedLabel marks the APIServices that the server keeps. Its value says when it restores them.
const (
	ManagedLabel   = "kube-aggregator.kubernetes.io/automanaged"
	ManagedOnStart = "onstart"
	ManagedAlways  = "true"
)

// A Priority orders discovery: the higher, the earlier.
type Priority struct{ Group, Version int32 }

// PriorityOf returns the priority that the server gives one of its own group versions.
func PriorityOf(gv schema.GroupVersion) Priority {
	switch gv.String() {
	case "v1":
		return Priority{18000, 1}
	case "apiregistration.k8s.io/v1":
		return Priority{18000, 15}
	case "apps/v1":
		return Priority{17800, 15}
	case "events.k8s.io/v1":
		return Priority{17750, 15}
	case "authentication.k8s.io/v1":
		return Priority{17700, 15}
	case "authorization.k8s.io/v1":
		return Priority{17600, 15}
	case "autoscaling/v2":
		return Priority{17500, 30}
	case "autoscaling/v1":
		return Priority{17500, 15}
	case "batch/v1":
		return Priority{17400, 15}
	case "certificates.k8s.io/v1":
		return Priority{17300, 15}
	case "certificates.k8s.io/v1beta1":
		return Priority{17300, 9}
	case "networking.k8s.io/v1":
		return Priority{17200, 15}
	case "policy/v1":
		return Priority{17100, 15}
	case "rbac.authorization.k8s.io/v1":
		return Priority{17000, 15}
	case "storage.k8s.io/v1":
		return Priority{16800, 15}
	case "admissionregistration.k8s.io/v1", "apiextensions.k8s.io/v1":
		return Priority{16700, 15}
	case "admissionregistration.k8s.io/v1beta1":
		return Priority{16700, 12}
	case "scheduling.k8s.io/v1":
		return Priority{16600, 15}
	case "coordination.k8s.io/v1":
		return Priority{16500, 15}
	case "node.k8s.io/v1":
		return Priority{16300, 15}
	case "discovery.k8s.io/v1":
		return Priority{16200, 15}
	case "resource.k8s.io/v1":
		return Priority{16200, 21}
	case "resource.k8s.io/v1beta2":
		return Priority{16200, 15}
	case "resource.k8s.io/v1beta1":
		return Priority{16200, 9}
	case "storagemigration.k8s.io/v1":
		return Priority{15800, 15}
	case "storagemigration.k8s.io/v1beta1":
		return Priority{15800, 9}
	case "flowcontrol.apiserver.k8s.io/v1":
		return Priority{16100, 21}
	}
	return Priority{1000, 100}
}

// PriorityIn returns the priority that an APIService asks for.
func PriorityIn(s APIService) Priority {
	return Priority{Group: s.Spec.GroupPriorityMinimum, Version: s.Spec.VersionPriority}
}

// Publishes reports whether an APIService's Available condition says the same as another.
func Publishes(s APIService, condition Condition) bool {
	present := Available(s)
	return present.Status == condition.Status && present.Reason == condition.Reason && present.Message == condition.Message
}

// NewLocal returns the APIService of a group version that this server serves. managed is ManagedLabel's value.
func NewLocal(gv schema.GroupVersion, managed string) APIService {
	priority := PriorityOf(gv)
	return &registrationv1.APIService{
		ObjectMeta: metav1.ObjectMeta{Name: NameOf(gv), Labels: map[string]string{ManagedLabel: managed}},
		Spec: registrationv1.APIServiceSpec{
			Group: gv.Group, Version: gv.Version, GroupPriorityMinimum: priority.Group, VersionPriority: priority.Version,
		},
	}
}

// Bootstrap returns the APIServices of a server's built-in resources. This kind's own group has none.
func Bootstrap(fixed *resource.Set) []resource.Object {
	var objects []resource.Object
	for _, group := range fixed.Groups {
		for _, version := range group.Versions {
			if group.Name != registrationv1.GroupName {
				objects = append(objects, NewLocal(version.GroupVersion, ManagedOnStart))
			}
		}
	}
	return objects
}
