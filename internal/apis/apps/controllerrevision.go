package apps

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type revision = *appsv1.ControllerRevision

func controllerRevisions() *resource.Resource {
	return resource.Define(resource.Kind[revision]{
		Names: resource.Names{
			GroupVersion: appsv1.SchemeGroupVersion, Kind: "ControllerRevision", Plural: "controllerrevisions", Namespaced: true,
		},
		Validate: func(f validation.Field, r revision) {
			f.Meta(r, validation.Namespaced, validation.SubdomainName)
			workload.Count(f, "revision", &r.Revision)
			validateRevisionData(f.Child("data"), r.Data.Raw)
		},
		ValidateUpdate: func(f validation.Field, r, old revision) {
			f.StrictMetaUpdate(r, old)
			f.Meta(r, validation.Namespaced, validation.SubdomainName)
			workload.Count(f, "revision", &r.Revision)
			if !bytes.Equal(r.Data.Raw, old.Data.Raw) {
				f.Child("data").Invalid(r.Data, "field is immutable")
			}
		},
		Columns: []resource.Column[revision]{
			resource.NameColumn[revision](),
			resource.Text("Controller", "Controller of the object", controllerOf),
			resource.Number("Revision", "revision indicates the revision of the state represented by Data.",
				func(r revision) int64 { return r.Revision }).As("string"),
			resource.AgeColumn[revision](),
		},
	})
}

func validateRevisionData(f validation.Field, data []byte) {
	var value any
	if data == nil {
		f.Required("data is mandatory")
	} else if err := json.Unmarshal(data, &value); err != nil {
		f.Invalid("<value omitted>", fmt.Sprintf("error parsing data: %v", err))
	} else if _, isObject := value.(map[string]any); !isObject {
		f.Required("data must be a valid JSON object")
	}
}

func controllerOf(r revision) string {
	owner := metav1.GetControllerOfNoCopy(r)
	if owner == nil {
		return "<none>"
	}
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
	return strings.ToLower(kind.String()) + "/" + owner.Name
}
