package quota

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	podresource "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource"
)

const (
	storageClassInfix = ".storageclass.storage.k8s.io/"
	requestsPrefix    = corev1.DefaultResourceRequestsPrefix
	limitsPrefix      = "limits."
)

func isCompute(name string) bool {
	return name == "cpu" || name == "memory" || name == "ephemeral-storage"
}

func isHugePages(name string) bool { return strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) }

func isExtended(name string) bool {
	return strings.Contains(name, "/") && !strings.Contains(name, corev1.ResourceDefaultNamespacePrefix)
}

func isPodAmount(name corev1.ResourceName) bool {
	plain, requested := strings.CutPrefix(string(name), requestsPrefix)
	return name == corev1.ResourcePods || isCompute(plain) || isHugePages(plain) || requested && isExtended(plain) ||
		isCompute(strings.TrimPrefix(string(name), limitsPrefix))
}

// overdueAfter returns the time by which a deleted pod should have ended, and zero for any other.
func overdueAfter(pod *corev1.Pod) time.Time {
	if pod.DeletionTimestamp == nil || pod.DeletionGracePeriodSeconds == nil {
		return time.Time{}
	}
	return pod.DeletionTimestamp.Add(time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second)
}

// addPod adds nothing for a pod that has ended, or should have.
func addPod(usage corev1.ResourceList, reg resource.Registry, pod *corev1.Pod) {
	deadline := overdueAfter(pod)
	overdue := !deadline.IsZero() && reg.Now().After(deadline)
	if overdue || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
		return
	}
	usage[corev1.ResourcePods] = number(1)
	options := podresource.PodResourcesOptions{UseStatusResources: true}
	for name, amount := range podresource.PodRequests(pod, options) {
		if isCompute(string(name)) || isHugePages(string(name)) {
			usage[name], usage[requestsPrefix+name] = amount, amount
		} else if isExtended(string(name)) || devicesAreExtended(reg.Level()) && isOfClass(requestsPrefix+name) {
			usage[requestsPrefix+name] = amount
		}
	}
	for name, amount := range podresource.PodLimits(pod, options) {
		if isCompute(string(name)) {
			usage[limitsPrefix+name] = amount
		}
	}
}

// Unspecified returns the containers that must state an amount for a quota to limit it, and do not.
func Unspecified(pod *corev1.Pod, name corev1.ResourceName) (containers []string) {
	plain, limit := strings.CutPrefix(string(name), limitsPrefix)
	plain = strings.TrimPrefix(plain, requestsPrefix)
	if plain != "cpu" && plain != "memory" || podresource.IsPodLevelResourcesSet(pod) {
		return nil
	}
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		stated := container.Resources.Requests
		if limit {
			stated = container.Resources.Limits
		}
		if _, found := stated[corev1.ResourceName(plain)]; !found {
			containers = append(containers, container.Name)
		}
	}
	slices.Sort(containers)
	return containers
}

func addService(usage corev1.ResourceList, service *corev1.Service) {
	balanced := service.Spec.Type == corev1.ServiceTypeLoadBalancer
	if balanced {
		usage[corev1.ResourceServicesLoadBalancers] = number(1)
	} else if service.Spec.Type != corev1.ServiceTypeNodePort {
		return
	}
	ports := 0
	for _, port := range service.Spec.Ports {
		if !balanced || port.NodePort != 0 || ptr.Deref(service.Spec.AllocateLoadBalancerNodePorts, true) {
			ports++
		}
	}
	usage[corev1.ResourceServicesNodePorts] = number(ports)
}

func addVolumeClaim(usage corev1.ResourceList, claim *corev1.PersistentVolumeClaim) {
	// A failed expansion may have left more allocated than is now requested.
	size := claim.Spec.Resources.Requests.Storage().DeepCopy()
	if allocated := claim.Status.AllocatedResources.Storage(); allocated.Cmp(size) > 0 {
		size = allocated.DeepCopy()
	}
	size.RoundUp(0)
	usage[corev1.ResourceRequestsStorage] = size
	if class := cmp.Or(claim.Annotations[corev1.BetaStorageClassAnnotation], ptr.Deref(claim.Spec.StorageClassName, "")); class != "" {
		prefix := corev1.ResourceName(class + storageClassInfix)
		usage[prefix+corev1.ResourceRequestsStorage], usage[prefix+corev1.ResourcePersistentVolumeClaims] = size, number(1)
	}
}
