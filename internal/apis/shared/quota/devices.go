package quota

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	amounts "k8s.io/apiserver/pkg/quota/v1"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// devicesAreExtended reports whether claims and the extended resources of Pods draw on the same quota.
func devicesAreExtended(l level.Level) bool { return l.AtLeast(35) && l.Enabled("DRAExtendedResource") }

// isOfClass reports whether a quota's name is that of the extended resource which every device class has.
func isOfClass(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceImplicitExtendedClaimsPerClass)
}

// MeasuresByClass reports whether claims can use a quota's name as the extended resource of a device class.
func MeasuresByClass(l level.Level, name corev1.ResourceName) bool {
	plain, requested := strings.CutPrefix(string(name), requestsPrefix)
	return (isOfClass(name) || requested && isExtended(plain)) && devicesAreExtended(l)
}

func addDevices(usage corev1.ResourceList, reg resource.Registry, claim *resourcev1.ResourceClaim) error {
	extended := corev1.ResourceList{}
	for className, count := range mostDevices(claim) {
		usage[corev1.ResourceName(className+corev1.ResourceClaimsPerClass)] = number(count)
		if !devicesAreExtended(reg.Level()) {
			continue
		}
		extended[corev1.ResourceName(corev1.ResourceImplicitExtendedClaimsPerClass+className)] = number(count)
		class, err := client.For[*resourcev1.DeviceClass](reg).GetCached("", className)
		if err != nil {
			return err
		}
		if class != nil && class.Spec.ExtendedResourceName != nil {
			name := corev1.ResourceName(requestsPrefix + *class.Spec.ExtendedResourceName)
			extended = amounts.Add(extended, corev1.ResourceList{name: number(count)})
		}
	}
	if len(extended) == 0 {
		return nil
	}
	charged, err := chargedToPod(reg, claim)
	for name, amount := range amounts.Mask(amounts.SubtractWithNonNegativeResult(extended, charged), amounts.ResourceNames(extended)) {
		usage[name] = amount
	}
	return err
}

// mostDevices returns the most that a claim could be given of each class.
func mostDevices(claim *resourcev1.ResourceClaim) map[string]int64 {
	total := map[string]int64{}
	for _, request := range claim.Spec.Devices.Requests {
		most := map[string]int64{}
		consider := func(class string, mode resourcev1.DeviceAllocationMode, count int64) {
			if mode == resourcev1.DeviceAllocationModeAll {
				count = resourcev1.AllocationResultsMaxSize
			}
			most[class] = max(most[class], count)
		}
		if exact := request.Exactly; exact != nil {
			consider(exact.DeviceClassName, exact.AllocationMode, exact.Count)
		}
		for _, option := range request.FirstAvailable {
			consider(option.DeviceClassName, option.AllocationMode, option.Count)
		}
		for class, count := range most {
			total[class] += min(count, math.MaxInt64-total[class])
		}
	}
	return total
}

// chargedToPod returns the usage of the Pod for whose extended resources the scheduler made a claim, and otherwise nil.
// The Pod has been charged for those devices already.
func chargedToPod(reg resource.Registry, claim *resourcev1.ResourceClaim) (corev1.ResourceList, error) {
	owner := metav1.GetControllerOfNoCopy(claim)
	if claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation] != "true" || owner == nil || owner.APIVersion != "v1" || owner.Kind != "Pod" {
		return nil, nil
	}
	pod, err := client.For[*corev1.Pod](reg).GetCached(claim.Namespace, owner.Name)
	if err != nil || pod == nil || pod.UID != owner.UID {
		return nil, err
	}
	if status := pod.Status.ExtendedResourceClaimStatus; status != nil && status.ResourceClaimName != claim.Name {
		return nil, nil
	}
	usage := corev1.ResourceList{}
	addPod(usage, reg, pod)
	return usage, nil
}
