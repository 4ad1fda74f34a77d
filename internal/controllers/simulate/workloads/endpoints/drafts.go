package endpoints

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/resource/validation"
)

// A draft is a slice on its way to being written. It is the index's own until it is first edited, and has no name if it is new.
type draft struct {
	*slice
	edited bool
}

func (d *draft) edit() *slice {
	if !d.edited {
		d.slice, d.edited = new(*d.slice), true
		d.Endpoints = slices.Clone(d.Endpoints)
	}
	return d.slice
}

func samePorts(a, b []discoveryv1.EndpointPort) bool {
	return slices.EqualFunc(a, b, func(a, b discoveryv1.EndpointPort) bool {
		return ptr.Equal(a.Name, b.Name) && ptr.Equal(a.Port, b.Port) && ptr.Equal(a.Protocol, b.Protocol) && ptr.Equal(a.AppProtocol, b.AppProtocol)
	})
}

func (s *sliceSync) serves(d *draft) bool {
	return slices.Contains(s.service.Spec.IPFamilies, corev1.IPFamily(d.AddressType)) && metav1.IsControlledBy(d, s.service)
}

// review finds the home of each endpoint, and takes out of the slices whatever does not belong there.
func (s *sliceSync) review() {
	for _, d := range s.drafts {
		var kept []discoveryv1.Endpoint
		for _, endpoint := range d.Endpoints {
			e := entry{d.AddressType, ptr.Deref(endpoint.TargetRef, corev1.ObjectReference{}).Name}
			if s.serves(d) && s.wanted[e] != nil && s.ledger.homes[e] == "" {
				s.ledger.homes[e] = d.Name
				kept = append(kept, endpoint)
			}
		}
		if len(kept) < len(d.Endpoints) || !maps.Equal(d.Labels, s.labels) {
			d.edit().Endpoints = kept
		}
	}
}

// place puts each wanted endpoint in a slice: where it is if the ports still fit, and else in one that has room.
func (s *sliceSync) place() {
	byName := make(map[string]*draft, len(s.drafts))
	for _, d := range s.drafts {
		byName[d.Name] = d
	}
	var homeless []entry
	for e, p := range s.wanted {
		if d := byName[s.ledger.homes[e]]; d != nil {
			i := slices.IndexFunc(d.Endpoints, func(other discoveryv1.Endpoint) bool { return other.TargetRef.Name == e.pod })
			if p != nil && samePorts(p.ports, d.Ports) {
				if !validation.Equal(d.Endpoints[i], p.endpoint) {
					d.edit().Endpoints[i] = p.endpoint
				}
				continue
			}
			d.edit()
			d.Endpoints = slices.Delete(d.Endpoints, i, i+1)
		}
		delete(s.ledger.homes, e)
		if p != nil {
			homeless = append(homeless, e)
		}
	}
	slices.SortFunc(homeless, func(a, b entry) int { return cmp.Compare(a.pod, b.pod) })
	for _, e := range homeless {
		p := s.wanted[e]
		home := s.roomFor(e.family, p.ports).edit()
		home.Ports, home.Endpoints = p.ports, append(home.Endpoints, p.endpoint)
	}
}

// roomFor returns a slice for one more endpoint. It prefers one that is being written anyway, and takes an empty one over a new one.
func (s *sliceSync) roomFor(family discoveryv1.AddressType, ports []discoveryv1.EndpointPort) *draft {
	var fitting, empty *draft
	for _, d := range s.drafts {
		switch {
		case d.AddressType != family || len(d.Endpoints) >= sliceCapacity || !s.serves(d):
		case len(d.Endpoints) == 0:
			empty = d
		case samePorts(d.Ports, ports) && (fitting == nil || d.edited && !fitting.edited):
			fitting = d
		}
	}
	if d := cmp.Or(fitting, empty); d != nil {
		return d
	}
	d := &draft{edited: true, slice: &slice{AddressType: family, ObjectMeta: metav1.ObjectMeta{
		Namespace: s.service.Namespace, GenerateName: s.service.Name + "-",
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(s.service, corev1.SchemeGroupVersion.WithKind("Service"))},
	}}}
	s.drafts = append(s.drafts, d)
	return d
}

// write stores the drafts that are edited, and deletes the empty ones. A family with no endpoints keeps a placeholder.
func (s *sliceSync) write(ctx context.Context) error {
	var placeholders []*draft
	for _, family := range s.service.Spec.IPFamilies {
		addressType := discoveryv1.AddressType(family)
		if slices.ContainsFunc(s.drafts, func(d *draft) bool { return d.AddressType == addressType && len(d.Endpoints) > 0 }) {
			continue
		}
		d := s.roomFor(addressType, nil)
		if len(d.Ports) > 0 {
			d.edit().Ports = nil
		}
		placeholders = append(placeholders, d)
	}
	clear(s.ledger.versions)
	for _, d := range s.drafts {
		var err error
		switch {
		case len(d.Endpoints) == 0 && !slices.Contains(placeholders, d):
			err = shared.Delete(ctx, s.writer, d, metav1.DeleteOptions{})
		case d.edited:
			err = s.store(ctx, d)
		default:
			s.ledger.versions[d.Name] = d.ResourceVersion
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sliceSync) store(ctx context.Context, d *draft) (err error) {
	fill := func(stored *slice) {
		stored.Labels, stored.Ports, stored.Endpoints = s.labels, d.Ports, d.Endpoints
		stampChange(&stored.ObjectMeta, s.cluster.Now())
	}
	var stored *slice
	if d.Name == "" {
		fill(d.slice)
		stored, err = s.writer.Create(ctx, d.slice)
	} else {
		stored, err = shared.Update(ctx, s.writer, d, fill)
	}
	if err != nil {
		return err
	}
	// If a webhook has changed the endpoints, the next sync must not rely on them.
	if slices.EqualFunc(stored.Endpoints, d.Endpoints, func(a, b discoveryv1.Endpoint) bool { return ptr.Equal(a.TargetRef, b.TargetRef) }) {
		s.ledger.versions[stored.Name] = stored.ResourceVersion
	}
	for _, endpoint := range d.Endpoints {
		s.ledger.homes[entry{d.AddressType, endpoint.TargetRef.Name}] = stored.Name
	}
	return nil
}
