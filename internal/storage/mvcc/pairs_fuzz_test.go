package mvcc_test

import (
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

func FuzzPairs(f *testing.F) {
	f.Add("a", "b", "b", "")
	f.Add("", "\x01a", "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", strings.Repeat("long", 100))
	f.Fuzz(func(t *testing.T, k1, v1, k2, v2 string) {
		mvcc.PairsBuilder(k2).Pairs().Has(k1) // which must end, whatever the bytes
		labels := map[string]string{k1: v1, k2: v2}
		pairs := mvcc.LabelPairs(labels)
		if mvcc.PairsBuilder(pairs.Encoded()).Pairs() != pairs {
			t.Errorf("%q does not survive encoding", labels)
		}
		for _, key := range []string{k1, v1, k2, v2} {
			want, exists := labels[key]
			if got, found := pairs.Lookup(key); got != want || found != exists {
				t.Errorf("%q has %q (%v) under %q", labels, got, found, key)
			}
		}
	})
}
