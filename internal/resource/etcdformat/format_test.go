package etcdformat

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	apiregistrationv1beta1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1beta1"

	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/level"
)

// misfits lists the fields of older that served lacks, by protobuf number, JSON name or type.
func misfits(path string, older, served reflect.Type) (found []string) {
	bare := func(t reflect.Type) reflect.Type {
		if t.Kind() == reflect.Pointer {
			return t.Elem()
		}
		return t
	}
	older, served = bare(older), bare(served)
	switch {
	case older == served:
	case older.Kind() != served.Kind():
		return []string{path}
	case older.Kind() == reflect.Slice, older.Kind() == reflect.Map:
		return misfits(path, older.Elem(), served.Elem())
	case older.Kind() == reflect.Struct:
		wire := func(f reflect.StructField) string {
			return strings.Split(f.Tag.Get("protobuf")+",", ",")[1] + ":" + strings.Split(f.Tag.Get("json"), ",")[0]
		}
		has := map[string]reflect.Type{}
		for field := range served.Fields() {
			has[wire(field)] = field.Type
		}
		for field := range older.Fields() {
			if same := has[wire(field)]; same == nil {
				found = append(found, path+"."+field.Name)
			} else {
				found = append(found, misfits(path+"."+field.Name, field.Type, same)...)
			}
		}
	}
	return found
}

func TestVersionsReadAsTheServedOneHaveItsFields(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientscheme.AddToScheme(scheme), apiregistrationv1beta1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	var older []schema.GroupVersionKind
	for version, names := range sameFields() {
		for _, kind := range names {
			// The libraries no longer have these two.
			if version != "autoscaling/v2beta2" && version != "scheduling.k8s.io/v1alpha1" {
				older = append(older, schema.FromAPIVersionAndKind(version, kind))
			}
		}
	}
	served := map[string]reflect.Type{}
	for _, versions := range New(level.Level{}, apis.Resources(core.Config{}, core.Deps{})).resources {
		res := versions[0]
		served[res.Kind] = res.Type
		if kind := res.Storage.Version.WithKind(res.Kind); kind != res.Body && kind != olderDefinition {
			older = append(older, kind)
		}
	}
	// Its resource has a type of its own, which is encoded through this one.
	served["CSINode"] = reflect.TypeFor[storagev1.CSINode]()
	for _, kind := range older {
		obj, err := scheme.New(kind)
		if err != nil {
			t.Fatal(err)
		}
		if found := misfits(kind.Kind, reflect.TypeOf(obj), served[kind.Kind]); found != nil {
			t.Errorf("%s differs from the served version in %v", kind.GroupVersion(), found)
		}
	}
	if misfits("", reflect.TypeFor[networkingv1beta1.Ingress](), served["Ingress"]) == nil {
		t.Error("the comparison misses that Ingress changed its backends")
	}
}

func TestOlderVersionIsStaleOrRefused(t *testing.T) {
	format := New(level.Level{}, apis.Resources(core.Config{}, core.Deps{}))
	data, _ := (&networkingv1beta1.IngressClass{}).Marshal()
	value := codec.AppendEnvelope(nil, networkingv1beta1.SchemeGroupVersion.WithKind("IngressClass"), data)
	if _, header, err := format.Read(t.Context(), "ingressclasses", "", value); err != nil || header.StorageFormat == "" {
		t.Errorf("an older IngressClass gave %+v, %v", header, err)
	}
	value = codec.AppendEnvelope(nil, schema.FromAPIVersionAndKind("networking.k8s.io/v9", "Ingress"), data)
	if _, _, err := format.Read(t.Context(), "ingress", "", value); err == nil || !strings.Contains(err.Error(), "v9 Ingress") {
		t.Errorf("an Ingress of an unknown version gave %v", err)
	}
}
