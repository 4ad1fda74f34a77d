package plugins

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

const (
	tokenVolumePrefix = "kube-api-access-"
	tokenMountPath    = "/var/run/secrets/kubernetes.io/serviceaccount"
	// tokenSeconds is the lifetime by which the issuer knows a token that it may extend.
	tokenSeconds = 3607
)

// serviceAccount gives each new pod an account and its credentials, and holds the pod to the account's secrets.
func serviceAccount(in inputs) admission.Plugin {
	accounts := client.For[*corev1.ServiceAccount](in.Registry)
	accountOf := func(a *resource.Attributes, pod *corev1.Pod) (*corev1.ServiceAccount, error) {
		name := pod.Spec.ServiceAccountName
		account, err := accounts.GetCached(a.Namespace, name)
		if account == nil {
			err = cmp.Or(err, unusableName(name), error(apierrors.NewNotFound(corev1.Resource("serviceaccount"), name)))
			return nil, forbidden(a, fmt.Errorf("error looking up service account %s/%s: %w", a.Namespace, name, err))
		}
		return account, nil
	}
	validate := func(a *resource.Attributes) error {
		pod, isPod := a.Object.(*corev1.Pod)
		creating := createdPod(a) != nil
		if !isPod || !creating && a.Resource.Subresource != "ephemeralcontainers" {
			return nil
		}
		var refusal error
		switch {
		case creating && isMirror(pod):
			refusal = mirrorRefusal(&pod.Spec)
		case pod.Spec.ServiceAccountName == "":
			refusal = fmt.Errorf("no service account specified for pod %s/%s", a.Namespace, pod.Name)
		default:
			account, err := accountOf(a, pod)
			if err != nil {
				return err
			}
			refusal = secretsRefusal(&pod.Spec, account, creating)
		}
		if refusal != nil && creating {
			return forbidden(a, refusal)
		}
		return refusal // kube-apiserver answers 500 about an ephemeral container
	}
	return admission.Plugin{Validate: validate, Mutate: func(a *resource.Attributes) error {
		pod := createdPod(a)
		if pod == nil {
			return nil
		}
		// A mirror pod must stay what its kubelet runs.
		if !isMirror(pod) {
			pod.Spec.ServiceAccountName = cmp.Or(pod.Spec.ServiceAccountName, "default")
			pod.Spec.DeprecatedServiceAccount = pod.Spec.ServiceAccountName
			account, err := accountOf(a, pod)
			if err != nil {
				return err
			}
			if ptr.Deref(cmp.Or(pod.Spec.AutomountServiceAccountToken, account.AutomountServiceAccountToken), true) {
				mountToken(&pod.Spec)
			}
			if len(pod.Spec.ImagePullSecrets) == 0 {
				pod.Spec.ImagePullSecrets = slices.Clone(account.ImagePullSecrets)
			}
		}
		return validate(a)
	}}
}

func isMirror(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

// mountToken gives the credentials to each container that has nothing else in their place.
func mountToken(spec *corev1.PodSpec) {
	existing := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, tokenVolumePrefix) })
	mount := corev1.VolumeMount{Name: tokenVolumePrefix + rand.String(5), ReadOnly: true, MountPath: tokenMountPath}
	if existing >= 0 {
		mount.Name = spec.Volumes[existing].Name
	}
	mounted := false
	for c := range podspec.Lasting(spec) {
		if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == tokenMountPath }) {
			c.VolumeMounts, mounted = append(c.VolumeMounts, mount), true
		}
	}
	if !mounted || existing >= 0 {
		return
	}
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
		DefaultMode: ptr.To(corev1.ProjectedVolumeSourceDefaultMode),
		Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: ptr.To[int64](tokenSeconds)}},
			{ConfigMap: &corev1.ConfigMapProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
				Items:                []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
			}},
			{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{
				{Path: "namespace", FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"}},
			}}},
		},
	}}})
}

func mirrorRefusal(spec *corev1.PodSpec) error {
	if spec.ServiceAccountName != "" {
		return errors.New("a mirror pod may not reference service accounts")
	}
	if podspec.UsesSecrets(spec) {
		return errors.New("a mirror pod may not reference secrets")
	}
	for i := range spec.Volumes {
		projected := spec.Volumes[i].Projected
		if projected != nil && slices.ContainsFunc(projected.Sources, func(p corev1.VolumeProjection) bool { return p.ServiceAccountToken != nil }) {
			return errors.New("a mirror pod may not use ServiceAccountToken volume projections")
		}
	}
	return nil
}

// secretsRefusal refuses secrets that the account does not list, if the account asks for that.
// After a pod's creation only its ephemeral containers are looked at.
func secretsRefusal(spec *corev1.PodSpec, account *corev1.ServiceAccount, creating bool) error {
	if value := account.Annotations["kubernetes.io/enforce-mountable-secrets"]; value == "" {
		return nil
	} else if enforced, _ := strconv.ParseBool(value); !enforced {
		return nil
	}
	for use, secret := range mountedSecrets(spec, creating) {
		if !slices.ContainsFunc(account.Secrets, func(listed corev1.ObjectReference) bool { return listed.Name == secret }) {
			return fmt.Errorf(`%s="%s" is not allowed because service account %s does not reference that secret`, use, secret, account.Name)
		}
	}
	for i, secret := range spec.ImagePullSecrets {
		if creating && !slices.Contains(account.ImagePullSecrets, secret) {
			return fmt.Errorf(`imagePullSecrets[%d].name="%s" is not allowed because service account %s does not reference that imagePullSecret`,
				i, secret.Name, account.Name)
		}
	}
	return nil
}

// mountedSecrets yields a description of each use of a secret, and the secret's name.
func mountedSecrets(spec *corev1.PodSpec, creating bool) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for i := range spec.Volumes {
			if secret := spec.Volumes[i].Secret; creating && secret != nil && !yield("volume with secret.secretName", secret.SecretName) {
				return
			}
		}
		for place, c := range podspec.Containers(spec) {
			if creating == (place.List == podspec.EphemeralList) {
				continue
			}
			container := place.Noun() + " " + c.Name
			for _, env := range c.Env {
				if from := env.ValueFrom; from != nil && from.SecretKeyRef != nil &&
					!yield(container+" with envVar "+env.Name+" referencing secret.secretName", from.SecretKeyRef.Name) {
					return
				}
			}
			for _, from := range c.EnvFrom {
				if from.SecretRef != nil && !yield(container+" with envFrom referencing secret.secretName", from.SecretRef.Name) {
					return
				}
			}
		}
	}
}
