// Package batch holds the kinds of the API group batch.
package batch

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource"
)

// Resources returns the group's resources.
func Resources(pods podspec.Rules) []*resource.Resource {
	r := rules{pods}
	return []*resource.Resource{r.cronJobs(), r.jobs()}
}

type rules struct{ pods podspec.Rules }

func names(kind, plural string, shortNames ...string) resource.Names {
	return resource.Names{
		GroupVersion: batchv1.SchemeGroupVersion, Kind: kind, Plural: plural, Namespaced: true,
		ShortNames: shortNames, Categories: []string{"all"},
	}
}

// wideColumns returns the columns that describe a job's pods.
func wideColumns[T resource.Object](spec func(T) *batchv1.JobSpec) []resource.Column[T] {
	template := func(obj T) *corev1.PodTemplateSpec { return &spec(obj).Template }
	return []resource.Column[T]{
		workload.ContainersColumn(template).Wide(),
		workload.ImagesColumn(template).Wide(),
		workload.SelectorColumn(batchv1.JobSpec{}.SwaggerDoc()["selector"], func(obj T) *metav1.LabelSelector { return spec(obj).Selector }),
	}
}
