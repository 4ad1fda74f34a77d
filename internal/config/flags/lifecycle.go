package flags

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/controllers/lifecycle"
)

func addLifecycle(f *pflag.FlagSet, names *[]string) {
	f.Var(controllerNames{names}, "lifecycle-controllers",
		"Controllers to run, in the place of kube-controller-manager's: all, none, NAME or -NAME, among "+strings.Join(lifecycle.Names(), ", ")+".")
}

type controllerNames struct{ value *[]string }

func (controllerNames) Type() string { return "names" }

func (c controllerNames) String() string {
	switch len(*c.value) {
	case 0:
		return "none"
	case len(lifecycle.Names()):
		return "all"
	}
	return strings.Join(*c.value, ",")
}

func (c controllerNames) Set(text string) (err error) {
	*c.value, err = lifecycle.Select(*c.value, strings.Split(text, ","))
	return err
}
