package packed

import (
	"bytes"
	"testing"
)

func FuzzDelta(f *testing.F) {
	base := text(1, 3000)
	f.Add([]byte{}, []byte{})
	f.Add([]byte("short"), base)
	f.Add(base, []byte("short"))
	f.Add(base, base)
	f.Add(base, append(base[1500:3000:3000], base[:1501]...))
	f.Add(make([]byte, 100), make([]byte, 1000))
	f.Fuzz(func(t *testing.T, base, data []byte) {
		var m Matcher
		m.Index(base)
		delta, fits := m.AppendDelta([]byte("kept"), base, data, 2*len(data)+16)
		if got := AppendPatched([]byte("also"), base, delta[4:]); !fits || !bytes.Equal(got[4:], data) || string(got[:4])+string(delta[:4]) != "alsokept" {
			t.Fatalf("the delta %q (within its limit: %v) gives %q", delta, fits, got)
		}
		if _, fits := m.AppendDelta(nil, base, data, len(delta)-5); fits {
			t.Errorf("a delta of %d bytes is within a lower limit", len(delta)-4)
		}
	})
}
