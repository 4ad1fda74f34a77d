package registry

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Delete removes an object, or marks it for removal if a grace period or finalizers hold it.
func (reg *Registry) Delete(req *resource.Request, options *metav1.DeleteOptions) (resource.Result, error) {
	if options.PropagationPolicy == nil && options.OrphanDependents == nil {
		req.Notes.Warn(req.Resource.Rules.Deletion.NoPolicyWarning)
	}
	if refuse := req.Resource.Rules.Deletion.Refuse; refuse != nil {
		if err := refuse(req); err != nil {
			return resource.Result{}, err
		}
	}
	var backoff conflictBackoff
	for {
		result, err := reg.tryDelete(req, options.DeepCopy())
		if !errors.Is(err, mvcc.ErrConflict) {
			return result, err
		}
		backoff.wait(req.Context)
	}
}

// DeleteCollection deletes each object that a list would return, and returns that list.
func (reg *Registry) DeleteCollection(req *resource.Request, list *ListOptions, options *metav1.DeleteOptions) (Listing, error) {
	listing, err := reg.List(req, list)
	if err != nil {
		return Listing{}, err
	}
	for _, entry := range listing.Entries {
		one := *req
		one.Namespace, one.Name = entry.Namespace(), entry.Name()
		if _, err := reg.Delete(&one, options); err != nil && !apierrors.IsNotFound(err) {
			return Listing{}, err
		}
	}
	return listing, nil
}

func (reg *Registry) tryDelete(req *resource.Request, options *metav1.DeleteOptions) (resource.Result, error) {
	r, rules := req.Resource, &req.Resource.Rules.Deletion
	current := reg.current(req)
	if current == nil {
		return resource.Result{}, errNotFound(req)
	}
	old, err := r.Object(req.Context, current)
	if err != nil {
		return resource.Result{}, err
	}
	if err := checkPreconditions(req, old, options.Preconditions); err != nil {
		return resource.Result{}, err
	}
	obj, now := old.DeepCopyObject().(resource.Object), reg.now()
	terminating := rules.Terminate != nil && old.GetDeletionTimestamp() == nil
	if !terminating && rules.Held != nil && rules.Held(old) {
		return resource.Result{Entry: current}, nil
	}
	graceful, waiting := beginGracePeriod(rules, obj, options, now)
	if waiting {
		return deleteResult(req, current, old, false), nil
	}
	if rules.Terminate != nil { // admission is shown the UID that such a deletion is pinned to
		options.Preconditions = cmp.Or(options.Preconditions, &metav1.Preconditions{})
		options.Preconditions.UID = new(old.GetUID())
	}
	if err := reg.runDeleteAdmission(req, old, options); err != nil {
		return resource.Result{}, err
	}

	setPolicyFinalizers(rules, obj, options)
	held := len(obj.GetFinalizers()) > 0
	switch {
	case terminating:
		obj.SetDeletionTimestamp(ptr.To(metav1.NewTime(now)))
		rules.Terminate(obj)
	case held && !graceful:
		markDeleted(obj, now)
	}
	if terminating || graceful || held || len(old.GetFinalizers()) > 0 {
		if current, err = reg.put(req, obj, encoded{}, current); err != nil {
			return resource.Result{}, err
		}
		if terminating || held || graceful && *obj.GetDeletionGracePeriodSeconds() > 0 {
			return resource.Result{Entry: current}, nil
		}
		if req.DryRun {
			return resource.Result{Entry: current, Deleted: true}, nil
		}
		if old.GetDeletionTimestamp() == nil {
			reg.showTerminating(req)
		}
		return reg.finishDelete(req, current, obj)
	}
	gone, err := reg.remove(req, current, obj)
	return deleteResult(req, gone, obj, true), err
}

// showTerminating gives watchers the time to act on a mark before its object goes, as etcd's latency does.
func (reg *Registry) showTerminating(req *resource.Request) {
	if reg.podDeletionPause > 0 && reg.store.Watched(req.Resource.Storage.Collection) {
		time.Sleep(reg.podDeletionPause)
	}
}

// finishDelete removes an object that this request has just marked, whoever else has written to it since.
func (reg *Registry) finishDelete(req *resource.Request, marked *mvcc.Entry, obj resource.Object) (resource.Result, error) {
	gone, err := reg.remove(req, marked, obj)
	var backoff conflictBackoff
	for errors.Is(err, mvcc.ErrConflict) {
		backoff.wait(req.Context)
		current := reg.current(req)
		if current == nil {
			return deleteResult(req, marked, obj, true), nil
		}
		latest, decodeErr := req.Resource.Object(req.Context, current)
		if decodeErr != nil || latest.GetUID() != obj.GetUID() {
			return deleteResult(req, marked, obj, true), decodeErr
		}
		gone, err = reg.remove(req, current, latest)
	}
	return deleteResult(req, gone, obj, true), err
}

