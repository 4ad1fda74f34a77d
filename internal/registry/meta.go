package registry

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/keelson/keelson/internal/resource"
)

// ensureNamespace gives an object the request's namespace.
func ensureNamespace(req *resource.Request, obj resource.Object) error {
	if given := obj.GetNamespace(); given != req.Namespace && given != "" && req.Namespace != "" {
		return badRequest("the namespace of the provided object does not match the namespace sent on the request")
	}
	obj.SetNamespace(req.Namespace)
	return nil
}

// checkName requires that an object is the one that the URL names.
func checkName(req *resource.Request, obj resource.Object) error {
	if err := ensureNamespace(req, obj); err != nil {
		return err
	}
	switch name := obj.GetName(); name {
	case req.Name:
		return nil
	case "":
		return badRequest("the name of the object (%s based on URL) was undeterminable: name must be provided", req.Name)
	default:
		return badRequest("the name of the object (%s) does not match the name on the URL (%s)", name, req.Name)
	}
}

// wipeSystemFields clears the metadata that only the server may set.
func wipeSystemFields(obj resource.Object) {
	obj.SetUID("")
	obj.SetCreationTimestamp(metav1.Time{})
	obj.SetDeletionTimestamp(nil)
	obj.SetDeletionGracePeriodSeconds(nil)
	obj.SetSelfLink("")
}

func (reg *Registry) fillSystemFields(obj resource.Object) {
	obj.SetUID(uuid.NewUUID())
	obj.SetCreationTimestamp(metav1.NewTime(reg.now()))
}

// keepSystemFields carries over the metadata that an update may leave out, or may not change.
func keepSystemFields(obj, old resource.Object) {
	if obj.GetUID() == "" {
		obj.SetUID(old.GetUID())
	}
	obj.SetCreationTimestamp(old.GetCreationTimestamp())
	if deleted := old.GetDeletionTimestamp(); !deleted.IsZero() {
		obj.SetDeletionTimestamp(deleted)
	}
	if obj.GetDeletionGracePeriodSeconds() == nil {
		obj.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
	}
}

func generateName(prefix string) string {
	const longest, random = 63, 5
	return prefix[:min(len(prefix), longest-random)] + rand.String(random)
}

// dedupeOwnerReferences drops owner references that repeat an earlier one, and warns of them.
func dedupeOwnerReferences(req *resource.Request, obj resource.Object, when string) {
	owners := obj.GetOwnerReferences()
	if len(owners) < 2 {
		return
	}
	var kept []metav1.OwnerReference
	var repeated []string
	seen := map[string][]metav1.OwnerReference{}
	for _, owner := range owners {
		uid := string(owner.UID)
		if slices.ContainsFunc(seen[uid], func(other metav1.OwnerReference) bool { return reflect.DeepEqual(owner, other) }) {
			repeated = append(repeated, uid)
		} else {
			kept, seen[uid] = append(kept, owner), append(seen[uid], owner)
		}
	}
	if len(repeated) > 0 {
		obj.SetOwnerReferences(kept)
		req.Notes.Warn(fmt.Sprintf(".metadata.ownerReferences contains duplicate entries%s; API server dedups owner "+
			"references in 1.20+, and may reject such requests as early as 1.24; please fix your requests; "+
			"duplicate UID(s) observed: %v", when, strings.Join(repeated, ", ")))
	}
}
