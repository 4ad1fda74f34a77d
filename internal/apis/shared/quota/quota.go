// Package quota works out what objects use of a ResourceQuota.
package quota

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"
	amounts "k8s.io/apiserver/pkg/quota/v1"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
)

// Counted reports whether quotas apply to a resource.
func Counted(r *resource.Resource) bool {
	group := r.GroupVersion.Group
	return r.Namespaced && r.Stored() && (r.Plural != "events" || group != "" && group != "events.k8s.io")
}

// Measures reports whether a resource's objects can use something that a quota names.
func Measures(l level.Level, gr schema.GroupResource, name corev1.ResourceName) bool {
	if slices.Contains(counters(gr), name) {
		return true
	}
	switch gr {
	case corev1.Resource("pods"):
		return isPodAmount(name) || devicesAreExtended(l) && isOfClass(name)
	case corev1.Resource("services"):
		return name == corev1.ResourceServicesNodePorts || name == corev1.ResourceServicesLoadBalancers
	case corev1.Resource("persistentvolumeclaims"):
		_, ofClass, _ := strings.Cut(string(name), storageClassInfix)
		return name == corev1.ResourceRequestsStorage || ofClass == "requests.storage" || ofClass == "persistentvolumeclaims"
	case resourcev1.Resource("resourceclaims"):
		return strings.HasSuffix(string(name), corev1.ResourceClaimsPerClass) || MeasuresByClass(l, name)
	}
	return false
}

// counters returns the names under which each of a resource's objects counts as one.
func counters(gr schema.GroupResource) []corev1.ResourceName {
	names := []corev1.ResourceName{corev1.ResourceName("count/" + gr.String())}
	switch gr.String() {
	case "configmaps", "persistentvolumeclaims", "replicationcontrollers", "resourcequotas", "secrets", "services":
		names = append(names, corev1.ResourceName(gr.Resource))
	}
	return names
}

// Usage returns what one object of a resource uses now.
func Usage(ctx context.Context, reg resource.Registry, r *resource.Resource, obj resource.Object) (corev1.ResourceList, error) {
	usage := counts(r.GroupResource(), 1)
	switch obj := obj.(type) {
	case *corev1.Pod:
		addPod(usage, reg, obj)
	case *corev1.Service:
		addService(usage, obj)
	case *corev1.PersistentVolumeClaim:
		addVolumeClaim(usage, obj)
	}
	if r.GroupResource() != resourcev1.Resource("resourceclaims") {
		return usage, nil
	}
	claim, err := r.Convert(ctx, obj, resourcev1.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	return usage, addDevices(usage, reg, claim.(*resourcev1.ResourceClaim))
}

// Varies reports whether a resource's objects differ in what they use.
func Varies(gr schema.GroupResource) bool {
	return gr == resourcev1.Resource("resourceclaims") ||
		gr.Group == "" && (gr.Resource == "pods" || gr.Resource == "services" || gr.Resource == "persistentvolumeclaims")
}

func counts(gr schema.GroupResource, objects int) corev1.ResourceList {
	usage := corev1.ResourceList{}
	for _, name := range counters(gr) {
		usage[name] = number(objects)
	}
	return usage
}

func number[N int | int64](n N) apiresource.Quantity {
	return *apiresource.NewQuantity(int64(n), apiresource.DecimalSI)
}

// Measured returns the names among limits that a resource's objects can use, in order.
func Measured(l level.Level, gr schema.GroupResource, limits corev1.ResourceList) []corev1.ResourceName {
	names := slices.DeleteFunc(amounts.ResourceNames(limits), func(name corev1.ResourceName) bool { return !Measures(l, gr, name) })
	slices.Sort(names)
	return names
}
