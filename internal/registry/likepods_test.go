package registry_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/fastpath"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/testutil/sample"
)

// podDecoder returns a function that fails the test unless DecodeNew gives for a body what Decode does.
func podDecoder(t *testing.T) func(body string) {
	reg := registry.New(registry.Config{Resources: apis.Resources(core.Config{}, core.Deps{}), Now: time.Now})
	pods := reg.ResourceOf(reflect.TypeFor[corev1.Pod]())
	return func(body string) {
		t.Helper()
		alone, like := &resource.Request{Resource: pods, Notes: &resource.Notes{}}, &resource.Request{Resource: pods, Notes: &resource.Notes{}}
		want, wantErr := reg.Decode(alone, codec.JSON, []byte(body))
		got, _, err := reg.DecodeNew(like, codec.JSON, []byte(body))
		if !reflect.DeepEqual(got, want) || fmt.Sprint(err, like.Notes.Warnings()) != fmt.Sprint(wantErr, alone.Notes.Warnings()) {
			t.Fatalf("%s gives\n%v, %v, want\n%v, %v", body, got, err, want, wantErr)
		}
		if pod, decoded := got.(*corev1.Pod); decoded { // as admission may, which no later Pod must see
			clear(pod.Labels)
			clear(pod.Spec.Containers)
		}
	}
}

func TestLikePodsDecodeAsEachWouldAlone(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would forget the Pods
	declines := func() uint64 { return maps.Collect(fastpath.Declines())["like_pods"] }
	decode, d, before := podDecoder(t), sample.New(1, 300, 0.8), declines()
	const templates = 20
	for range templates {
		pod := &corev1.Pod{}
		d.Fill(pod)
		level.Level{}.Codec().StripUnknown(pod)
		pod.APIVersion, pod.Kind = "v1", "Pod"
		for i := range 10 {
			pod.Name = strings.Repeat("p", i+1)
			body, err := json.Marshal(pod)
			if err != nil {
				t.Fatal(err)
			}
			decode(string(body))
		}
	}
	if decoded := declines() - before; decoded > 3*templates {
		t.Errorf("%d bodies were decoded, of %d templates", decoded, templates)
	}
}

func TestOnlyAPodsOwnPlainNameIsLeftOutOfItsDigest(t *testing.T) {
	const body = `{"spec":{"containers":[{"name":"x"}],"volumes":[{"ephemeral":{"volumeClaimTemplate":{"spec":{},"metadata":{"name":"x"}}}}]},` +
		`"metadata":{"labels":{"a":"b c","name":"x"},"ownerReferences":[{"uid":"u","name":"x"}],"name":"x","namespace":"x"}}`
	decode := podDecoder(t)
	for at := range len(body) + 1 {
		for _, changed := range []string{body[:at], body[:at] + " " + body[at:], body[:at] + `"` + body[at:], body[:at] + `"name":"x",` + body[at:]} {
			decode(changed)
			decode(changed)
			for i := range len(changed) {
				if !strings.HasPrefix(changed[i:], `"x"`) {
					continue
				}
				for _, name := range []string{`"other"`, `""`, `"\u0079"`, "\"\xff\"", "\"\n\"", `null`} {
					decode(changed[:i] + name + changed[i+3:])
				}
			}
		}
	}
}
