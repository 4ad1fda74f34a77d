package plugins

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/resource"
)

// alwaysPullImages keeps a pod from using an image that only another pod had the credentials to pull.
func alwaysPullImages(inputs) admission.Plugin {
	return admission.Plugin{
		Mutate: func(a *resource.Attributes) error {
			for _, policy := range pullPolicies(a) {
				*policy = corev1.PullAlways
			}
			return nil
		},
		Validate: func(a *resource.Attributes) error {
			var errs []error
			for path, policy := range pullPolicies(a) {
				if *policy != corev1.PullAlways {
					errs = append(errs, forbidden(a, field.NotSupported(path, *policy, []corev1.PullPolicy{corev1.PullAlways})))
				}
			}
			if errs == nil {
				return nil
			}
			return utilerrors.NewAggregate(errs)
		},
	}
}

// pullPolicies yields the pull policies of a pod that is new, or has a new image.
func pullPolicies(a *resource.Attributes) iter.Seq2[*field.Path, *corev1.PullPolicy] {
	return func(yield func(*field.Path, *corev1.PullPolicy) bool) {
		pod := writtenPod(a)
		if old, updating := a.Old.(*corev1.Pod); pod == nil || updating && !hasNewImage(pod, old) {
			return
		}
		for path, container := range containersByPath(pod) {
			if !yield(path.Child("imagePullPolicy"), &container.ImagePullPolicy) {
				return
			}
		}
		for i, volume := range pod.Spec.Volumes {
			if volume.Image != nil && !yield(field.NewPath("spec", "volumes").Index(i).Child("image", "pullPolicy"), &volume.Image.PullPolicy) {
				return
			}
		}
	}
}

func hasNewImage(pod, old *corev1.Pod) bool {
	known := map[string]bool{}
	for _, container := range containersByPath(old) {
		known[container.Image] = true
	}
	for _, container := range containersByPath(pod) {
		if !known[container.Image] {
			return true
		}
	}
	return false
}

func containersByPath(pod *corev1.Pod) iter.Seq2[*field.Path, *corev1.Container] {
	return func(yield func(*field.Path, *corev1.Container) bool) {
		spec, more := &pod.Spec, true
		for i := 0; more && i < len(spec.InitContainers); i++ {
			more = yield(field.NewPath("spec", "initContainers").Index(i), &spec.InitContainers[i])
		}
		for i := 0; more && i < len(spec.Containers); i++ {
			more = yield(field.NewPath("spec", "containers").Index(i), &spec.Containers[i])
		}
		for i := 0; more && i < len(spec.EphemeralContainers); i++ {
			more = yield(field.NewPath("spec", "ephemeralContainers").Index(i), (*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon))
		}
	}
}
