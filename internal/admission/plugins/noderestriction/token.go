package noderestriction

import (
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/utils/ptr"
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
	pod, err := find[*corev1.Pod](w, w.Namespace, ref.Name)
	switch audiences := request.Spec.Audiences; {
	case err != nil:
		return err
	case ref.UID != pod.UID:
		return w.refuse("the UID in the bound object reference (%s) does not match the UID in record. "+
			"The object might have been deleted and then recreated", ref.UID)
	case pod.Spec.NodeName != w.node:
		return w.refuse("node requested token bound to a pod scheduled on a different node")
	case !w.Level().Enabled("ServiceAccountNodeAudienceRestriction"):
		return nil
	case len(audiences) > 1:
		return w.refuse("node may only request 0 or 1 audiences")
	}
	audience := ""
	if len(request.Spec.Audiences) == 1 {
		audience = request.Spec.Audiences[0]
	}
	if used, err := w.usesAudience(pod, audience); err != nil {
		return w.refuse("error validating audience %q: %w", audience, err)
	} else if used {
		return nil
	}
	decision, _, _ := w.authorizer.Authorize(w.Context, authorizer.AttributesRecord{
		User: w.User, Verb: "request-serviceaccounts-token-audience", ResourceRequest: true,
		APIVersion: "v1", Resource: audience, Namespace: w.Namespace, Name: w.Name,
	})
	if decision != authorizer.DecisionAllow {
		return w.refuse("audience %q not found in pod spec volume, %s is not authorized to request tokens for this audience", audience, w.User.GetName())
	}
	return nil
}

// usesAudience reports whether one of a pod's volumes, or its CSI driver, is given tokens for an audience.
func (w write) usesAudience(pod *corev1.Pod, audience string) (bool, error) {
	for _, volume := range pod.Spec.Volumes {
		for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if token := source.ServiceAccountToken; token != nil && token.Audience == audience {
				return true, nil
			}
		}
	}
	var errs []error
	for _, volume := range pod.Spec.Volumes {
		driver, err := w.driverOf(pod, volume)
		if driver != nil && slices.ContainsFunc(driver.Spec.TokenRequests, func(r storagev1.TokenRequest) bool { return r.Audience == audience }) {
			return true, nil
		}
		errs = append(errs, err)
	}
	return false, utilerrors.NewAggregate(errs)
}

// driverOf returns a volume's CSI driver, or nil if it has none.
func (w write) driverOf(pod *corev1.Pod, volume corev1.Volume) (*storagev1.CSIDriver, error) {
	var claimName string
	switch {
	case volume.PersistentVolumeClaim != nil:
		claimName = volume.PersistentVolumeClaim.ClaimName
	case volume.Ephemeral != nil:
		claimName = pod.Name + "-" + volume.Name
	default:
		if err := requireManaged(volume.AzureDisk); err != nil {
			return nil, err
		}
		return w.driverNamed(inlineDriver(volume.VolumeSource))
	}
	claim, err := find[*corev1.PersistentVolumeClaim](w, w.Namespace, claimName)
	if err != nil {
		return nil, err
	}
	bound, err := find[*corev1.PersistentVolume](w, "", claim.Spec.VolumeName)
	if err != nil {
		return nil, err
	}
	if err := requireManaged(bound.Spec.AzureDisk); err != nil {
		return nil, err
	}
	return w.driverNamed(persistentDriver(bound.Spec.PersistentVolumeSource))
}

func (w write) driverNamed(name string) (*storagev1.CSIDriver, error) {
	if name == "" {
		return nil, nil
	}
	return find[*storagev1.CSIDriver](w, "", name)
}
