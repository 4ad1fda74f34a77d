package batch

import "testing"

func FuzzIndexes(f *testing.F) {
	for _, seed := range []string{"", "1,3-5", "2-1", "1,1", "-1", "0-2147483646", "+1-4294967298", "1--2"} {
		f.Add(seed, int32(1<<31-1))
	}
	f.Fuzz(func(t *testing.T, text string, completions int32) {
		parsed, _ := parseIndexes(text, completions)
		last := int32(-1)
		for _, each := range parsed {
			if each.first <= last || each.last < each.first || each.last >= completions || parsed.count() > completions {
				t.Errorf("%q, of %d, is %v", text, completions, parsed)
			}
			last = each.last
		}
	})
}
