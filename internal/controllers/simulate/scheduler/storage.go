package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/binder"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
)

type (
	claim  = corev1.PersistentVolumeClaim
	volume = corev1.PersistentVolume
)

// A storage knows where a Pod's claims can be had. For a claim that waits for its first consumer,
// it picks a volume or a node to provision on, and leaves the rest to the binder and the provisioner.
type storage struct {
	cluster      *shared.Cluster
	claims       *index.Index[*claim]
	volumes      *index.Index[*volume]
	classes      *index.Index[*storagev1.StorageClass]
	claimWriter  client.Client[*claim]
	volumeWriter client.Client[*volume]

	// The manager's lock guards the rest.
	// available has the volumes that are, by class. reserved has the choices that are being carried out, by claim.
	available workqueue.Index[string]
	reserved  map[workqueue.Key]*reservation
	taken     sets.Set[string]
}

// A volumeChoice is how an unbound claim is to get its volume: it takes one, or else has one made.
type volumeChoice struct {
	claim  *claim
	volume *volume
}

// A reservation holds a choice for as long as any Pod that waits for it.
type reservation struct {
	volume  *volume
	node    string
	holders int
	// asked says that the claim has been seen with the node selected.
	asked bool
}

func newStorage(c *shared.Cluster, changed func(claim workqueue.Key)) *storage {
	s := &storage{
		cluster: c, claims: index.Of[*claim](c), volumes: index.Of[*volume](c), classes: index.Of[*storagev1.StorageClass](c),
		claimWriter: asScheduler(client.For[*claim](c.Registry)), volumeWriter: asScheduler(client.For[*volume](c.Registry)),
	}
	c.OnReset(func() {
		s.available, s.reserved, s.taken = workqueue.Index[string]{}, map[workqueue.Key]*reservation{}, sets.New[string]()
	})
	s.claims.OnChange(func(old, fresh *claim) {
		key := shared.KeyOf(cmp.Or(fresh, old))
		if r := s.reserved[key]; r != nil && fresh != nil && fresh.Annotations[binder.SelectedNodeKey] != "" {
			r.asked = true
		}
		changed(key)
	})
	s.classes.OnChange(func(_, _ *storagev1.StorageClass) { changed(workqueue.Key{}) })
	s.volumes.OnChange(func(old, v *volume) {
		key := shared.KeyOf(cmp.Or(v, old))
		if old != nil {
			s.available.Delete(binder.ClassOfVolume(old), key)
		}
		if v != nil && v.Status.Phase == corev1.VolumeAvailable {
			s.available.Insert(binder.ClassOfVolume(v), key)
		}
		changed(workqueue.Key{})
		if s.taken.Has(key.Name) {
			for claim, r := range s.reserved {
				if r.volume != nil && r.volume.Name == key.Name {
					changed(claim)
				}
			}
		}
	})
	return s
}

func isBound(c *claim) bool {
	return c.Spec.VolumeName != "" && metav1.HasAnnotation(c.ObjectMeta, binder.BindCompletedKey)
}

// volumeNeeds are those of one Pod.
type volumeNeeds struct {
	// inUse says that another Pod has a claim that only one may.
	inUse   bool
	bound   []*volume
	unbound []unboundClaim
}

type unboundClaim struct {
	*claim
	class *storagev1.StorageClass
	// fitting has the volumes that it could take, the smallest first. node is where it is being provisioned, if it is.
	fitting []*volume
	node    string
}