func deleteResult(req *resource.Request, entry *mvcc.Entry, obj resource.Object, gone bool) resource.Result {
	r := req.Resource
	if r.Rules.Deletion.ReturnsObject {
		return resource.Result{Entry: entry, Deleted: gone}
	}
	return resource.Result{Deleted: gone, Object: &metav1.Status{
		Status:  metav1.StatusSuccess,
		Details: &metav1.StatusDetails{Name: obj.GetName(), Group: r.GroupVersion.Group, Kind: r.Plural, UID: obj.GetUID()},
	}}
}

func checkPreconditions(req *resource.Request, obj resource.Object, wanted *metav1.Preconditions) error {
	if wanted == nil {
		return nil
	}
	r := req.Resource
	fail := func(what, want, have, hint string) error {
		if r.Rules.Deletion.Terminate != nil {
			subject := "Precondition"
			if r.Plural == "customresourcedefinitions" && req.Level().AtLeast(37) {
				subject = "precondition"
			}
			return errConflict(req, fmt.Errorf("%s failed: %s in precondition: %s, %[2]s in object meta: %[4]s", subject, what, want, have))
		}
		return apierrors.NewConflict(schema.GroupResource{Group: r.GroupVersion.Group, Resource: r.Kind}, req.Name, fmt.Errorf(
			"the %s in the precondition (%s) does not match the %[1]s in record (%[3]s). The object might have been %s",
			what, want, have, hint))
	}
	if wanted.UID != nil && *wanted.UID != obj.GetUID() {
		return fail("UID", string(*wanted.UID), string(obj.GetUID()), "deleted and then recreated")
	}
	if wanted.ResourceVersion != nil && *wanted.ResourceVersion != obj.GetResourceVersion() {
		return fail("ResourceVersion", *wanted.ResourceVersion, obj.GetResourceVersion(), "modified")
	}
	return nil
}

// beginGracePeriod starts or shortens an object's grace period, and reports whether it did.
// waiting means that one is running which the request leaves as it is.
func beginGracePeriod(d *resource.Deletion[resource.Object], obj resource.Object, options *metav1.DeleteOptions, now time.Time) (begun, waiting bool) {
	if ptr.Deref(options.GracePeriodSeconds, 0) < 0 {
		options.GracePeriodSeconds = ptr.To[int64](1)
	}
	if d.GracePeriod == nil {
		return false, false
	}
	asked, deadline := options.GracePeriodSeconds, obj.GetDeletionTimestamp()
	if deadline == nil {
		period := d.GracePeriod(obj, asked)
		options.GracePeriodSeconds = &period
		setDeadline(obj, now.Add(seconds(period)), period)
		return true, false
	}
	running := ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0)
	if running == 0 {
		return false, false
	}
	if asked == nil || *asked >= running {
		return false, true
	}
	if end := deadline.Add(seconds(*asked - running)); end.Before(now) {
		setDeadline(obj, now, min(*asked, 1))
	} else {
		setDeadline(obj, end, *asked)
	}
	return true, false
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }

func markDeleted(obj resource.Object, now time.Time) {
	if earlier := obj.GetDeletionTimestamp(); earlier != nil && earlier.Time.Before(now) {
		now = earlier.Time
	}
	setDeadline(obj, now, 0)
}

func setDeadline(obj resource.Object, deadline time.Time, period int64) {
	// Controllers that watch only generations must see that deletion has begun.
	if obj.GetDeletionTimestamp() == nil && obj.GetGeneration() > 0 {
		obj.SetGeneration(obj.GetGeneration() + 1)
	}
	obj.SetDeletionTimestamp(ptr.To(metav1.NewTime(deadline)))
	obj.SetDeletionGracePeriodSeconds(&period)
}

// setPolicyFinalizers sets the finalizers that tell the garbage collector what to do with dependents.
func setPolicyFinalizers(d *resource.Deletion[resource.Object], obj resource.Object, options *metav1.DeleteOptions) {
	finalizers := obj.GetFinalizers()
	isPolicy := func(name string) bool {
		return name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
	}
	wanted := ""
	switch policy := ptr.Deref(options.PropagationPolicy, ""); {
	case d.NoDependents:
	case ptr.Deref(options.OrphanDependents, false), policy == metav1.DeletePropagationOrphan:
		wanted = metav1.FinalizerOrphanDependents
	case policy == metav1.DeletePropagationForeground:
		wanted = metav1.FinalizerDeleteDependents
	case options.OrphanDependents != nil, policy != "":
	case slices.ContainsFunc(finalizers, isPolicy):
		return
	case d.OrphansByDefault:
		wanted = metav1.FinalizerOrphanDependents
	}
	finalizers = slices.DeleteFunc(finalizers, func(name string) bool { return isPolicy(name) && name != wanted })
	if wanted != "" && !slices.Contains(finalizers, wanted) {
		finalizers = append(finalizers, wanted)
	}
	if len(finalizers) == 0 {
		finalizers = nil
	}
	obj.SetFinalizers(finalizers)
}
