package noderestriction

import (
	"fmt"
	"slices"

	certificatesv1beta1 "k8s.io/api/certificates/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/apis/certificates"
	"github.com/keelson/keelson/internal/resource"
)

// podCertificateRequest lets a kubelet ask only for its own pods, and only under their true identities.
//
// An object that is missing, or has another UID, may be a race with its creation or deletion. As in kube-apiserver,
// that gives an error which is not a refusal, so that the kubelet tries again.
func (w write) podCertificateRequest() error {
	if w.Operation != resource.Creating {
		return w.refuse("unexpected operation %s", w.Operation)
	}
	converted, err := w.Resource.Convert(w.Context, w.Object, certificatesv1beta1.SchemeGroupVersion)
	if err != nil {
		return err
	}
	spec := converted.(*certificatesv1beta1.PodCertificateRequest).Spec
	podName := w.Namespace + "/" + spec.PodName
	if string(spec.NodeName) != w.node {
		return w.refuse("PodCertificateRequest.Spec.NodeName=%q, which is not the requesting node %q", spec.NodeName, w.node)
	}
	node, err := find[*corev1.Node](w, "", w.node)
	if err != nil {
		return retrievalError("node", w.node, err)
	}
	if node.UID != spec.NodeUID {
		return fmt.Errorf("PodCertificateRequest for pod %q names node UID %q, inconsistent with the running node (%q)", podName, spec.NodeUID, node.UID)
	}

	pod, err := find[*corev1.Pod](w, w.Namespace, spec.PodName)
	if err != nil {
		return retrievalError("pod", podName, err)
	}
	switch _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; {
	case pod.UID != spec.PodUID:
		return fmt.Errorf("PodCertificateRequest for pod %q contains pod UID (%q) which differs from running pod %q", podName, spec.PodUID, pod.UID)
	case pod.Spec.NodeName != w.node:
		return w.refuse("pod %q is not running on node %q named in the PodCertificateRequest", podName, w.node)
	case mirror:
		return w.refuse("pod %q is a mirror pod", podName)
	case pod.Spec.ServiceAccountName != spec.ServiceAccountName:
		return w.refuse("PodCertificateRequest for pod %q contains serviceAccountName (%q) that differs from running pod (%q)",
			podName, spec.ServiceAccountName, pod.Spec.ServiceAccountName)
	}

	account, err := find[*corev1.ServiceAccount](w, w.Namespace, spec.ServiceAccountName)
	if err != nil {
		return retrievalError("service account", w.Namespace+"/"+spec.ServiceAccountName, err)
	}
	if account.UID != spec.ServiceAccountUID {
		return fmt.Errorf("PodCertificateRequest for pod %q names service account UID %q, which differs from the running service account (%q)",
			podName, spec.ServiceAccountUID, account.UID)
	}
	return w.requireSigner(pod, spec.SignerName)
}

// retrievalError does not wrap its cause, whose status code would become the answer's.
func retrievalError(what, name string, cause error) error {
	return fmt.Errorf("while retrieving %s %q named in the PodCertificateRequest: %s", what, name, cause.Error())
}

func (w write) requireSigner(pod *corev1.Pod, signer string) error {
	const verb = "request-podcertificate-signer"
	if !w.Level().AtLeast(37) || mountsSigner(pod, signer) || certificates.MayUseSigner(w.Request, w.authorizer, verb, signer) {
		return nil
	}
	return w.refuse("pod %q has no podCertificate volume for signer %q, and %s is not authorized to %s for it",
		w.Namespace+"/"+pod.Name, signer, w.User.GetName(), verb)
}

func mountsSigner(pod *corev1.Pod, signer string) bool {
	isOfSigner := func(p corev1.VolumeProjection) bool {
		return p.PodCertificate != nil && p.PodCertificate.SignerName == signer
	}
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, isOfSigner)
	})
}
