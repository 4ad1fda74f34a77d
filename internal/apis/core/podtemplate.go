package core

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource/validation"
)

type podTemplate = *corev1.PodTemplate

func podTemplates(config Config) *registry.Resource {
	rules := config.PodRules()
	template := func(t podTemplate) *corev1.PodTemplateSpec { return &t.Template }
	return registry.Define(registry.Kind[podTemplate]{
		Names:         namespaced("PodTemplate", "podtemplates"),
		Default:       func(t podTemplate) { podspec.DefaultTemplate(&t.Template) },
		PrepareCreate: func(_ *registry.Request, t podTemplate) { podspec.DropGated(&t.Template.Spec, nil) },
		PrepareUpdate: func(_ *registry.Request, t, old podTemplate) { podspec.DropGated(&t.Template.Spec, &old.Template.Spec) },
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
		Deletion: registry.Deletion[podTemplate]{ReturnsObject: true},
		Columns: []registry.Column[podTemplate]{
			registry.NameColumn[podTemplate](),
			workload.ContainersColumn(template),
			workload.ImagesColumn(template),
			registry.Text("Pod Labels", "The labels for the pod template.",
				func(t podTemplate) string { return labels.FormatLabels(t.Template.Labels) }),
		},
	})
}
