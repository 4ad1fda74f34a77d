package core

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type podTemplate = *corev1.PodTemplate

func podTemplates(config Config) *resource.Resource {
	rules := config.PodRules()
	template := func(t podTemplate) *corev1.PodTemplateSpec { return &t.Template }
	return resource.Define(resource.Kind[podTemplate]{
		Names:         namespaced("PodTemplate", "podtemplates"),
		Default:       func(t podTemplate) { rules.DefaultTemplate(&t.Template) },
		PrepareCreate: func(_ *resource.Request, t podTemplate) { rules.DropGated(&t.Template.Spec, nil) },
		PrepareUpdate: func(_ *resource.Request, t, old podTemplate) { rules.DropGated(&t.Template.Spec, &old.Template.Spec) },
		Generation:    func(t, old podTemplate) bool { return !workload.Same(&t.Template, &old.Template) },
		Validate: func(f validation.Field, t podTemplate) {
			f.Meta(t, validation.Namespaced, validation.SubdomainName)
			rules.Template(f.Child("template"), &t.Template, nil)
		},
		ValidateUpdate: func(f validation.Field, t, old podTemplate) {
			f.StrictMetaUpdate(t, old)
			rules.Template(f.Child("template"), &t.Template, &old.Template)
		},
		Warn: func(t, old podTemplate) []string {
			if old != nil && t.Generation == old.Generation {
				return nil
			}
			return podspec.WarnTemplate("template", &t.Template)
		},
		Deletion: resource.Deletion[podTemplate]{ReturnsObject: true},
		Columns: []resource.Column[podTemplate]{
			resource.NameColumn[podTemplate](),
			workload.ContainersColumn(template),
			workload.ImagesColumn(template),
			resource.Text("Pod Labels", "The labels for the pod template.",
				func(t podTemplate) string { return labels.FormatLabels(t.Template.Labels) }),
		},
	})
}
