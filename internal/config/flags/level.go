package flags

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/keelson/keelson/internal/level"
)

// addLevel adds the flags that choose the release of Kubernetes and its gates.
func addLevel(f *pflag.FlagSet, c *level.Choice) {
	f.Var(release{&c.Release}, "kubernetes-version", fmt.Sprintf("The release of Kubernetes to serve: %s or latest. "+
		"The default is $%s, else that of the data directory, else %s.", level.ListReleases(), level.Variable, level.Default))
	list(f, "emulated-version", "The release to serve, as kube-apiserver's flag takes it. It overrides --kubernetes-version, which /version still reports.", func(text string) error {
		return release{&c.Emulated}.Set(strings.TrimPrefix(text, "kube="))
	})
	list(f, "min-compatibility-version", "From 1.35, the oldest release whose CEL libraries new expressions may use. The default is the one before the release served.", func(text string) error {
		parsed, err := version.ParseMajorMinor(strings.TrimPrefix(text, "kube="))
		if err != nil || parsed.Major() != 1 || parsed.Minor() == 0 {
			return errors.New("it must be a release, such as 1.35")
		}
		c.MinCompatible = level.Release(parsed.Minor())
		return nil
	})
	list(f, "feature-gates", "Gates to switch, as in Name=true.", c.SetGates)
}

type release struct{ value *level.Release }

func (release) Type() string { return "version" }

func (r release) String() string {
	if *r.value == 0 {
		return ""
	}
	return r.value.String()
}

func (r release) Set(text string) (err error) {
	*r.value, err = level.ParseRelease(text)
	return err
}
