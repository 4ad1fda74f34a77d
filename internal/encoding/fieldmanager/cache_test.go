package fieldmanager_test

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/encoding/fieldmanager"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource/openapischema"
	"github.com/keelson/keelson/internal/testutil/sample"
)

// vary returns a copy of a value in which a few scalars are others.
func vary(d sample.Dice, value any) any {
	switch value := value.(type) {
	case map[string]any:
		varied := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			varied[key] = vary(d, value[key])
		}
		return varied
	case []any:
		varied := []any{}
		for _, item := range value {
			varied = append(varied, vary(d, item))
		}
		return varied
	case string:
		if d.IntN(10) == 0 {
			return sample.OneOf(d, "", "a", "b")
		}
	case float64:
		if d.IntN(10) == 0 {
			return sample.OneOf(d, 0, 80)
		}
	}
	if d.IntN(300) == 0 {
		return sample.OneOf[any](d, nil, true, 1, "a")
	}
	return value
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > '~' })
}

func TestWhatIsRememberedEqualsWhatIsWorkedOut(t *testing.T) {
	d, recalled := sample.New(1, 300, 0.7), 0
	text := func(value any) string { data, _ := json.Marshal(value); return string(data) }
	for name, blank := range map[string]any{"Pod": corev1.Pod{}, "Node": corev1.Node{}, "Service": corev1.Service{}} {
		schema, kind, _ := openapischema.ApplySchema(level.Default, corev1.SchemeGroupVersion.WithKind(name))
		warm := fieldmanager.New(schema, kind, "v1", "", nil, &fieldmanager.Cache{})
		for range 60 {
			obj := reflect.New(reflect.TypeOf(blank)).Interface()
			d.Fill(obj)
			level.Level{}.Codec().StripUnknown(obj.(runtime.Object))
			obj.(metav1.Object).SetManagedFields(nil)
			template, _ := sample.Content(obj)
			applied := fieldmanager.Write{Manager: "m", Live: "{}"}
			for range 10 {
				known, _ := warm.Remembered()
				created := fieldmanager.Write{Manager: "m", Live: text(blank), Given: text(vary(d, template))}
				got, gotOK := warm.Create(created, nil)
				want, ok := warm.Forgetful().Update(created)
				if gotOK != ok || ok && !reflect.DeepEqual(got, want) {
					t.Fatalf("creating %s gives %v, %v, and not %v, %v", created.Given, got, gotOK, want, ok)
				}
				if sets, _ := warm.Remembered(); ok && sets == known {
					recalled++
				}
				applied.Given = created.Given
				gotMerged, got, gotOK := warm.Apply(applied)
				merged, want, ok := warm.Forgetful().Apply(applied)
				if gotOK && !ok && !isASCII(applied.Entries[0].FieldsV1.GetRawString()) {
					// Such a set can be written and recognized, but not edited. The manager's first apply shows what it must be.
					merged, want, ok = warm.Forgetful().Apply(fieldmanager.Write{Manager: "m", Live: applied.Live, Given: applied.Given})
					if ok {
						want[0].Time = got[0].Time
					}
				}
				if gotOK != ok || ok && (gotMerged != merged || !reflect.DeepEqual(got, want)) {
					t.Fatalf("applying %s gives %v, %v, and not %v, %v", applied.Given, got, gotOK, want, ok)
				}
				if ok && merged != "" {
					applied.Live, applied.Entries = merged, want
				}
			}
		}
	}
	if recalled < 200 {
		t.Errorf("only %d creates were recalled", recalled)
	}
}

func TestCacheIsBounded(t *testing.T) {
	tracker, padding := podTracker(), strings.Repeat("x", 10_000)
	for i := range 300 {
		_, ok := tracker.Create(fieldmanager.Write{Live: "{}", Given: `{"metadata":{"labels":{"` + padding + strconv.Itoa(i) + `":""}}}`}, nil)
		if _, bytes := tracker.Remembered(); !ok || bytes > fieldmanager.CacheBytes+2*len(padding) {
			t.Fatalf("%d bytes are kept, and the create is taken: %v", bytes, ok)
		}
	}
}
