package apiextensions

import (
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
)

func columns(l level.Level) []resource.Column[Definition] {
	if !l.AtLeast(37) {
		return nil
	}
	return []resource.Column[Definition]{
		resource.NameColumn[Definition](),
		resource.Text("Scope", "Cluster/Namespaced", func(d Definition) string { return string(d.Spec.Scope) }),
		resource.Text("Versions", "Served versions", servedVersions),
		resource.CreatedAtColumn[Definition](),
		resource.Text("Group", "API group", func(d Definition) string { return d.Spec.Group }).Wide(),
		resource.Text("Kind", "CustomResource kind", func(d Definition) string { return d.Spec.Names.Kind }).Wide(),
		resource.Text("ShortNames", "Short names", func(d Definition) string { return strings.Join(d.Spec.Names.ShortNames, ",") }).Wide(),
		resource.Flag("Established", "Established status", func(d Definition) bool {
			return apihelpers.IsCRDConditionTrue(d, apiextensionsv1.Established)
		}).Wide(),
	}
}

func servedVersions(d Definition) string {
	var names []string
	for _, v := range d.Spec.Versions {
		if v.Served && v.Storage {
			names = append(names, v.Name+"(storage)")
		} else if v.Served {
			names = append(names, v.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}
