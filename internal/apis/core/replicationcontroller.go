package core

import (
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type replicationController = *corev1.ReplicationController

func replicationControllers(config Config) *resource.Resource {
	type rc = replicationController
	r := podRules{config.PodRules()}
	names := namespaced("ReplicationController", "replicationcontrollers", "rc")
	names.Categories = []string{"all"}
	template := func(c rc) *corev1.PodTemplateSpec { return c.Spec.Template }
	specDoc, statusDoc := corev1.ReplicationControllerSpec{}.SwaggerDoc(), corev1.ReplicationControllerStatus{}.SwaggerDoc()
	return resource.Define(resource.Kind[rc]{
		Names:   names,
		Storage: resource.Storage{Collection: "controllers"},
		Default: r.defaultReplicationController,
		PrepareCreate: func(_ *resource.Request, c rc) {
			c.Status = corev1.ReplicationControllerStatus{}
			if c.Spec.Template != nil {
				r.DropGated(&c.Spec.Template.Spec, nil)
			}
		},
		PrepareUpdate: func(_ *resource.Request, c, old rc) {
			c.Status = old.Status
			if c.Spec.Template != nil {
				r.DropGated(&c.Spec.Template.Spec, &old.Spec.Template.Spec)
			}
		},
		Generation: func(c, old rc) bool { return !workload.Same(&c.Spec, &old.Spec) },
		Validate: func(f validation.Field, c rc) {
			f.Meta(c, validation.Namespaced, validation.SubdomainName)
			r.validateControllerSpec(f.Child("spec"), &c.Spec, nil)
		},
		ValidateUpdate: func(f validation.Field, c, old rc) {
			// kube-apiserver reports what is wrong with the spec twice.
			f.Meta(c, validation.Namespaced, validation.SubdomainName)
			r.validateControllerSpec(f.Child("spec"), &c.Spec, old.Spec.Template)
			f.StrictMetaUpdate(c, old)
			r.validateControllerSpec(f.Child("spec"), &c.Spec, old.Spec.Template)
		},
		Warn:        warnReplicationController,
		ResetFields: []string{"status"},
		Deletion:    resource.Deletion[rc]{OrphansByDefault: true},
		Fields: []resource.Field[rc]{
			{Name: "status.replicas", Value: func(c rc) string { return strconv.Itoa(int(c.Status.Replicas)) }},
		},
		Columns: []resource.Column[rc]{
			resource.NameColumn[rc](),
			resource.Number("Desired", specDoc["replicas"], func(c rc) int32 { return *c.Spec.Replicas }),
			resource.Number("Current", statusDoc["replicas"], func(c rc) int32 { return c.Status.Replicas }),
			resource.Number("Ready", statusDoc["readyReplicas"], func(c rc) int32 { return c.Status.ReadyReplicas }),
			resource.AgeColumn[rc](),
			workload.ContainersColumn(template).Wide(),
			workload.ImagesColumn(template).Wide(),
			resource.Text("Selector", specDoc["selector"], func(c rc) string { return labels.FormatLabels(c.Spec.Selector) }).Wide(),
		},
		Subresources: []resource.Subresource[rc]{{
			Name:    "status",
			Prepare: func(_ *resource.Request, c, old rc) { c.Spec = old.Spec },
			Validate: func(f validation.Field, c, old rc) {
				f.StrictMetaUpdate(c, old)
				workload.ReplicaCounts{
					Replicas: c.Status.Replicas, FullyLabeled: c.Status.FullyLabeledReplicas, Ready: c.Status.ReadyReplicas,
					Available: c.Status.AvailableReplicas, ObservedGeneration: c.Status.ObservedGeneration,
				}.Validate(f.Child("status"))
			},
			ResetFields: []string{"spec"},
		}},
		Scale: &resource.Scale[rc]{
			Read: func(c rc) (int32, int32, string, error) {
				return *c.Spec.Replicas, c.Status.Replicas, labels.Set(c.Spec.Selector).String(), nil
			},
			Write: func(c rc, replicas int32) error {
				c.Spec.Replicas = &replicas
				return nil
			},
		},
	})
}

func (r podRules) defaultReplicationController(c replicationController) {
	workload.Default(&c.Spec.Replicas, 1)
	template := c.Spec.Template
	if template == nil {
		return
	}
	if len(c.Spec.Selector) == 0 {
		c.Spec.Selector = maps.Clone(template.Labels)
	}
	if len(c.Labels) == 0 {
		c.Labels = maps.Clone(template.Labels)
	}
	r.DefaultTemplate(template)
}

func (r podRules) validateControllerSpec(f validation.Field, spec *corev1.ReplicationControllerSpec, old *corev1.PodTemplateSpec) {
	workload.Count(f, "minReadySeconds", &spec.MinReadySeconds)
	if len(spec.Selector) == 0 {
		f.Child("selector").Required("")
	}
	workload.Count(f, "replicas", spec.Replicas)
	template := f.Child("template")
	if spec.Template == nil {
		template.Required("")
		return
	}
	workload.SelectsTemplate(template, labels.SelectorFromValidatedSet(spec.Selector), spec.Template)
	r.Template(template, spec.Template, old)
	workload.RunsForever(template, "ReplicationController", spec.Template)
}

func warnReplicationController(c, old replicationController) []string {
	switch {
	case old == nil:
		return append(podspec.WarnName("Pod names and hostnames", c.Name), podspec.WarnTemplate("spec.template", c.Spec.Template)...)
	case c.Generation != old.Generation:
		return podspec.WarnTemplate("spec.template", old.Spec.Template) // the stored one, as in kube-apiserver
	}
	return nil
}
