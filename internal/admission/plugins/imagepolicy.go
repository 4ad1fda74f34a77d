package plugins

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	imagepolicyv1alpha1 "k8s.io/api/imagepolicy/v1alpha1"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/observability/logs"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

const imageAuditPrefix = "imagepolicywebhook.image-policy.k8s.io/"

// An imagePolicyConfiguration has its TTLs in seconds and its backoff in milliseconds. 0 is the default, and -1 is none.
type imagePolicyConfiguration struct {
	KubeConfigFile string `json:"kubeConfigFile"`
	AllowTTL       int64  `json:"allowTTL"`
	DenyTTL        int64  `json:"denyTTL"`
	RetryBackoff   int64  `json:"retryBackoff"`
	DefaultAllow   bool   `json:"defaultAllow"`
}

// An imageBackend is the server that judges images.
type imageBackend struct {
	reviewer          *egress.Reviewer
	allowTTL, denyTTL time.Duration
	failsOpen         bool
	verdicts          egress.ResponseCache[imagepolicyv1alpha1.ImageReviewStatus]
}

// backend returns what the configuration describes, or reports to f what is wrong with it.
func (c imagePolicyConfiguration) backend(f validation.Field, dial egress.Dialer) *imageBackend {
	duration := func(name string, count int64, unit, usual, longest time.Duration) time.Duration {
		if most := int64(longest / unit); count < -1 || count > most {
			f.Child(name).Invalid(count, fmt.Sprintf("must be from 1 to %d, 0 for the default, or -1 for none", most))
		}
		if count == 0 {
			return usual
		}
		return time.Duration(max(count, 0)) * unit
	}
	b := &imageBackend{
		allowTTL:  duration("allowTTL", c.AllowTTL, time.Second, 5*time.Minute, 30*time.Minute),
		denyTTL:   duration("denyTTL", c.DenyTTL, time.Second, 30*time.Second, 30*time.Minute),
		failsOpen: c.DefaultAllow, verdicts: egress.NewResponseCache[imagepolicyv1alpha1.ImageReviewStatus](),
	}
	backoff := duration("retryBackoff", c.RetryBackoff, time.Millisecond, 500*time.Millisecond, 5*time.Minute)
	if !f.Child("kubeConfigFile").Present(c.KubeConfigFile) {
		return nil
	}
	connection, err := egress.ReadKubeconfig(c.KubeConfigFile, dial)
	if err == nil {
		b.reviewer, err = egress.NewReviewer(connection, "")
	}
	if err != nil {
		f.Child("kubeConfigFile").Invalid(c.KubeConfigFile, err.Error())
		return nil
	}
	b.reviewer.Backoff = backoff
	return b
}

// imagePolicyWebhook asks a backend whether a pod may run its images.
func imagePolicyWebhook(in inputs) admission.Plugin {
	backend, log := in.settings.imageBackend, logs.Limited(in.Log)
	return admission.Plugin{Validate: func(a *resource.Attributes) error {
		pod, isPod := a.Object.(*corev1.Pod)
		if !isPod || !is(a, "", "pods") && !is(a, "", "pods/ephemeralcontainers") {
			return nil
		}
		verdict, err := backend.judge(a, imagesOf(a, pod))
		if err != nil && backend.failsOpen {
			log.Warn("the image policy's backend failed, so a pod is let in", "namespace", a.Namespace, "name", pod.Name, "error", err)
			a.Notes.Annotate(imageAuditPrefix+"failed-open", "true")
			return nil
		}
		if err != nil {
			return forbidden(a, err)
		}
		for key, value := range verdict.AuditAnnotations {
			a.Notes.Annotate(imageAuditPrefix+key, value)
		}
		switch {
		case verdict.Allowed:
			return nil
		case verdict.Reason == "":
			return forbidden(a, errors.New("one or more images rejected by webhook backend"))
		}
		return forbidden(a, errors.New("image policy webhook backend denied one or more images: "+verdict.Reason))
	}}
}

func imagesOf(a *resource.Attributes, pod *corev1.Pod) imagepolicyv1alpha1.ImageReviewSpec {
	spec := imagepolicyv1alpha1.ImageReviewSpec{Namespace: a.Namespace, Annotations: map[string]string{}}
	add := func(image string) {
		spec.Containers = append(spec.Containers, imagepolicyv1alpha1.ImageReviewContainerSpec{Image: image})
	}
	if a.Resource.Subresource == "" {
		for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
			add(container.Image)
		}
	} else {
		for _, container := range pod.Spec.EphemeralContainers {
			add(container.Image)
		}
	}
	for key, value := range pod.Annotations {
		if strings.Contains(key, ".image-policy.k8s.io/") {
			spec.Annotations[key] = value
		}
	}
	return spec
}

func (b *imageBackend) judge(a *resource.Attributes, spec imagepolicyv1alpha1.ImageReviewSpec) (imagepolicyv1alpha1.ImageReviewStatus, error) {
	question, _ := spec.Marshal() // which cannot fail, and sorts the annotations
	return b.verdicts.GetOrLoad(string(question), func() (imagepolicyv1alpha1.ImageReviewStatus, time.Duration, error) {
		review, response := &imagepolicyv1alpha1.ImageReview{Spec: spec}, &imagepolicyv1alpha1.ImageReview{}
		review.SetGroupVersionKind(imagepolicyv1alpha1.SchemeGroupVersion.WithKind("ImageReview"))
		err := b.reviewer.Review(a.Context, review, response, 30*time.Second)
		if response.Status.Allowed {
			return response.Status, b.allowTTL, err
		}
		return response.Status, b.denyTTL, err
	})
}