// needsOf looks up a Pod's claims, or says why no node would do.
func (s *storage) needsOf(pod *candidate, users workqueue.Index[workqueue.Key]) (needs *volumeNeeds, why string) {
	needs = &volumeNeeds{}
	for _, use := range pod.claims {
		c := s.claims.Get(pod.key.Namespace, use.name)
		switch {
		case c == nil && use.ephemeral:
			return nil, fmt.Sprintf("waiting for ephemeral volume controller to create the persistentvolumeclaim %q", use.name)
		case c == nil:
			return nil, fmt.Sprintf("persistentvolumeclaim %q not found", use.name)
		case c.Status.Phase == corev1.ClaimLost:
			return nil, fmt.Sprintf("persistentvolumeclaim %q bound to non-existent persistentvolume %q", c.Name, c.Spec.VolumeName)
		case c.DeletionTimestamp != nil:
			return nil, fmt.Sprintf("persistentvolumeclaim %q is being deleted", c.Name)
		case use.ephemeral && index.Controller(c).UID != pod.ref.UID:
			return nil, fmt.Sprintf("PVC %s was not created for pod %s (pod is not owner)", shared.KeyOf(c), pod.key)
		}
		needs.inUse = needs.inUse || slices.Contains(c.Spec.AccessModes, corev1.ReadWriteOncePod) && len(users[shared.KeyOf(c)]) > 0
		switch v, class := s.volumes.Get("", c.Spec.VolumeName), s.classes.Get("", binder.ClassOfClaim(c)); {
		case isBound(c) && v == nil:
			return nil, fmt.Sprintf("persistentvolume %q not found", c.Spec.VolumeName)
		case isBound(c):
			needs.bound = append(needs.bound, v)
		case c.Spec.VolumeName != "" || class == nil || ptr.Deref(class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer:
			return nil, "pod has unbound immediate PersistentVolumeClaims"
		case !slices.ContainsFunc(needs.unbound, func(u unboundClaim) bool { return u.claim == c }):
			needs.unbound = append(needs.unbound, s.optionsOf(c, class))
		}
	}
	return needs, ""
}

func (s *storage) optionsOf(c *claim, class *storagev1.StorageClass) unboundClaim {
	u := unboundClaim{claim: c, class: class, node: c.Annotations[binder.SelectedNodeKey]}
	if r := s.reserved[shared.KeyOf(c)]; r != nil && r.volume != nil {
		return unboundClaim{claim: c, fitting: []*volume{r.volume}}
	} else if r != nil {
		u.node = r.node
	}
	if u.node != "" {
		return u
	}
	selector := index.Selector(cmp.Or(c.Spec.Selector, &metav1.LabelSelector{}))
	for key := range s.available[class.Name] {
		switch v := s.volumes.Get("", key.Name); {
		case binder.Mismatch(v, c) != "":
		case binder.Names(v, c):
			return unboundClaim{claim: c, fitting: []*volume{v}}
		case v.Spec.ClaimRef == nil && !s.taken.Has(v.Name) && selector.Matches(labels.Set(v.Labels)):
			u.fitting = append(u.fitting, v)
		}
	}
	slices.SortFunc(u.fitting, func(a, b *volume) int {
		return cmp.Or(binder.CompareSize(a.Spec.Capacity, b.Spec.Capacity), cmp.Compare(a.Name, b.Name))
	})
	return u
}

func reaches(n *node, v *volume) bool {
	if v.Spec.NodeAffinity == nil || v.Spec.NodeAffinity.Required == nil {
		return true
	}
	matches, _ := schedulinghelper.MatchNodeSelectorTerms(n.Node, v.Spec.NodeAffinity.Required) // a term that is invalid matches nothing
	return matches
}

// sharesZone goes by a volume's labels, which are older than its node affinity. A node that is in no zone reaches them all.
func sharesZone(n *node, v *volume) bool {
	var zoned, differs bool
	for _, keys := range [...][2]string{
		{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone}, {corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion},
	} {
		has, wanted := cmp.Or(n.Labels[keys[0]], n.Labels[keys[1]]), cmp.Or(v.Labels[keys[0]], v.Labels[keys[1]])
		zoned = zoned || has != ""
		differs = differs || wanted != "" && !slices.Contains(strings.Split(wanted, "__"), has)
	}
	return !zoned || !differs
}

func (u unboundClaim) canBeProvisionedOn(n *node) bool {
	if u.class == nil || u.class.Provisioner == "kubernetes.io/no-provisioner" || cmp.Or(u.node, n.Name) != n.Name {
		return false
	}
	return len(u.class.AllowedTopologies) == 0 || slices.ContainsFunc(u.class.AllowedTopologies, func(term corev1.TopologySelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchLabelExpressions, func(r corev1.TopologySelectorLabelRequirement) bool {
			return !slices.Contains(r.Values, n.Labels[r.Key])
		})
	})
}

