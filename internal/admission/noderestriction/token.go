package noderestriction

import (
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/registry"
)

// token lets a kubelet have only tokens that are bound to its pods, for audiences that they use.
func (w write) token() error {
	request, isToken := w.Object.(*authenticationv1.TokenRequest)
	if !isToken {
		return nil
	}
	ref := request.Spec.BoundObjectRef
	if ref == nil || ref.APIVersion != "v1" || ref.Kind != "Pod" || ref.Name == "" {
		return w.refuse("node requested token not bound to a pod")
	}
	if ref.UID == "" {
		return w.refuse("node requested token with a pod binding without a uid")
	}
	pod, err := registry.For[*corev1.Pod](w.Registry).Get(w.Context, w.Namespace, ref.Name)
	switch audiences := request.Spec.Audiences; {
	case err != nil:
		return err
	case ref.UID != pod.UID:
		return w.refuse("the UID in the bound object reference (%s) does not match the UID in record (%s). "+
			"The object might have been deleted and then recreated", ref.UID, pod.UID)
	case pod.Spec.NodeName != w.node:
		return w.refuse("node requested token bound to a pod scheduled on a different node")
	case len(audiences) > 1:
		return w.refuse("node may only request 0 or 1 audiences")
	}
	audience := ""
	if len(request.Spec.Audiences) == 1 {
		audience = request.Spec.Audiences[0]
	}
	if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return w.asksFor(v, audience) }) {
		return nil
	}
	decision, _, _ := w.judge.Authorize(w.Context, authorizer.AttributesRecord{
		User: w.User, Verb: "request-serviceaccounts-token-audience", ResourceRequest: true,
		APIVersion: "v1", Resource: audience, Namespace: w.Namespace, Name: w.Name,
	})
	if decision != authorizer.DecisionAllow {
		return w.refuse("audience %q not found in pod spec volume, %s is not authorized to request tokens for this audience", audience, w.User.GetName())
	}
	return nil
}

// asksFor reports whether a volume, or its CSI driver, is given tokens for an audience.
func (w write) asksFor(volume corev1.Volume, audience string) bool {
	for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
		if token := source.ServiceAccountToken; token != nil && token.Audience == audience {
			return true
		}
	}
	driver, err := registry.For[*storagev1.CSIDriver](w.Registry).Peek("", w.driverOf(volume))
	return err == nil && driver != nil &&
		slices.ContainsFunc(driver.Spec.TokenRequests, func(r storagev1.TokenRequest) bool { return r.Audience == audience })
}

// driverOf returns the name of a volume's CSI driver, or "" if that cannot be found.
func (w write) driverOf(volume corev1.Volume) string {
	var claimName string
	switch {
	case volume.CSI != nil:
		return volume.CSI.Driver
	case volume.PersistentVolumeClaim != nil:
		claimName = volume.PersistentVolumeClaim.ClaimName
	case volume.Ephemeral != nil:
		claimName = w.Object.(*authenticationv1.TokenRequest).Spec.BoundObjectRef.Name + "-" + volume.Name
	}
	claim, err := registry.For[*corev1.PersistentVolumeClaim](w.Registry).Get(w.Context, w.Namespace, claimName)
	if err != nil {
		return ""
	}
	bound, err := registry.For[*corev1.PersistentVolume](w.Registry).Get(w.Context, "", claim.Spec.VolumeName)
	if err != nil || bound.Spec.CSI == nil {
		return ""
	}
	return bound.Spec.CSI.Driver
}
