package resourcequota

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	amounts "k8s.io/apiserver/pkg/quota/v1"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// commit charges a batch of one namespace, with one write for each quota. It refuses the charges that do not fit, in their
// order. A charge is left unfinished only if the leader's context ends, and then it keeps the quotas that it has yet to be added to.
func (e *enforcer) commit(leader *resource.Attributes, batch []*pendingCharge) {
	byQuota := map[string][]*pendingCharge{}
	for _, p := range batch {
		for _, name := range p.quotas {
			byQuota[name] = append(byQuota[name], p)
		}
	}
	if len(byQuota) > 1 {
		e.refuseExcess(leader.Namespace, batch)
	}
	for _, name := range slices.Sorted(maps.Keys(byQuota)) {
		charges := slices.DeleteFunc(byQuota[name], (*pendingCharge).finished)
		refusals, err := e.addToQuota(leader, name, charges)
		if err != nil && leader.Context.Err() != nil {
			return
		}
		for i, p := range charges {
			p.quotas = p.quotas[1:]
			if outcome := cmp.Or(refusals[i], err); outcome != nil || len(p.quotas) == 0 {
				p.finish(outcome)
			}
		}
	}
}

// refuseExcess tries a batch on copies of its quotas, so that a write that one quota will refuse is not first charged to another.
func (e *enforcer) refuseExcess(namespace string, batch []*pendingCharge) {
	copies := map[string]*corev1.ResourceQuota{}
	try := func(p *pendingCharge) error {
		due := map[*corev1.ResourceQuota]corev1.ResourceList{}
		for _, name := range p.quotas {
			if copies[name] == nil {
				stored, err := e.quotas.GetCached(namespace, name)
				if err != nil {
					return err
				}
				if stored == nil {
					continue
				}
				copies[name] = new(*stored) // shallow, since Used is replaced and never edited
			}
			added, err := p.addedUsage(copies[name])
			if err != nil {
				return err
			}
			due[copies[name]] = added
		}
		for q, added := range due {
			q.Status.Used = amounts.Add(q.Status.Used, added)
		}
		return nil
	}
	for _, p := range batch {
		if err := try(p); err != nil {
			p.finish(err)
		}
	}
}

// addToQuota adds to a quota's status the charges that fit, and returns a refusal for each that does not. A quota that is gone refuses none.
func (e *enforcer) addToQuota(leader *resource.Attributes, name string, charges []*pendingCharge) (refusals []error, _ error) {
	refusals = make([]error, len(charges))
	statuses := client.For[*corev1.ResourceQuota](leader.Registry).Subresource("status")
	_, err := statuses.Edit(leader.Context, leader.Namespace, name, func(q *corev1.ResourceQuota) error {
		for i, p := range charges {
			var due corev1.ResourceList
			due, refusals[i] = p.addedUsage(q)
			q.Status.Used = amounts.Add(q.Status.Used, due)
		}
		if !slices.Contains(refusals, nil) {
			return errNothingFits
		}
		return nil
	})
	if apierrors.IsNotFound(err) && e.quotas.Entry(leader.Namespace, name) == nil {
		clear(refusals)
		return refusals, nil
	}
	if errors.Is(err, errNothingFits) {
		return refusals, nil
	}
	return refusals, err
}

var errNothingFits = errors.New("the quota has room for none of the charges")
