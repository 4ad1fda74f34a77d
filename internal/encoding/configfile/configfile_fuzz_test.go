package configfile

import (
	"strings"
	"testing"
)

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		"rules:\n- {name: a, size: 1}\n", `{"rules":[{"size":"1"}]}`, "rules: []\n---\nrules: []\n", "a: &a [*a]", "? [a]\n: b", "rules:\n- &a {name: a}\n- {<<: *a, b: c}", "",
	} {
		f.Add([]byte(seed), "rules[0].name")
	}
	f.Fuzz(func(t *testing.T, content []byte, field string) {
		var into struct {
			Rules []struct {
				Name string `json:"name"`
				Size int    `json:"size"`
			} `json:"rules"`
		}
		if err := Decode("file", content, &into); err != nil && !strings.HasPrefix(err.Error(), "file: ") {
			t.Errorf("the error %q does not name the file", err)
		}
		root, _ := parse(content)
		if line := lineOfField(root, field); line < 1 || line > len(content)+1 {
			t.Errorf("%q has %s at line %d", content, field, line)
		}
	})
}
