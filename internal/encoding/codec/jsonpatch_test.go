package codec

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gopkg.in/evanphx/json-patch.v4"
)

func TestCopiesAreBounded(t *testing.T) {
	const document = `{"a/b":"12345678","list":[1,"12345678"]}`
	copyOf := func(from, to string) string { return fmt.Sprintf(`{"op":"copy","from":%q,"path":%q}`, from, to) }
	for name, c := range map[string]struct {
		operations []string
		want       string
	}{
		"within the limit": {
			[]string{`{"op":"add","path":"/c","value":[]}`, copyOf("/a~1b", "/c/-"), copyOf("/list/1", "/c/-"), `{"op":"remove","path":"/list"}`},
			`{"a/b":"12345678","c":["12345678","12345678"]}`,
		},
		"over one place":   {slices.Repeat([]string{copyOf("/a~1b", "/c")}, 3), "is 30, exceeding the limit 25"},
		"from the end":     {slices.Repeat([]string{copyOf("/list/-1", "/c")}, 3), "is 30, exceeding the limit 25"},
		"doubling":         {slices.Repeat([]string{copyOf("/list", "/list/-")}, 100), "is 43, exceeding the limit 25"},
		"from a bad place": {[]string{copyOf("/no/where", "/c")}, "doc is missing from path"},
	} {
		patch, err := jsonpatch.DecodePatch([]byte("[" + strings.Join(c.operations, ",") + "]"))
		if err != nil {
			t.Fatal(err)
		}
		got, err := ApplyJSONPatch(patch, []byte(document), 25)
		if string(got) != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %s and %v, want %s", name, got, err, c.want)
		}
	}
	if jsonpatch.AccumulatedCopySizeLimit != 0 {
		t.Error("the library's global limit has been set")
	}
}
