package flags

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/config"
)

// Each flag takes any text, or refuses it by name.
func FuzzValues(f *testing.F) {
	for _, seed := range []string{"", "-1", "9e99", "a=b,=,c", "10.0.0.0/8,::/0", "1-70000", "a,b:c", `"`, "("} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		cfg := config.APIServerDefaults()
		set := Set(&cfg)
		set.VisitAll(func(flag *pflag.Flag) {
			if err := set.Set(flag.Name, text); err != nil && !strings.Contains(err.Error(), flag.Name) {
				t.Errorf("--%s=%q: %v", flag.Name, text, err)
			}
		})
	})
}
