package authn

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTokenFile(t *testing.T) {
	const alice = "{alice 1 [dev ops system:authenticated] map[]}"
	for content, want := range map[string]string{
		`secret,alice,1,"dev,ops"`:                            alice,
		"\ufeff\r\nsecret,alice,1,\"dev,ops\"\r\n \r\n,,\r\n": alice,
		"secret,alice,1,\n":                                   "[system:authenticated]",
		"Our users,,,\nsecret,alice,1\n":                      "line 1: a line must be",
		"\nsecret,alice,1,\"dev, ops\"\n":                     "line 2: the token, the user or a group begins or ends with a space",
	} {
		path := filepath.Join(t.TempDir(), "tokens.csv")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		tokens, err := readTokenFile(path)
		if got := fmt.Sprint(tokens["secret"], err); !strings.Contains(got, want) {
			t.Errorf("%q gave %s, want %s", content, got, want)
		}
	}
}
