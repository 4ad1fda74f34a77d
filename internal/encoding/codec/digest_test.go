package codec

import (
	"bytes"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestDigestIgnoresOnlyTheName(t *testing.T) {
	const body = `{"kind":"Pod","metadata":{"labels":{"name":"a"},"name":"b"},"spec":{"metadata":{"name":"c"}},"name":"d"}`
	for _, c := range []struct {
		old, now string
		same     bool
	}{
		{`"b"`, `"longer name"`, true}, {`"b"`, `"an \" escape"`, false}, {`"b"`, `""`, false}, {`"b"`, `null`, false}, {`"b"`, `"b","uid":"u"`, false},
		{`"a"`, `"x"`, false}, {`"c"`, `"x"`, false}, {`"d"`, `"x"`, false},
	} {
		other := strings.Replace(body, c.old, c.now, 1)
		first, _ := DigestBesidesName(JSON, []byte(body))
		second, _ := DigestBesidesName(JSON, []byte(other))
		if same := first == second; same != c.same {
			t.Errorf("%s has the same digest: %v", other, same)
		}
	}
}

func TestMarshalProtobufEqualsMarshalAtAnySize(t *testing.T) {
	for size := 32<<10 - 40; size < 32<<10+10; size++ {
		obj := &corev1.ConfigMap{Data: map[string]string{"a": strings.Repeat("b", size)}}
		want, _ := obj.Marshal()
		if got, err := MarshalProtobuf(obj); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("a value of %d bytes gives %d, not %d: %v", size, len(got), len(want), err)
		}
	}
}