func (needs *volumeNeeds) choicesOn(n *node) (choices []volumeChoice, possible bool) {
	for _, u := range needs.unbound {
		i := slices.IndexFunc(u.fitting, func(v *volume) bool {
			return reaches(n, v) && !slices.ContainsFunc(choices, func(earlier volumeChoice) bool { return earlier.volume == v })
		})
		switch {
		case i >= 0:
			choices = append(choices, volumeChoice{u.claim, u.fitting[i]})
		case u.canBeProvisionedOn(n):
			choices = append(choices, volumeChoice{claim: u.claim})
		default:
			return nil, false
		}
	}
	return choices, true
}

func (needs *volumeNeeds) objection(n *node) (reason string, curable bool) {
	if needs.inUse {
		return "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod", true
	}
	if slices.ContainsFunc(needs.bound, func(v *volume) bool { return !reaches(n, v) }) {
		return "node(s) didn't match PersistentVolume's node affinity", false
	}
	if _, possible := needs.choicesOn(n); !possible {
		return "node(s) didn't find available persistent volumes to bind", false
	}
	if slices.ContainsFunc(needs.bound, func(v *volume) bool { return !sharesZone(n, v) }) {
		return "node(s) had no available volume zone", false
	}
	return "", false
}

func (s *storage) reserve(pod *candidate, needs *volumeNeeds, n *node) {
	pod.choices, _ = needs.choicesOn(n)
	for _, choice := range pod.choices {
		key := shared.KeyOf(choice.claim)
		if s.reserved[key] == nil {
			s.reserved[key] = &reservation{volume: choice.volume, node: n.Name, asked: choice.claim.Annotations[binder.SelectedNodeKey] != ""}
		}
		s.reserved[key].holders++
		if choice.volume != nil {
			s.taken.Insert(choice.volume.Name)
		}
	}
}

func (s *storage) release(pod *candidate) {
	for _, choice := range pod.choices {
		key := shared.KeyOf(choice.claim)
		s.reserved[key].holders--
		if s.reserved[key].holders > 0 {
			continue
		}
		delete(s.reserved, key)
		if choice.volume != nil {
			s.taken.Delete(choice.volume.Name)
		}
	}
	pod.choices = nil
}

// holds reports whether a Pod's choices can still come about. A provisioner that gives up takes the selected node off the claim.
func (s *storage) holds(pod *candidate, n *node) bool {
	return !slices.ContainsFunc(pod.choices, func(choice volumeChoice) bool {
		c := s.claims.Get(choice.claim.Namespace, choice.claim.Name)
		switch {
		case c == nil || c.UID != choice.claim.UID:
			return true
		case isBound(c):
			v := s.volumes.Get("", c.Spec.VolumeName)
			return v == nil || !reaches(n, v)
		case choice.volume == nil:
			selected := c.Annotations[binder.SelectedNodeKey]
			return selected != n.Name && (selected != "" || s.reserved[shared.KeyOf(c)].asked)
		}
		v := s.volumes.Get("", choice.volume.Name)
		return v == nil || v.Spec.ClaimRef != nil && !binder.Names(v, c)
	})
}

// bind carries out the choices that are not yet, and reports whether all their claims are bound.
func (s *storage) bind(ctx context.Context, choices []volumeChoice, node string) (bound bool, err error) {
	bound = true
	for _, choice := range choices {
		var c *claim
		var v *volume
		s.cluster.Current(func() {
			c = cmp.Or(s.claims.Get(choice.claim.Namespace, choice.claim.Name), choice.claim)
			if choice.volume != nil {
				v = cmp.Or(s.volumes.Get("", choice.volume.Name), choice.volume)
			}
		})
		bound = bound && isBound(c)
		switch {
		case isBound(c):
		case v == nil && c.Annotations[binder.SelectedNodeKey] == "":
			_, err = shared.Update(ctx, s.claimWriter, c, func(c *claim) { metav1.SetMetaDataAnnotation(&c.ObjectMeta, binder.SelectedNodeKey, node) })
		case v != nil && (v.Spec.ClaimRef == nil || binder.Names(v, c) && v.Spec.ClaimRef.UID == ""):
			_, err = shared.Update(ctx, s.volumeWriter, v, func(v *volume) { binder.Assign(v, c) })
		}
		if err != nil {
			return false, err
		}
	}
	return bound, nil
}
