package history

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// A plan is the write that an undo comes to.
type plan struct {
	outcome Outcome
	to      int64
	undid   []Revision
	object  *unstructured.Unstructured
}

func (u Undo) plan(h *History) (*plan, error) {
	if len(h.Revisions) == 0 {
		return nil, errors.New("it does not exist, and has no retained revision")
	}
	last := h.Revisions[len(h.Revisions)-1]
	current, err := decode(last)
	if err != nil {
		return nil, err
	}
	if last.Type != Deleted && current.GetDeletionTimestamp() != nil {
		return nil, errors.New("it is being deleted, which cannot be stopped: undo brings it back once it is gone")
	}
	var target Revision
	switch {
	case u.To != Mark{}:
		target, err = h.at(u.To, time.Local, "--to")
	case last.Type == Deleted:
		target = beforeDeletion(h.Revisions)
	default:
		target, err = u.beforeLastChange(h.Revisions, current)
	}
	if err != nil {
		return nil, err
	}
	wanted, err := decode(target)
	if err != nil {
		return nil, err
	}
	p := &plan{outcome: Restored, to: target.Revision, undid: u.changesAfter(target, h.Revisions)}
	switch {
	case last.Type == Deleted:
		p.outcome, p.object = Recreated, u.anew(wanted)
	case u.sameContent(wanted, current):
		p.outcome, p.object, p.undid = Unchanged, current, nil
	default:
		p.object = u.over(current, wanted)
	}
	return p, nil
}

func decode(r Revision) (*unstructured.Unstructured, error) {
	if r.Error != "" {
		return nil, fmt.Errorf("revision %d cannot be read: %s", r.Revision, Printable(r.Error))
	}
	object := &unstructured.Unstructured{}
	return object, utiljson.Unmarshal(r.Object, &object.Object)
}

// beforeDeletion returns the last state of a deleted object from before its finalizers ran, or else the oldest that is known.
func beforeDeletion(revisions []Revision) Revision {
	found := revisions[len(revisions)-1]
	for _, r := range slices.Backward(revisions[:len(revisions)-1]) {
		object, err := decode(r)
		if err != nil || r.Type == Deleted {
			break
		}
		found = r
		if object.GetDeletionTimestamp() == nil {
			break
		}
	}
	return found
}

// beforeLastChange returns the newest revision whose content is not the current one.
func (u Undo) beforeLastChange(revisions []Revision, current *unstructured.Unstructured) (Revision, error) {
	for _, r := range slices.Backward(revisions) {
		if r.Type == Deleted {
			return r, fmt.Errorf("it has not been changed since it was made again: --to=%d goes back to before its deletion", r.Revision-1)
		}
		object, err := decode(r)
		if err != nil || !u.sameContent(object, current) {
			return r, err
		}
	}
	if revisions[0].Type == Added {
		return Revision{}, errors.New("it has not been changed since it was made, and undo deletes nothing")
	}
	return Revision{}, errors.New("no change to it is retained (--history-age, --history-size)")
}

// changesAfter returns the revisions after one that changed the content, without their objects.
func (u Undo) changesAfter(target Revision, revisions []Revision) (changes []Revision) {
	var before *unstructured.Unstructured
	for _, r := range revisions {
		if r.Revision < target.Revision {
			continue
		}
		after, err := decode(r)
		unchanged := r.Type == Modified && err == nil && before != nil && u.sameContent(before, after)
		if !unchanged && (r.Revision > target.Revision || r.Type == Deleted) {
			r.Object = nil
			changes = append(changes, r)
		}
		before = after
	}
	return changes
}

func (u Undo) sameContent(a, b *unstructured.Unstructured) bool {
	return reflect.DeepEqual(u.content(a), u.content(b))
}

// content returns what an undo puts back. The rest is what the server and the controllers have recorded, which must stay true.
func (u Undo) content(object *unstructured.Unstructured) *unstructured.Unstructured {
	content := &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	delete(content.Object, "metadata")
	if slices.ContainsFunc(u.Resource.Subresources, func(s apidiscoveryv2.APISubresourceDiscovery) bool { return s.Subresource == "status" }) {
		delete(content.Object, "status")
	}
	annotations := object.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return countsRollouts(key) })
	if len(annotations) > 0 {
		content.SetAnnotations(annotations)
	}
	if labels := object.GetLabels(); len(labels) > 0 {
		content.SetLabels(labels)
	}
	return content
}

// countsRollouts reports whether an annotation is one that follows each change to a workload by itself.
func countsRollouts(key string) bool {
	return strings.HasPrefix(key, "deployment.kubernetes.io/") || key == "deprecated.daemonset.template.generation"
}

// over returns the current object with the content of another. Its resourceVersion makes the update fail if it is current no more.
func (u Undo) over(current, wanted *unstructured.Unstructured) *unstructured.Unstructured {
	object := u.content(wanted)
	labels, annotations := object.GetLabels(), map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	for key, value := range current.GetAnnotations() {
		if countsRollouts(key) {
			annotations[key] = value
		}
	}
	object.Object["metadata"] = current.Object["metadata"]
	object.SetLabels(labels)
	object.SetAnnotations(annotations)
	return object
}

// anew returns an object without what belonged to its former life.
func (u Undo) anew(former *unstructured.Unstructured) *unstructured.Unstructured {
	object := u.content(former)
	object.SetName(former.GetName())
	object.SetGenerateName(former.GetGenerateName())
	object.SetNamespace(former.GetNamespace())
	object.SetOwnerReferences(former.GetOwnerReferences())
	object.SetFinalizers(slices.DeleteFunc(former.GetFinalizers(), func(name string) bool {
		return name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents
	}))
	spec := child(object.Object, "spec")
	switch u.Resource.String() {
	case "pods":
		delete(spec, "ephemeralContainers") // a create may have none
	case "jobs.batch":
		if spec["manualSelector"] == true {
			break
		}
		// The server made these of the former UID.
		delete(spec, "selector")
		for _, owner := range []map[string]any{object.Object, child(spec, "template")} {
			labels := child(child(owner, "metadata"), "labels")
			delete(labels, batchv1.ControllerUidLabel)
			delete(labels, "controller-uid")
		}
	}
	return object
}
