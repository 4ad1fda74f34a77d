package jsonscan

import (
	"bytes"
	"testing"
)

func TestOrdinaryPrefixEndsAtTheFirstOtherByte(t *testing.T) {
	for filler := range 256 {
		if !Ordinary(byte(filler)) {
			continue
		}
		for c := range 256 {
			for at := range 19 {
				data := bytes.Repeat([]byte{byte(filler)}, 19)
				data[at] = byte(c)
				want := at
				if Ordinary(byte(c)) {
					want = len(data)
				}
				if got := OrdinaryPrefix(data); got != want {
					t.Fatalf("%q begins with %d ordinary bytes, not %d", data, want, got)
				}
			}
		}
	}
}
