package authn

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzTokenFile(f *testing.F) {
	for _, seed := range []string{"a,b,c\n", "\ufeffa,b,c,\"d,e\"\r\n\r\n,,\n", "a,b\n", ",b,c", " a,b,c", `a,"b`} {
		f.Add([]byte(seed))
	}
	path := filepath.Join(f.TempDir(), "tokens.csv")
	f.Fuzz(func(t *testing.T, content []byte) {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		tokens, err := readTokenFile(path)
		if err != nil && (tokens != nil || !strings.Contains(err.Error(), "line ")) {
			t.Errorf("%q gives %v and %v", content, tokens, err)
		}
		for token, who := range tokens {
			if token == "" || token != strings.TrimSpace(token) || who.GetName() == "" {
				t.Errorf("%q lets %q in as %q", content, token, who.GetName())
			}
		}
	})
}
