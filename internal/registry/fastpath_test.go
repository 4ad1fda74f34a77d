package registry_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/openapischema"
	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/testutil/sample"
)

var (
	seed    = flag.Int64("seed", 1, "of the random writes")
	stories = flag.Int("stories", 30, "how many objects of each kind get random writes")
)

// lenient returns a kind that takes any object, and has a status.
func lenient[T resource.Object](gv schema.GroupVersion, kind string) resource.Kind[T] {
	return resource.Kind[T]{
		Names:         resource.Names{GroupVersion: gv, Kind: kind, Plural: "things"},
		PrepareCreate: func(_ *resource.Request, obj T) { obj.SetUID("same") },
		ResetFields:   []string{"status"},
		Subresources:  []resource.Subresource[T]{{Name: "status", ResetFields: []string{"spec", "metadata.labels"}}},
	}
}

func typedRow[T resource.Object](gv schema.GroupVersion, kind string) func(managedfields.TypeConverter) *resource.Resource {
	return func(managedfields.TypeConverter) *resource.Resource { return resource.Define(lenient[T](gv, kind)) }
}

func genericRow(kind string) func(managedfields.TypeConverter) *resource.Resource {
	return func(converter managedfields.TypeConverter) *resource.Resource {
		k := lenient[*unstructured.Unstructured](corev1.SchemeGroupVersion, kind)
		k.Schema = &resource.Schema{Types: func() (managedfields.TypeConverter, error) { return converter, nil }}
		k.Dynamic = &resource.Dynamic{Prune: func(*unstructured.Unstructured) ([]string, error) { return nil, nil }}
		k.Storage.Encoding = resource.Encoding{
			Encode: func(_ context.Context, obj resource.Object) ([]byte, error) { return codec.MarshalJSON(obj) },
			Decode: func(_ context.Context, stored [][]byte) ([]resource.Object, error) {
				content, _, err := codec.DecodeGeneric(stored[0])
				return []resource.Object{&unstructured.Unstructured{Object: content}}, err
			},
		}
		return resource.Define(k)
	}
}

// A side is a registry that counts its uses of the upstream field manager.
type side struct {
	managedfields.TypeConverter
	*registry.Registry
	row       *resource.Resource
	stockUses int
}

func (s *side) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	s.stockUses++
	return s.TypeConverter.ObjectToTyped(obj, options...)
}

type write struct {
	verb, manager string
	status, force bool
	body          []byte
}

func (s *side) do(name string, w write) (outcome string, stored resource.Object) {
	req := &resource.Request{
		Context: context.Background(), Registry: s.Registry, User: &user.DefaultInfo{}, Resource: s.row, Name: name, FieldManager: w.manager,
	}
	if w.status {
		req.Resource = s.row.Sub("status")
	}
	var result resource.Result
	obj, err := s.Decode(req, codec.JSON, w.body)
	switch {
	case w.verb == "apply":
		result, err = s.Patch(req, types.ApplyYAMLPatchType, w.body, w.force)
	case w.verb == "strategic":
		result, err = s.Patch(req, types.StrategicMergePatchType, w.body, false)
	case err == nil && w.verb == "create":
		result, err = s.Create(req, obj)
	case err == nil:
		result, err = s.Update(req, obj)
	}
	if err == nil {
		stored, err = s.row.Object(req.Context, result.Entry)
	}
	if err != nil {
		return "refused", nil // always by the libraries, in words whose order varies
	}
	return fmt.Sprintf("%q", result.Entry.Data), stored
}

