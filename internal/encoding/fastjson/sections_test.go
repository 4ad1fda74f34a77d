package fastjson

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/keelson/keelson/internal/testutil/sample"
)

func TestSectionsDifferWhereTheirJSONDoes(t *testing.T) {
	var c Codec
	d, same, different := sample.New(1, 10, 0.7), 0, 0
	content := func(value any) map[string]any {
		content, err := sample.Content(value)
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	sectionsOf := func(kind reflect.Type, document any) (Sections, map[string]any) {
		value := reflect.New(kind).Interface()
		sections, ok := c.SectionsOf(value)
		if !ok {
			t.Fatalf("a %v has no sections", kind)
		}
		data, _ := json.Marshal(document)
		_ = json.Unmarshal(data, value) // a blend may have parts that do not fit, and any value will do
		return sections, content(value)
	}
	for i := range 400 {
		kind := kinds[i%len(kinds)]
		first, second := reflect.New(kind).Interface(), reflect.New(kind).Interface()
		d.Fill(first)
		d.Fill(second)
		a, contentA := sectionsOf(kind, first)
		b, contentB := sectionsOf(kind, d.Blend(content(first), content(second), 30))
		names := a.Differences(b)
		for _, f := range a.plan.fields {
			equal, named := reflect.DeepEqual(contentA[f.name], contentB[f.name]), slices.Contains(names, f.name)
			switch {
			case !equal && !named:
				t.Fatalf("a %v's %s passes for the same:\n%v\n%v", kind, f.name, contentA[f.name], contentB[f.name])
			case !equal:
				different++
			case !named && contentA[f.name] != nil:
				same++
			}
		}
		var got map[string]any
		data, ok := a.Append(nil, names)
		maps.DeleteFunc(contentA, func(name string, _ any) bool { return !slices.Contains(names, name) })
		if !ok || !c.Decode(data, &got) || !reflect.DeepEqual(content(got), contentA) {
			t.Fatalf("the sections %v of a %v are %s, want %v", names, kind, data, contentA)
		}
	}
	if same < 100 || different < 100 {
		t.Errorf("only %d sections were the same, and %d different", same, different)
	}
}
