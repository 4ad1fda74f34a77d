// Package resourcequota charges writes to their namespace's quotas.
//
// A charge is a compare-and-swap on the quota's status, made before the object is stored, so no
// number of writers or servers can exceed a limit. A write that fails afterwards stays charged
// until a controller recomputes the status. Writes that arrive together share one such swap.
package resourcequota

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	amounts "k8s.io/apiserver/pkg/quota/v1"

	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/apis/shared/quota"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

type enforcer struct {
	quotas  client.Client[*corev1.ResourceQuota]
	limited []LimitedResource
	batcher batcher
}

// Validating returns the function that charges a write, or refuses it.
func Validating(reg *registry.Registry, config Configuration) func(*resource.Attributes) error {
	return (&enforcer{quotas: client.For[*corev1.ResourceQuota](reg), limited: config.LimitedResources}).validate
}

// chargeable reports whether a write can use more than was used before it.
func chargeable(a *resource.Attributes) bool {
	if !quota.Counted(a.Resource) {
		return false
	}
	if a.Operation != resource.Updating {
		return a.Operation == resource.Creating && a.Resource.Subresource == ""
	}
	switch obj := a.Object.(type) {
	case *corev1.Pod:
		return a.Resource.Subresource == "resize" ||
			(obj.Spec.ActiveDeadlineSeconds == nil) != (a.Old.(*corev1.Pod).Spec.ActiveDeadlineSeconds == nil)
	case *corev1.PersistentVolumeClaim:
		return true // its status has the allocated size and the current class
	}
	return a.Resource.Subresource == "" && quota.Varies(a.Resource.GroupResource())
}

func (e *enforcer) validate(a *resource.Attributes) error {
	if !chargeable(a) {
		return nil
	}
	quotas, err := e.quotas.ListCached(a.Namespace)
	if err != nil || len(quotas)+len(e.limited) == 0 {
		return err
	}
	usage, err := quota.Usage(a.Context, a.Registry, a.Resource, a.Object)
	if err != nil {
		return err
	}
	b := charge{write: a, usage: usage}
	quotas = slices.DeleteFunc(quotas, func(q *corev1.ResourceQuota) bool { return len(b.limitedBy(q)) == 0 && len(e.limited) == 0 })
	// Nothing is charged until every quota seems to have room.
	var charged []string
	for _, q := range quotas {
		due, err := b.addedUsage(q)
		if err != nil {
			return err
		}
		if len(due) > 0 {
			charged = append(charged, q.Name)
		}
	}
	if err := b.requireCover(e.limited, quotas); err != nil || a.DryRun || len(charged) == 0 {
		return err
	}
	return e.batcher.submit(b, charged, e.commit)
}

// A charge is a write, with all that its object uses.
type charge struct {
	write *resource.Attributes
	usage corev1.ResourceList
}

// limitedBy returns the names by which a quota limits the object.
func (b charge) limitedBy(q *corev1.ResourceQuota) []corev1.ResourceName {
	// The only scope that a claim can be in is that of its VolumeAttributesClass.
	_, isClaim := b.write.Object.(*corev1.PersistentVolumeClaim)
	if isClaim && len(quota.Scopes(q)) > 0 && !b.write.Level().Enabled("VolumeAttributesClass") {
		return nil
	}
	if !quota.Covers(q, b.write.Object) {
		return nil
	}
	return quota.Measured(b.write.Level(), b.write.Resource.GroupResource(), q.Status.Hard)
}

// addedUsage returns what the write adds to a quota's usage, or the refusal if that does not fit.
func (b charge) addedUsage(q *corev1.ResourceQuota) (corev1.ResourceList, error) {
	a, names := b.write, b.limitedBy(q)
	if len(names) == 0 {
		return nil, nil
	}
	if missing := unspecified(a.Object, names); missing != "" {
		return nil, b.refuse("failed quota: %s: must specify %s", q.Name, missing)
	}
	if len(amounts.Mask(q.Status.Used, names)) < len(names) {
		return nil, b.refuse("status unknown for quota: %s, resources: %s", q.Name, joined(names))
	}
	if negative := amounts.IsNegative(b.usage); len(negative) > 0 {
		return nil, b.refuse("quota usage is negative for resource(s): %s", joined(negative))
	}
	due := b.usage
	if a.Old != nil && quota.Covers(q, a.Old) {
		before, err := quota.Usage(a.Context, a.Registry, a.Resource, a.Old)
		if err != nil {
			return nil, err
		}
		due = amounts.SubtractWithNonNegativeResult(due, before)
	}
	due = amounts.RemoveZeros(amounts.Mask(due, names))
	if a.Resource.Subresource == "status" { // which reports what is already in use
		return due, nil
	}
	after := amounts.Mask(amounts.Add(q.Status.Used, due), amounts.ResourceNames(due))
	if fits, exceeded := amounts.LessThanOrEqual(after, q.Status.Hard); !fits {
		return nil, b.refuse("exceeded quota: %s, requested: %s, used: %s, limited: %s",
			q.Name, listed(due, exceeded), listed(q.Status.Used, exceeded), listed(q.Status.Hard, exceeded))
	}
	return due, nil
}

func (b charge) refuse(format string, args ...any) error {
	return match.Forbidden(b.write, fmt.Errorf(format, args...))
}

func unspecified(obj resource.Object, names []corev1.ResourceName) string {
	var missing []string
	if pod, isPod := obj.(*corev1.Pod); isPod {
		for _, name := range names {
			if containers := quota.Unspecified(pod, name); len(containers) > 0 {
				missing = append(missing, fmt.Sprintf("%s for: %s", name, joined(containers)))
			}
		}
	}
	return strings.Join(missing, "; ")
}

func joined[S ~string](names []S) string {
	texts := make([]string, len(names))
	for i, name := range slices.Sorted(slices.Values(names)) {
		texts[i] = string(name)
	}
	return strings.Join(texts, ",")
}

func listed(list corev1.ResourceList, names []corev1.ResourceName) string {
	var pairs []string
	for _, name := range slices.Sorted(slices.Values(names)) {
		amount := list[name]
		pairs = append(pairs, string(name)+"="+amount.String())
	}
	return strings.Join(pairs, ",")
}
