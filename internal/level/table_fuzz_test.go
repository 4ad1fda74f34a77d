package level

import (
	"slices"
	"strings"
	"testing"
)

func FuzzTableLine(f *testing.F) {
	f.Add("b a long.name a.b c", "a.b")
	f.Add("", "")
	f.Fuzz(func(t *testing.T, words, sought string) {
		_, _ = Table(words).line(sought) // which must end, whatever the text
		keys := slices.Compact(slices.Sorted(strings.FieldsSeq(words)))
		var table strings.Builder
		for _, key := range keys {
			table.WriteString(key + "\t{" + key + "}\n")
		}
		for _, key := range append(keys, sought) {
			if value, found := Table(table.String()).line(key); found != slices.Contains(keys, key) || found && value != "{"+key+"}" {
				t.Errorf("%q has %q (%v) under %q", &table, value, found, key)
			}
		}
	})
}
