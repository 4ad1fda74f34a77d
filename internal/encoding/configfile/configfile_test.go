package configfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

type sample struct {
	Hooks []struct {
		Name    string          `json:"name"`
		Timeout metav1.Duration `json:"timeout"`
	} `json:"hooks"`
}

const good = "hooks:\n- name: a\n- name: b\n  timeout: 3s\n"

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSpellingsReadAlike(t *testing.T) {
	for _, content := range []string{
		good, "\ufeff" + good, strings.ReplaceAll(good, "\n", "\r\n\r\n"), "---\n" + good + "---\n",
		"\ufeff{\r\n\t\"hooks\": [{\"name\": \"a\"},\r\n\t{\"name\": \"b\", \"timeout\": \"3s\"}]\r\n}",
	} {
		var got sample
		if err := Read(write(t, content), &got); err != nil || len(got.Hooks) != 2 || got.Hooks[1].Timeout.Duration != 3*time.Second {
			t.Errorf("%q gave %+v, %v", content, got, err)
		}
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	for content, want := range map[string]string{
		"":                          "line 1: the file is empty",
		"@" + good:                  "line 1: found character",
		good + "  Name: {a: b}\n":   `line 5: unknown field "hooks[1].Name"`,
		good + "  name: c\n":        `line 5: key "name" already set`,
		good + "- name: [c]\n":      "line 5: cannot unmarshal array",
		good + "- timeout: soon\n":  `line 5: time: invalid duration "soon"`,
		good + "- name: a: b\n":     "line 5: mapping values are not allowed",
		good + "\tname: c\n":        "line 5 is indented with a tab",
		"```yaml\n" + good:          "line 1 is a Markdown fence",
		"a:\u00a0b\n" + good:        "line 1 has a no-break space",
		good + "---\nhooks: [{}]\n": "line 5: a second document",
	} {
		path := write(t, content)
		if err := Read(path, &sample{}); err == nil || !strings.HasPrefix(err.Error(), path) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", content, err, want)
		}
	}
}

func TestInvalidFindsTheNearestLine(t *testing.T) {
	path, second := write(t, good), field.NewPath("hooks").Index(1)
	err := Invalid(path, field.ErrorList{field.Forbidden(second.Child("timeout"), ""), field.Required(second.Child("url", "host"), "")})
	if want := path + ": line 4: hooks[1].timeout: Forbidden\n" + path + ": line 3: hooks[1].url.host: Required value"; err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
