package fastjson

import (
	"bytes"
	"encoding/json"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	resourcev1 "k8s.io/api/resource/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/keelson/keelson/internal/testutil/sample"
)

type oddments struct {
	Untagged string
	Hidden   string            `json:"-"`
	Ratio    *float64          `json:"ratio"`
	Small    int32             `json:"small,omitzero"`
	Nested   map[string][]bool `json:"nested,omitempty"`
	Inner    *oddments         `json:"inner,omitempty"`
}

var kinds = []reflect.Type{
	reflect.TypeFor[corev1.Pod](), reflect.TypeFor[corev1.Node](), reflect.TypeFor[corev1.Secret](), reflect.TypeFor[corev1.Service](),
	reflect.TypeFor[appsv1.StatefulSet](), reflect.TypeFor[appsv1.ControllerRevision](), reflect.TypeFor[eventsv1.Event](),
	reflect.TypeFor[certificatesv1.CertificateSigningRequest](), reflect.TypeFor[resourcev1.ResourceClaim](), reflect.TypeFor[oddments](),
}

// agree fails unless decoding gives up or does what the library does, and encoding the result does too.
func agree(t *testing.T, c *Codec, data []byte, kind reflect.Type) (decoded bool) {
	t.Helper()
	got, want := reflect.New(kind), reflect.New(kind).Interface()
	if !c.Decode(data, got.Interface()) {
		if !got.Elem().IsZero() {
			t.Fatalf("giving up on %q leaves %v", data, got)
		}
		return false
	}
	if strictErrors, err := strictjson.UnmarshalStrict(data, want); err != nil || len(strictErrors) > 0 || !reflect.DeepEqual(got.Interface(), want) {
		t.Fatalf("%q as a %v:\n got %#v\nwant %#v, %v, %v", data, kind, got.Interface(), want, strictErrors, err)
	}
	encodesAlike(t, c, want)
	return true
}

func encodesAlike(t *testing.T, c *Codec, value any) []byte {
	t.Helper()
	got, err := c.Append([]byte("["), value)
	want, wantErr := json.Marshal(value)
	if (err == nil) != (wantErr == nil) || !bytes.Equal(got[1:], want) {
		t.Fatalf("a %T:\n got %s, %v\nwant %s, %v", value, got[1:], err, want, wantErr)
	}
	return want
}

func TestRandomObjectsGoAsWithTheLibraries(t *testing.T) {
	var c Codec
	d, generic, survived := sample.New(1, 10, 0.7), reflect.TypeFor[map[string]any](), 0
	for i := range 400 {
		kind := kinds[i%len(kinds)]
		obj := reflect.New(kind).Interface()
		d.Fill(obj)
		data := encodesAlike(t, &c, obj)
		var indented bytes.Buffer
		if err := json.Indent(&indented, data, " ", "\t"); err != nil {
			t.Fatal(err)
		}
		if !agree(t, &c, data, kind) || !agree(t, &c, indented.Bytes(), kind) || !agree(t, &c, data, generic) {
			t.Fatalf("gave up on a flawless %v: %s", kind, data)
		}
		for range 10 {
			at := d.IntN(len(data))
			damage := sample.OneOf(d, "", "0", "-", ".5", "e1", `"`, `\`, `\u00`, ",", "}", "]", "null", " ", "\x00", "\xc3", "X")
			damaged := slices.Concat(data[:at], []byte(damage), data[at+d.IntN(2):])
			agree(t, &c, damaged, generic)
			if agree(t, &c, damaged, kind) {
				survived++
			}
		}
	}
	if survived < 100 {
		t.Errorf("only %d damaged documents were compared", survived)
	}
}

func TestGivesUpWhereTheLibraryHasSomethingToSay(t *testing.T) {
	c := Codec{Unknown: func(_ reflect.Type, field string) bool { return field == "Ratio" }}
	for _, text := range []string{
		``, `{`, `{} {}`, `[]`, `{"untagged":""}`, `{"Hidden":""}`, `{"ratio":null}`, `{"small":1,"small":1}`, `{"small":2147483648}`, `{"small":1.0}`,
		`{"small":01}`, `{"nested":{"a":[],"a":[]}}`, `{"nested":{"a":[true,]}}`, `{"Untagged":1}`,
		strings.Repeat(`{"inner":`, 10001) + "null" + strings.Repeat("}", 10001),
	} {
		if c.Decode([]byte(text), &oddments{}) {
			t.Errorf("%.40s is decoded", text)
		}
	}
}

func TestUnusualValuesAreTheLibrarys(t *testing.T) {
	var c Codec
	type quoted struct {
		N int `json:"n,string"`
	}
	type shadowed struct {
		oddments
		Untagged int
	}
	for _, value := range []any{
		nil, 1, &quoted{1}, &shadowed{}, new(netip.IPv6Loopback()), &map[int]string{1: "a"}, &oddments{Ratio: new(math.NaN())},
		&json.RawMessage{'{'}, map[string]any(nil), map[string]any{"a": []any(nil), "b": 1e21, "c": int32(1), "d": []string{"<"}},
	} {
		encodesAlike(t, &c, value)
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		`{"metadata":{"name":"a\u00e9\ud83d\ude00\/","labels":{"a":null},"creationTimestamp":null,"managedFields":[{"fieldsV1":{"f:a": {}}}]}}`,
		`{"spec":{"containers":[{"resources":{"limits":{"cpu":1.5}},"ports":[{"containerPort":-0}]}]}}`,
		`{"data":{"a":"YQ==","b":"","c":null}}`, `{"a":[1,1.0,1e3,9223372036854775808,-0.0,null]}`, `null`,
	} {
		f.Add([]byte(seed))
	}
	for _, seed := range []string{`{"a":{},"k:{\"a\":1}":{".":{}}}`, `{"a":{},}`, `{"a\":{}}`, `{"a"{}}`, `{}{}`, `{"a":{}`, `{"<":{}}`, `{},"a":{}`} {
		f.Add([]byte(seed))
	}
	var c Codec
	f.Fuzz(func(t *testing.T, data []byte) {
		encodesAlike(t, &c, new(json.RawMessage(data)))
		for _, kind := range []reflect.Type{reflect.TypeFor[corev1.Pod](), reflect.TypeFor[corev1.Secret](), reflect.TypeFor[map[string]any]()} {
			agree(t, &c, data, kind)
		}
	})
}