func TestQuickWritesEqualTheStockLibraries(t *testing.T) {
	builtIn, deduced := openapischema.TypeConverter(), managedfields.NewDeducedTypeConverter()
	for name, c := range map[string]struct {
		model     reflect.Type
		row       func(managedfields.TypeConverter) *resource.Resource
		converter managedfields.TypeConverter
		absent    float64
	}{
		"Pod":            {reflect.TypeFor[corev1.Pod](), typedRow[*corev1.Pod](corev1.SchemeGroupVersion, "Pod"), builtIn, 0.85},
		"Service":        {reflect.TypeFor[corev1.Service](), typedRow[*corev1.Service](corev1.SchemeGroupVersion, "Service"), builtIn, 0.6},
		"Node":           {reflect.TypeFor[corev1.Node](), typedRow[*corev1.Node](corev1.SchemeGroupVersion, "Node"), builtIn, 0.6},
		"Secret":         {reflect.TypeFor[corev1.Secret](), typedRow[*corev1.Secret](corev1.SchemeGroupVersion, "Secret"), builtIn, 0.6},
		"StatefulSet":    {reflect.TypeFor[appsv1.StatefulSet](), typedRow[*appsv1.StatefulSet](appsv1.SchemeGroupVersion, "StatefulSet"), builtIn, 0.85},
		"with a schema":  {reflect.TypeFor[corev1.Service](), genericRow("Service"), builtIn, 0.6},
		"with no schema": {reflect.TypeFor[corev1.Service](), genericRow("Service"), deduced, 0.6},
	} {
		t.Run(name, func(t *testing.T) {
			now := time.Unix(1e9, 0)
			quick, upstream := &side{TypeConverter: c.converter}, &side{TypeConverter: c.converter}
			for _, s := range []*side{quick, upstream} {
				memory, err := mvcc.Open(mvcc.Options{})
				if err != nil {
					t.Fatal(err)
				}
				s.row = c.row(s)
				s.Registry = registry.New(registry.Config{
					Store: memory, Resources: []*resource.Resource{s.row}, Types: s, Now: func() time.Time { return now },
				})
			}
			for _, res := range []*resource.Resource{upstream.row, upstream.row.Sub("status")} {
				if err := upstream.ForgoQuickPaths(res); err != nil {
					t.Fatal(err)
				}
			}
			story := story{Dice: sample.New(*seed, 300, c.absent), t: t, model: c.model, row: quick.row}
			quickly := map[string]int{}
			for i := range *stories {
				story.begin(fmt.Sprint("thing-", i))
				for range 12 {
					now = now.Add(time.Duration(story.IntN(2)) * time.Second)
					w, before := story.next(), quick.stockUses
					got, gotObject := quick.do(story.name, w)
					want, stored := upstream.do(story.name, w)
					if got != want {
						t.Fatalf("%s by %q (status %v, force %v) of\n%s\non\n%s\ngives\n%s\nand not\n%s", w.verb, w.manager, w.status, w.force,
							w.body, story.text(story.stored), story.text(gotObject), story.text(stored))
					}
					if stored != nil {
						story.stored = stored
						if quick.stockUses == before {
							quickly[w.verb]++
						}
					}
				}
			}
			t.Log(quickly)
			if slices.ContainsFunc([]string{"create", "update", "apply"}, func(verb string) bool { return quickly[verb] < *stories/10 }) {
				t.Errorf("too few writes took the quick path: %v", quickly)
			}
		})
	}
}

// A story makes the writes to one object, each much like one before.
type story struct {
	sample.Dice
	t     *testing.T
	model reflect.Type
	row   *resource.Resource

	name    string
	stored  resource.Object
	intents map[string]map[string]any
}

func (s *story) begin(name string) {
	s.name, s.stored, s.intents = name, nil, map[string]map[string]any{}
}

func (s *story) text(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		s.t.Fatal(err)
	}
	return data
}

func (s *story) content(value any) map[string]any {
	content, err := sample.Content(value)
	if err != nil {
		s.t.Fatal(err)
	}
	return content
}

func (s *story) fresh() map[string]any {
	obj := reflect.New(s.model).Interface().(resource.Object)
	s.Fill(obj)
	codec.StripNewer(obj)
	return s.content(obj)
}

func (s *story) next() write {
	w := write{
		verb: sample.OneOf(s.Dice, "update", "apply", "apply", "strategic"), manager: sample.OneOf(s.Dice, "ann", "bob", "kubectl"),
		status: s.IntN(4) == 0, force: s.IntN(3) > 0,
	}
	var body map[string]any
	switch intent := s.intents[w.manager]; {
	case s.stored == nil:
		w.verb, w.status, body = sample.OneOf(s.Dice, "create", "apply"), false, s.fresh()
	case w.verb == "apply" && intent != nil:
		body = s.Blend(intent, s.fresh(), 12).(map[string]any)
	case w.verb == "update", s.IntN(2) == 0:
		body = s.Blend(s.content(s.stored), s.fresh(), 8).(map[string]any)
	default:
		body = s.Blend(map[string]any{}, s.fresh(), 2).(map[string]any)
	}
	given, _ := body["metadata"].(map[string]any)
	metadata := map[string]any{"name": s.name}
	for _, key := range []string{"labels", "annotations", "finalizers"} {
		if value, found := given[key]; found {
			metadata[key] = value
		}
	}
	if w.verb == "update" && s.IntN(2) == 0 {
		metadata["managedFields"] = given["managedFields"]
	}
	body["apiVersion"], body["kind"], body["metadata"] = s.row.GroupVersion.String(), s.row.Kind, metadata
	if w.verb == "apply" {
		s.intents[w.manager] = body
	}
	if w.verb == "strategic" && s.row.Unstructured() {
		w.verb = "update"
	}
	w.body = s.text(body)
	return w
}
