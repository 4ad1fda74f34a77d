package registry_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/encoding/fieldmanager"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/openapischema"
	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/testutil/sample"
)

var (
	seeds   = flag.Int64("seeds", 4, "How many seeds of random writes each kind gets.")
	stories = flag.Int("stories", 3, "How many objects of each kind get random writes, for each seed.")
)

// lenientRules take any object, and give it the same UID on both sides.
func lenientRules(resetFields []string) resource.Kind[resource.Object] {
	return resource.Kind[resource.Object]{
		PrepareCreate: func(_ *resource.Request, obj resource.Object) { obj.SetUID("same") }, ResetFields: resetFields,
	}
}

// builtIn returns a built-in resource that keeps, of its rules, only the fields that it resets.
func builtIn(i int) func(managedfields.TypeConverter) *resource.Resource {
	return func(managedfields.TypeConverter) *resource.Resource {
		res := apis.Resources(core.Config{}, core.Deps{})[i]
		for _, part := range append(res.Subresources, res) {
			part.Rules = lenientRules(part.Rules.ResetFields)
			part.Namespaced = false
		}
		return res
	}
}

func custom(kind string) func(managedfields.TypeConverter) *resource.Resource {
	return func(converter managedfields.TypeConverter) *resource.Resource {
		k := resource.Kind[*unstructured.Unstructured]{
			Names:         resource.Names{GroupVersion: corev1.SchemeGroupVersion, Kind: kind, Plural: "things"},
			PrepareCreate: func(_ *resource.Request, obj *unstructured.Unstructured) { obj.SetUID("same") },
			ResetFields:   []string{"status"},
			Subresources:  []resource.Subresource[*unstructured.Unstructured]{{Name: "status", ResetFields: []string{"spec", "metadata.labels"}}},
		}
		k.Schema = &resource.Schema{Types: func(level.Release) (managedfields.TypeConverter, error) { return converter, nil }}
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
	res          *resource.Resource
	upstreamUses int
}

func (s *side) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	s.upstreamUses++
	return s.TypeConverter.ObjectToTyped(obj, options...)
}

type write struct {
	verb, manager string
	status, force bool
	body          []byte
}

func (s *side) do(name string, w write) (outcome string, stored resource.Object) {
	req := &resource.Request{
		Context: context.Background(), Registry: s.Registry, User: &user.DefaultInfo{}, Resource: s.res, Name: name, FieldManager: w.manager,
	}
	if w.status {
		req.Resource = s.res.Sub("status")
	}
	var result resource.Result
	obj, source, err := s.DecodeNew(req, codec.JSON, w.body)
	switch {
	case w.verb == "apply":
		result, err = s.Patch(req, types.ApplyYAMLPatchType, w.body, w.force)
	case w.verb == "strategic":
		result, err = s.Patch(req, types.StrategicMergePatchType, w.body, false)
	case err == nil && w.verb == "create":
		result, err = s.CreateFrom(req, obj, source)
	case err == nil:
		result, err = s.Update(req, obj)
	}
	if err == nil {
		stored, err = s.res.Object(req.Context, result.Entry)
	}
	if err != nil {
		return "refused", nil // always by the libraries, in words whose order varies
	}
	return fmt.Sprintf("%q", result.Entry.Data()), stored
}

// A subject is a kind whose writes are compared.
type subject struct {
	model     reflect.Type
	declare   func(managedfields.TypeConverter) *resource.Resource
	converter managedfields.TypeConverter
}

func TestFastWritesEqualTheLibraries(t *testing.T) {
	generated, service := openapischema.TypeConverter(level.Default), reflect.TypeFor[corev1.Service]()
	subjects := map[string]subject{
		"with a schema":  {service, custom("Service"), generated},
		"with no schema": {service, custom("Service"), managedfields.NewDeducedTypeConverter()},
	}
	for i, res := range apis.Resources(core.Config{}, core.Deps{}) {
		if res.Stored() {
			subjects[res.GroupResource().String()+"."+res.GroupVersion.Version] = subject{res.Type, builtIn(i), generated}
		}
	}
	for name, s := range subjects {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.compare(t)
		})
	}
}

