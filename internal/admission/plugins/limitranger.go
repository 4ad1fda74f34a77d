package plugins

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// limitRanger gives containers their namespace's default resources, and holds pods and claims to its bounds.
func limitRanger(in inputs) admission.Plugin {
	client := client.For[*corev1.LimitRange](in.Registry)
	rangesFor := func(a *resource.Attributes) ([]*corev1.LimitRange, error) {
		_, isClaim := a.Object.(*corev1.PersistentVolumeClaim)
		limited := createdPod(a) != nil || is(a, "", "pods/resize") || isClaim && a.Resource.Subresource == ""
		// Nothing may stand in the way of removing a finalizer.
		if !limited || a.Old != nil && a.Old.GetDeletionTimestamp() != nil {
			return nil, nil
		}
		return client.ListCached(a.Namespace)
	}
	return admission.Plugin{
		Mutate: func(a *resource.Attributes) error {
			ranges, err := rangesFor(a)
			if pod, isPod := a.Object.(*corev1.Pod); isPod {
				for _, limits := range ranges {
					applyDefaultResources(pod, limits.Spec.Limits)
				}
			}
			return err
		},
		Validate: func(a *resource.Attributes) error {
			ranges, err := rangesFor(a)
			for _, limits := range ranges {
				var b breaches
				for _, item := range limits.Spec.Limits {
					b.object(a.Object, item)
				}
				if len(b) > 0 {
					return forbidden(a, utilerrors.NewAggregate(b))
				}
			}
			return err
		},
	}
}

func applyDefaultResources(pod *corev1.Pod, items []corev1.LimitRangeItem) {
	requests, limits := corev1.ResourceList{}, corev1.ResourceList{}
	for _, item := range items {
		if item.Type == corev1.LimitTypeContainer {
			maps.Copy(requests, item.DefaultRequest)
			maps.Copy(limits, item.Default)
		}
	}
	var notes []string
	fill := func(list *corev1.ResourceList, defaults corev1.ResourceList, what string) {
		var added []string
		for name, amount := range defaults {
			if podspec.Offer(list, name, amount) {
				added = append(added, string(name))
			}
		}
		slices.Sort(added)
		if len(added) > 0 {
			notes = append(notes, strings.Join(added, ", ")+" "+what)
		}
	}
	fillAll := func(containers []corev1.Container, noun string) {
		for i := range containers {
			c := &containers[i]
			fill(&c.Resources.Requests, requests, "request for "+noun+" "+c.Name)
			fill(&c.Resources.Limits, limits, "limit for "+noun+" "+c.Name)
		}
	}
	fillAll(pod.Spec.Containers, "container")
	fillAll(pod.Spec.InitContainers, "init container")
	if len(notes) > 0 {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "kubernetes.io/limit-ranger", "LimitRanger plugin set: "+strings.Join(notes, "; "))
	}
}

// breaches collects the ways in which an object passes the bounds of one LimitRange.
type breaches []error

func (b *breaches) add(format string, args ...any) { *b = append(*b, fmt.Errorf(format, args...)) }

func (b *breaches) object(obj resource.Object, item corev1.LimitRangeItem) {
	pod, isPod := obj.(*corev1.Pod)
	switch {
	case isPod && item.Type == corev1.LimitTypeContainer:
		for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
			b.resources(item, c.Resources.Requests, c.Resources.Limits)
		}
	case isPod && item.Type == corev1.LimitTypePod:
		options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
		b.resources(item, resourcehelper.PodRequests(pod, options), resourcehelper.PodLimits(pod, options))
	case !isPod && item.Type == corev1.LimitTypePersistentVolumeClaim:
		requests := obj.(*corev1.PersistentVolumeClaim).Spec.Resources.Requests
		for name, least := range item.Min {
			b.bound("minimum", item.Type, name, least, amounts{"request", requests}, amounts{})
		}
		for name, most := range item.Max {
			b.bound("maximum", item.Type, name, most, amounts{"request", requests}, amounts{})
		}
	}
}

// amounts are an object's requests or its limits.
type amounts struct {
	noun string
	list corev1.ResourceList
}

func (b *breaches) resources(item corev1.LimitRangeItem, requests, limits corev1.ResourceList) {
	for name, least := range item.Min {
		b.bound("minimum", item.Type, name, least, amounts{"request", requests}, amounts{"limit", limits})
	}
	for name, most := range item.Max {
		b.bound("maximum", item.Type, name, most, amounts{"limit", limits}, amounts{"request", requests})
	}
	for name, most := range item.MaxLimitRequestRatio {
		const rule = "%s max limit to request ratio per %s is %s, but "
		switch request, limit := requests[name], limits[name]; {
		case request.IsZero():
			b.add(rule+"no request is specified or request is 0", name, item.Type, most.String())
		case limit.IsZero():
			b.add(rule+"no limit is specified or limit is 0", name, item.Type, most.String())
		default:
			if ratio := thousandths(limit) / thousandths(request); ratio*1000 > thousandths(most) {
				b.add(rule+"provided ratio is %f", name, item.Type, most.String(), ratio)
			}
		}
	}
}

// thousandths is exact for the amounts in common use, so that a ratio equal to its bound passes.
func thousandths(amount apiresource.Quantity) float64 {
	if amount.Value() > apiresource.MaxMilliValue {
		return float64(amount.Value()) * 1000
	}
	return float64(amount.MilliValue())
}

// bound requires that one amount is set and within a minimum or maximum, and that the other is within it if set.
func (b *breaches) bound(extreme string, per corev1.LimitType, name corev1.ResourceName, bound apiresource.Quantity, needed, optional amounts) {
	const rule = "%s %s usage per %s is %s"
	if _, found := needed.list[name]; !found {
		b.add(rule+".  No %s is specified", extreme, name, per, bound.String(), needed.noun)
		return
	}
	beyond := 1
	if extreme == "minimum" {
		beyond = -1
	}
	for _, each := range [...]amounts{needed, optional} {
		if amount, found := each.list[name]; found && amount.Cmp(bound) == beyond {
			b.add(rule+", but %s is %s", extreme, name, per, bound.String(), each.noun, amount.String())
			return
		}
	}
}
