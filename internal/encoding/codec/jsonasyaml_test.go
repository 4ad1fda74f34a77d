package codec

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"
)

func TestJSONAsYAMLEqualsTheYAMLParser(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(usual string, odd ...string) string {
		if random.IntN(8) > 0 {
			return usual
		}
		return odd[random.IntN(len(odd))]
	}
	space := func() string { return pick("", " ", "\n", "\n  ", "  ", " ", "\t", "\r\n") }
	text := func(usual string) string {
		return `"` + pick(usual, "", "<<", "null", "~", "y", "1", " a  b ", "a: b", "#", " #", "*a", "&a", "---", `\/`, `\\/`, `\"`, `\b\f\n\r\t`,
			`\u0000`, `\u0085`, `\u2028`, `\ud83d\ude00`, `\uD800`, `\ufffe`, "\x7f", "\u0085", "\u009f", "\u00a0", "é", " \u2028 ", "\ufeff", "\uffff",
			"\xff", "\U0001F600", strings.Repeat("k", 990), strings.Repeat("k", 1030)) + `"`
	}
	var value func(depth int) string
	object := func(depth int) string {
		member := func(key string) string {
			return space() + text(key) + space() + ":" + space() + value(depth+1) + space()
		}
		return "{" + member("a") + pick("", ","+member("b"), ","+member("a")) + "}"
	}
	value = func(depth int) string {
		switch kind := random.IntN(4); {
		case kind == 0 && depth < 3:
			return object(depth)
		case kind == 1 && depth < 3:
			return "[" + value(depth+1) + space() + "," + value(depth+1) + "]"
		case kind == 2:
			return text("v")
		}
		return pick("1", "2.0", "1e3", "1E-7", "0.5", "-0", "-0.0", "1e400", "9223372036854775807", "9223372036854775808", "true", "null", "{}", "[]")
	}
	const runs = 20000
	taken, tidied := 0, 0
	for range runs {
		body := []byte(space() + object(0) + space())
		got, ok := DecodeJSONAsYAML(body)
		if text, isTidy := TidyJSONAsYAML(body); isTidy {
			tidied++
			// Both have the same spelling if they are as long.
			again, _, _ := DecodeGeneric([]byte(text))
			encoded, _ := json.Marshal(got)
			if !ok || !reflect.DeepEqual(again, got) || len(text) != len(encoded) {
				t.Fatalf("%q is tidied to %s, and decodes to %s, %v", body, text, encoded, ok)
			}
		}
		if !ok {
			continue
		}
		taken++
		want := map[string]any{}
		if err := yaml.UnmarshalStrict(body, &want); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q gives %#v, and as YAML %#v, %v", body, got, want, err)
		}
	}
	if taken < runs/4 || tidied < runs/4 {
		t.Errorf("the fast paths took only %d and %d of %d", taken, tidied, runs)
	}
}

func TestTidyDeclinesARepeatedKeyAmongMany(t *testing.T) {
	var members string
	for i := range 40 {
		members += fmt.Sprintf(`"k%d":1,`, i)
	}
	for last, want := range map[string]bool{"other": true, "k0": false, `\u006b39`: false} {
		if _, ok := TidyJSONAsYAML([]byte("{" + members + `"` + last + `":1}`)); ok != want {
			t.Errorf("with %s last, it is tidied: %v", last, ok)
		}
	}
}
