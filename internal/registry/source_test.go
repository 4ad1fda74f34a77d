package registry_test

import (
	"reflect"
	"testing"

	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/encoding/fieldmanager"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/openapischema"
	"github.com/keelson/keelson/internal/testutil/sample"
)

// Bodies that differ only in their names share the fields that their creator owns.
func TestDefaultsSetTheSameFieldsWhateverTheName(t *testing.T) {
	d, types, compared := sample.New(1, 300, 0.8), openapischema.TypeConverter(level.Default), 0
	for _, res := range apis.Resources(core.Config{}, core.Deps{}) {
		if !res.Stored() {
			continue
		}
		tracker, err := res.FieldTracker(level.Level{}, types, &fieldmanager.Cache{})
		if err != nil || tracker.Fast == nil {
			continue
		}
		for range 5 {
			template := res.Empty()
			d.Fill(template)
			level.Level{}.Codec().StripUnknown(template)
			template.SetManagedFields(nil)
			fieldsOf := func(name string) fieldmanager.Entries {
				obj := template.DeepCopyObject().(resource.Object)
				obj.SetName(name)
				res.Default(obj)
				text, _ := level.Level{}.Codec().JSONText(obj)
				entries, _ := tracker.Fast.Update(fieldmanager.Write{Live: tracker.Blank, Given: text})
				return entries
			}
			first, second := fieldsOf("a"), fieldsOf("default")
			if !reflect.DeepEqual(first, second) {
				t.Errorf("a %s has the fields %v or %v", res.Kind, first, second)
			}
			compared += len(first)
		}
	}
	if compared < 100 {
		t.Errorf("only %d objects were compared", compared)
	}
}
