package explain

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/storage/history"
)

// causesOf returns what holds an object, or would if it were deleted.
func (in *inquiry) causesOf(ctx context.Context, o *object) (causes []Cause) {
	for _, finalizer := range o.Finalizers {
		cause := Cause{Message: "it will hold a deletion until it is removed"}
		if o.DeletionTimestamp != nil {
			cause = in.finalizerCause(ctx, o, finalizer)
		}
		cause.Finalizer, cause.Manager = finalizer, managerOf(o, finalizer)
		causes = append(causes, cause)
	}
	switch {
	case o.DeletionTimestamp == nil:
	case o.resource.String() == "namespaces":
		causes = append(causes, in.namespaceCauses(ctx, o)...)
	case o.resource.String() == "pods" && ptr.Deref(o.DeletionGracePeriodSeconds, 0) > 0:
		causes = append(causes, Cause{Message: in.kubeletMessage(ctx, o)})
	}
	return causes
}

// managerOf returns the field manager that owns a finalizer, or "".
func managerOf(o *object, finalizer string) string {
	for _, entry := range o.ManagedFields {
		var fields struct {
			Metadata struct {
				Finalizers map[string]struct{} `json:"f:finalizers"`
			} `json:"f:metadata"`
		}
		data, err := json.Marshal(entry.FieldsV1)
		if err != nil || json.Unmarshal(data, &fields) != nil {
			continue
		}
		if _, owns := fields.Metadata.Finalizers["v:"+strconv.Quote(finalizer)]; owns {
			return entry.Manager
		}
	}
	return ""
}

// waiting is the cause of a controller that waits for some objects to go.
func (in *inquiry) waiting(ctx context.Context, controller, what string, objects []*object) Cause {
	if len(objects) == 0 && len(in.forbidden)+len(in.failed) > 0 {
		return Cause{Message: fmt.Sprintf("%s waits for the %s, but none is among what could be read", controller, what)}
	}
	if len(objects) == 0 {
		return Cause{Message: fmt.Sprintf("no %s were found, so %s should let go. Check that it runs, and that admission lets it write", what, controller)}
	}
	return Cause{Message: fmt.Sprintf("%s waits for the %s (%d)", controller, what, len(objects)), WaitsFor: in.followAll(ctx, objects)}
}

func (in *inquiry) finalizerCause(ctx context.Context, o *object, finalizer string) Cause {
	switch resource := o.resource.String(); {
	case finalizer == metav1.FinalizerDeleteDependents:
		return in.waiting(ctx, "the garbage collector", "dependents that block it", in.dependentsOf(ctx, o, true))
	case finalizer == metav1.FinalizerOrphanDependents:
		return in.waiting(ctx, "the garbage collector", "dependents that it has yet to orphan", in.dependentsOf(ctx, o, false))
	case finalizer == "kubernetes.io/pvc-protection" && resource == "persistentvolumeclaims":
		return in.waiting(ctx, "volume protection", "pods that use it", in.usersOf(ctx, o))
	case finalizer == "kubernetes.io/pv-protection" && resource == "persistentvolumes":
		return in.waiting(ctx, "volume protection", "claims that are bound to it", in.claimsOf(ctx, o))
	case finalizer == "customresourcecleanup.apiextensions.k8s.io" && resource == "customresourcedefinitions.apiextensions.k8s.io":
		return in.waiting(ctx, "the server", "objects of this kind", in.instancesOf(ctx, o))
	}
	return Cause{Message: "its controller has not removed it. Check that the controller runs, and that it may write the object"}
}

func (in *inquiry) dependentsOf(ctx context.Context, owner *object, onlyBlocking bool) (dependents []*object) {
	owns := func(ref metav1.OwnerReference) bool {
		return ref.UID == owner.UID && (!onlyBlocking || ptr.Deref(ref.BlockOwnerDeletion, false))
	}
	for _, o := range in.objectsIn(ctx, owner.Namespace) {
		if slices.ContainsFunc(o.OwnerReferences, owns) {
			dependents = append(dependents, o)
		}
	}
	return dependents
}

func coreResource(name string, scope apidiscoveryv2.ResourceScope) *history.Resource {
	return &history.Resource{Version: "v1", APIResourceDiscovery: apidiscoveryv2.APIResourceDiscovery{Resource: name, Scope: scope}}
}

