package apps

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/control"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
)

type revision = appsv1.ControllerRevision

// A history keeps the ControllerRevisions of StatefulSets or of DaemonSets.
type history[O index.Object] struct {
	*control.Dependents[O, *revision, *revision]
	cluster *shared.Cluster
	owners  *control.Owners[O]
	// patches has each owner's template as a revision holds it. The manager's lock guards it.
	patches map[types.UID]generationPatch
}

type generationPatch struct {
	generation int64
	data       []byte
}

func newHistory[O index.Object](c *shared.Cluster, owners *control.Owners[O], revisions *index.Index[*revision], account string) *history[O] {
	h := &history[O]{cluster: c, owners: owners, Dependents: control.NewDependents(owners, revisions, shared.ControllerClient[*revision](c, account))}
	c.OnReset(func() { h.patches = map[types.UID]generationPatch{} })
	owners.OnChange(func(old, owner O) {
		var none O
		if owner == none {
			delete(h.patches, old.GetUID())
		}
	})
	return h
}

// read returns an owner's revisions, the oldest first, and the data of the one that it should have last. The caller has the manager's lock.
func (h *history[O]) read(owner O, template *corev1.PodTemplateSpec) (revisions []*revision, data []byte, err error) {
	patch := h.patches[owner.GetUID()]
	if patch.data == nil || patch.generation != owner.GetGeneration() {
		if patch.data, err = templatePatch(template); err != nil {
			return nil, nil, err
		}
		patch.generation = owner.GetGeneration()
		h.patches[owner.GetUID()] = patch
	}
	revisions = h.List(owner)
	slices.SortFunc(revisions, func(a, b *revision) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return revisions, patch.data, nil
}

// templatePatch returns the strategic merge patch by which kubectl rollout undo restores a template. Its keys are sorted, since it is hashed.
func templatePatch(template *corev1.PodTemplateSpec) ([]byte, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(template)
	if err != nil {
		return nil, err
	}
	fields["$patch"] = "replace"
	return json.Marshal(map[string]any{"spec": map[string]any{"template": fields}})
}

func templateOf(r *revision) (*corev1.PodTemplateSpec, error) {
	var patch struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}
	return &patch.Spec.Template, json.Unmarshal(r.Data.Raw, &patch)
}

// holds reports whether a revision has a template, however that is spelled: older releases wrote "creationTimestamp":null.
func holds(r *revision, data []byte) bool {
	if bytes.Equal(r.Data.Raw, data) {
		return true
	}
	template, err := templateOf(r)
	if err != nil {
		return false
	}
	respelled, err := templatePatch(template)
	return err == nil && bytes.Equal(respelled, data)
}

// errCollision says that a new revision's name is that of another.
var errCollision = errors.New("the revision's hash collides with that of another")

// record returns the revision that has the data, which it makes the latest. If there is none, it creates one with the name and labels of meta.
func (h *history[O]) record(ctx context.Context, owner O, revisions []*revision, data []byte, meta func() metav1.ObjectMeta) (*revision, error) {
	next := int64(1)
	if len(revisions) > 0 {
		next += revisions[len(revisions)-1].Revision
	}
	for i, r := range slices.Backward(revisions) {
		if !holds(r, data) {
			continue
		}
		if i == len(revisions)-1 {
			return r, nil
		}
		return shared.Update(ctx, h.Client, r, func(r *revision) { r.Revision = next })
	}
	fresh := &revision{ObjectMeta: meta(), Data: runtime.RawExtension{Raw: data}, Revision: next}
	fresh.Namespace, fresh.Annotations, fresh.OwnerReferences = owner.GetNamespace(), owner.GetAnnotations(), h.owners.AsController(owner)
	created, err := h.Client.Create(ctx, fresh)
	if shared.NamespaceIsGoing(err) {
		return nil, workqueue.Reported(err)
	}
	if !apierrors.IsAlreadyExists(err) {
		return created, err
	}
	// It may be left by an owner of the same name, and not yet collected.
	other, err := h.Client.Get(ctx, fresh.Namespace, fresh.Name)
	if err == nil && !holds(other, data) {
		return nil, errCollision
	}
	return other, err
}

// trim deletes the oldest revisions that are not in use, until no more than a limit of the given ones are left.
func (h *history[O]) trim(ctx context.Context, revisions []*revision, limit *int32, inUse func(*revision) bool) error {
	excess := len(revisions) - int(ptr.Deref(limit, math.MaxInt32))
	for _, r := range revisions {
		if excess <= 0 || inUse(r) {
			continue
		}
		if err := shared.Delete(ctx, h.Client, r, metav1.DeleteOptions{}); err != nil {
			return err
		}
		excess--
	}
	return nil
}
