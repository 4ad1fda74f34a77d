package quota

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
)

// Resources returns the served resources whose objects can use something that a quota names, by collection.
func Resources(reg *registry.Registry, q *corev1.ResourceQuota) map[string]*resource.Resource {
	// A custom resource is measured only by a name that spells it out.
	candidates := reg.BuiltIn().Resources()
	for name := range q.Spec.Hard {
		counted, isCount := strings.CutPrefix(string(name), "count/")
		gr := schema.ParseGroupResource(counted)
		group := reg.Group(gr.Group)
		if !isCount || group == nil {
			continue
		}
		for _, version := range group.Versions {
			if r := version.Resource(gr.Resource); r != nil {
				candidates = append(candidates, r)
			}
		}
	}
	resources := map[string]*resource.Resource{}
	for _, r := range candidates {
		if Counted(r) && resources[r.Storage.Collection] == nil && len(Measured(reg.Level(), r.GroupResource(), q.Spec.Hard)) > 0 {
			resources[r.Storage.Collection] = r
		}
	}
	return resources
}

// A Tally keeps what a quota's objects use, by differences. K names an object. It is not safe for concurrent use.
type Tally[K comparable] struct {
	registry resource.Registry
	quota    *corev1.ResourceQuota
	// shares has what each object adds to total.
	shares map[K][]share
	total  corev1.ResourceList
}

type share struct {
	name   corev1.ResourceName
	amount apiresource.Quantity
}

// NewTally returns the tally of a quota that has no objects. A name that none of the resources measures is left out of it.
func NewTally[K comparable](reg resource.Registry, q *corev1.ResourceQuota, resources map[string]*resource.Resource) *Tally[K] {
	t := &Tally[K]{registry: reg, quota: q, shares: map[K][]share{}, total: corev1.ResourceList{}}
	for _, r := range resources {
		for _, name := range Measured(reg.Level(), r.GroupResource(), q.Spec.Hard) {
			t.total[name] = number(0)
		}
	}
	return t
}

// Set counts an object as it is now, in place of what it was. entry is nil if it is gone.
// If it will use less after some time without being written, that time is returned.
func (t *Tally[K]) Set(ctx context.Context, key K, r *resource.Resource, entry *resource.Entry, now time.Time) (expires time.Time, _ error) {
	var usage corev1.ResourceList
	switch gr := r.GroupResource(); {
	case entry == nil:
	case Varies(gr):
		obj, err := r.Object(ctx, entry)
		if err != nil {
			return time.Time{}, err
		}
		if Covers(t.quota, obj) {
			usage, err = Usage(ctx, t.registry, r, obj)
		}
		if err != nil {
			return time.Time{}, err
		}
		if pod, isPod := obj.(*corev1.Pod); isPod && !now.After(overdueAfter(pod)) {
			expires = overdueAfter(pod)
		}
	case len(Scopes(t.quota)) == 0: // only resources that vary can be in a scope
		usage = counts(gr, 1)
	}

	for _, old := range t.shares[key] {
		total := t.total[old.name]
		total.Sub(old.amount)
		t.total[old.name] = total
	}
	delete(t.shares, key)
	for name, amount := range usage {
		if total, limited := t.total[name]; limited {
			total.Add(amount)
			t.total[name] = total
			t.shares[key] = append(t.shares[key], share{name, amount})
		}
	}
	return expires, nil
}

// Used returns what the quota's status.used should be.
func (t *Tally[K]) Used() corev1.ResourceList { return t.total.DeepCopy() }