func (c subject) compare(t *testing.T) {
	now := time.Unix(1e9, 0)
	fast, upstream := &side{TypeConverter: c.converter}, &side{TypeConverter: c.converter}
	for _, s := range []*side{fast, upstream} {
		memory, err := mvcc.Open(mvcc.Options{})
		if err != nil {
			t.Fatal(err)
		}
		s.res = c.declare(s)
		s.Registry = registry.New(registry.Config{Store: memory, Resources: []*resource.Resource{s.res}, Types: s, Now: func() time.Time { return now }})
	}
	if tracker, err := fast.res.FieldTracker(level.Level{}, fast, &fieldmanager.Cache{}); err == nil && tracker.Fast == nil {
		t.Skip("the kind holds raw JSON, so it has no fast path")
	}
	for _, res := range []*resource.Resource{upstream.res, cmp.Or(upstream.res.Sub("status"), upstream.res)} {
		if err := upstream.ForgoFastPaths(res); err != nil {
			t.Fatal(err)
		}
	}
	takenFast := map[string]int{}
	for seed := range *seeds {
		absent := []float64{0.6, 0.85}[seed%2]
		story := story{Dice: sample.New(seed+1, 300, absent), t: t, model: c.model, res: fast.res}
		for i := range *stories {
			story.begin(fmt.Sprint("thing-", seed, "-", i))
			for range 12 {
				now = now.Add(time.Duration(story.IntN(2)) * time.Second)
				w, before := story.next(), fast.upstreamUses
				got, gotObject := fast.do(story.name, w)
				want, stored := upstream.do(story.name, w)
				if got != want {
					t.Fatalf("seed %d: %s by %q (status %v, force %v) of\n%s\non\n%s\ngives\n%s\nand not\n%s", seed+1, w.verb, w.manager, w.status, w.force,
						w.body, story.text(story.stored), story.text(gotObject), story.text(stored))
				}
				if stored != nil {
					story.stored, story.refused = stored, false
					if fast.upstreamUses == before {
						takenFast[w.verb]++
					}
				}
			}
		}
	}
	if takenFast["create"]+takenFast["update"] == 0 || takenFast["apply"] == 0 {
		t.Errorf("too few writes took the fast path: %v", takenFast)
	}
}

func TestFailedTrackingIsLogged(t *testing.T) {
	var logged bytes.Buffer
	memory, err := mvcc.Open(mvcc.Options{})
	if err != nil {
		t.Fatal(err)
	}
	s := &side{res: custom("Service")(openapischema.TypeConverter(level.Default))}
	s.Registry = registry.New(registry.Config{Store: memory, Now: time.Now, Log: slog.New(slog.NewTextHandler(&logged, nil))})
	_, stored := s.do("a", write{verb: "create", body: []byte(`{"apiVersion":"v1","kind":"Service","metadata":{"name":"a"},"spec":{"ports":"none"}}`)})
	if stored == nil || stored.GetManagedFields() != nil || !strings.Contains(logged.String(), "name=a error=") {
		t.Errorf("stored %v, and logged %q", stored, &logged)
	}
}

// A story makes the writes to one object, each much like one before.
type story struct {
	sample.Dice
	t     *testing.T
	model reflect.Type
	res   *resource.Resource

	// template is how the last object began, and refused says that it was not stored.
	template map[string]any
	refused  bool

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
	level.Level{}.Codec().StripUnknown(obj)
	return s.content(obj)
}

func (s *story) next() write {
	w := write{
		verb: sample.OneOf(s.Dice, "update", "apply", "apply", "strategic"), manager: sample.OneOf(s.Dice, "ann", "bob", "kubectl"),
		status: s.IntN(4) == 0 && s.res.Sub("status") != nil, force: s.IntN(3) > 0,
	}
	var body map[string]any
	switch intent := s.intents[w.manager]; {
	case s.stored == nil:
		// Many objects begin as the one before did.
		if s.template == nil || s.IntN(2) == 0 || s.refused {
			s.template = s.fresh()
		}
		w.verb, w.status, body, s.refused = sample.OneOf(s.Dice, "create", "apply"), false, s.template, true
	case w.verb == "apply" && intent != nil:
		body = s.Blend(intent, s.fresh(), 12).(map[string]any)
	case w.verb == "update", s.IntN(2) == 0:
		body = s.Blend(s.content(s.stored), s.fresh(), 8).(map[string]any)
	default:
		body = s.Blend(map[string]any{}, s.fresh(), 2).(map[string]any)
	}
	body = maps.Clone(body)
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
	body["apiVersion"], body["kind"], body["metadata"] = s.res.GroupVersion.String(), s.res.Kind, metadata
	if w.verb == "apply" {
		s.intents[w.manager] = body
	}
	if w.verb == "strategic" && s.res.Unstructured() {
		w.verb = "update"
	}
	w.body = s.text(body)
	return w
}
