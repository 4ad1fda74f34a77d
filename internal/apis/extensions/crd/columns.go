package crd

import (
	"cmp"
	"reflect"
	"strings"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/jsonpath"

	"github.com/keelson/keelson/internal/resource"
)

func columns(declared []apiextensionsv1.CustomResourceColumnDefinition) []resource.Column[object] {
	if len(declared) == 0 {
		declared = []apiextensionsv1.CustomResourceColumnDefinition{{
			Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp",
			Description: metav1.ObjectMeta{}.SwaggerDoc()["creationTimestamp"],
		}}
	}
	all := []resource.Column[object]{resource.NameColumn[object]()}
	for _, c := range declared {
		// A parsed path keeps state while it runs.
		paths := &sync.Pool{New: func() any {
			path := jsonpath.New(c.Name).AllowMissingKeys(true)
			_ = path.Parse("{" + c.JSONPath + "}") // one that does not parse finds nothing
			return path
		}}
		all = append(all, resource.Column[object]{
			Definition: metav1.TableColumnDefinition{
				Name: c.Name, Type: c.Type, Format: c.Format, Priority: c.Priority,
				Description: cmp.Or(c.Description, "Custom resource definition column (in JSONPath format): "+c.JSONPath),
			},
			Cell: func(obj object, now time.Time) any {
				path := paths.Get().(*jsonpath.JSONPath)
				defer paths.Put(path)
				return cell(path, c.Type, obj, now)
			},
		})
	}
	return all
}

// cell returns the first value at a path, or nil if there is none of the column's type.
func cell(path *jsonpath.JSONPath, declared string, obj object, now time.Time) any {
	found, err := path.FindResults(obj.Object)
	if err != nil || len(found) == 0 || len(found[0]) == 0 {
		return nil
	}
	value := found[0][0].Interface()
	if declared == "string" {
		if value == nil {
			return "<no value>"
		}
		var text strings.Builder
		if path.PrintResults(&text, []reflect.Value{reflect.ValueOf(value)}) != nil {
			return nil
		}
		return text.String()
	}
	switch value := value.(type) {
	case int64:
		return map[string]any{"integer": value, "number": float64(value)}[declared]
	case float64:
		return map[string]any{"integer": int64(value), "number": value}[declared]
	case bool:
		return map[string]any{"boolean": value}[declared]
	case string:
		if declared == "date" {
			var then metav1.Time
			if then.UnmarshalQueryParameter(value) != nil {
				return "<invalid>"
			}
			return resource.Age(then.Time, now)
		}
	}
	return nil
}