// usersOf returns the pods that hold a claim. One without a node holds none.
func (in *inquiry) usersOf(ctx context.Context, claim *object) (users []*object) {
	r := coreResource("pods", apidiscoveryv2.ScopeNamespace)
	pods, listed := in.pods[claim.Namespace]
	if !listed {
		var err error
		pods, err = list[corev1.Pod](ctx, in.client, *r, claim.Namespace, wholeObjects)
		in.ok(r.String(), err)
		in.pods[claim.Namespace] = pods
	}
	for i := range pods {
		pod := &pods[i]
		mounts := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name ||
				v.Ephemeral != nil && pod.Name+"-"+v.Name == claim.Name && metav1.IsControlledBy(claim, pod)
		})
		if mounts && pod.Spec.NodeName != "" {
			users = append(users, &object{r, pod.ObjectMeta})
		}
	}
	return users
}

func (in *inquiry) claimsOf(ctx context.Context, o *object) []*object {
	var volume corev1.PersistentVolume
	if !in.ok(o.resource.String(), in.client.get(ctx, *o.resource, "", o.Name, &volume)) || volume.Spec.ClaimRef == nil {
		return nil
	}
	ref, claim := volume.Spec.ClaimRef, &object{resource: coreResource("persistentvolumeclaims", apidiscoveryv2.ScopeNamespace)}
	if !in.ok(claim.resource.String(), in.client.get(ctx, *claim.resource, ref.Namespace, ref.Name, claim)) || ref.UID != "" && ref.UID != claim.UID {
		return nil
	}
	return []*object{claim}
}

func (in *inquiry) instancesOf(ctx context.Context, definition *object) []*object {
	i := slices.IndexFunc(in.resources, func(r history.Resource) bool { return r.String() == definition.Name })
	if i < 0 {
		return nil
	}
	objects, err := list[*object](ctx, in.client, in.resources[i], "", onlyMetadata)
	in.ok(definition.Name, err)
	for _, o := range objects {
		o.resource = &in.resources[i]
	}
	return objects
}

func (in *inquiry) namespaceCauses(ctx context.Context, o *object) (causes []Cause) {
	var namespace corev1.Namespace
	if !in.ok(o.resource.String(), in.client.get(ctx, *o.resource, "", o.Name, &namespace)) {
		return nil
	}
	for _, finalizer := range namespace.Spec.Finalizers {
		cause := Cause{Message: "its controller has not removed it from spec.finalizers, through the subresource finalize"}
		if finalizer == corev1.FinalizerKubernetes {
			contents := in.objectsIn(ctx, o.Name)
			cause = in.waiting(ctx, "the namespace controller", "objects in it", contents)
			if slices.ContainsFunc(contents, func(o *object) bool { return o.resource.String() == "pods" }) {
				cause.Message += ", and deletes the rest only when the pods are gone"
			}
		}
		cause.Finalizer = string(finalizer)
		causes = append(causes, cause)
	}
	// The other conditions only count what is shown above.
	failures := []corev1.NamespaceConditionType{
		corev1.NamespaceDeletionDiscoveryFailure, corev1.NamespaceDeletionGVParsingFailure, corev1.NamespaceDeletionContentFailure,
	}
	for _, condition := range namespace.Status.Conditions {
		if condition.Status == corev1.ConditionTrue && slices.Contains(failures, condition.Type) {
			causes = append(causes, Cause{Message: fmt.Sprintf("the namespace controller reports: %.1000s", condition.Message)})
		}
	}
	return causes
}

func (in *inquiry) kubeletMessage(ctx context.Context, o *object) string {
	var pod corev1.Pod
	if !in.ok("pods", in.client.get(ctx, *o.resource, o.Namespace, o.Name, &pod)) || pod.Spec.NodeName == "" {
		return "its kubelet has not confirmed that it has stopped"
	}
	message := fmt.Sprintf("the kubelet of the node %q has not confirmed that it has stopped", pod.Spec.NodeName)
	var node corev1.Node
	err := in.client.get(ctx, *coreResource("nodes", apidiscoveryv2.ScopeCluster), "", pod.Spec.NodeName, &node)
	isReady := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	switch {
	case apierrors.IsNotFound(err):
		return message + ". That node does not exist, so it never will: kubectl delete --force does not wait for it"
	case err == nil && !slices.ContainsFunc(node.Status.Conditions, isReady):
		return message + ". That node is not ready"
	}
	return message
}
