package encryption

import "testing"

func FuzzCountedText(f *testing.F) {
	f.Add("pods/a", []byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, text string, rest []byte) {
		cutText(rest) // which must not panic
		if gotText, gotRest := cutText(append(appendText(nil, text), rest...)); string(gotText) != text || string(gotRest) != string(rest) {
			t.Errorf("got %q and %q", gotText, gotRest)
		}
	})
}
