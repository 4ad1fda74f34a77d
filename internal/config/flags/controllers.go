package flags

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controllers/lifecycle"
	"github.com/keelson/keelson/internal/controllers/simulate"
)

func addControllers(f *pflag.FlagSet, c *config.Config) {
	controllers := &controllerNames{value: &c.Lifecycle}
	f.Var(controllers, "lifecycle-controllers",
		"Controllers to run, in the place of kube-controller-manager's: all, none, NAME or -NAME, among "+strings.Join(lifecycle.Names(), ", ")+
			". "+strings.Join(lifecycle.Issuers(), " and ")+" are no part of all, and run unasked only in keelson and keelson host.")
	f.StringVar(&c.SigningCertFile, "cluster-signing-cert-file", "", "The CA with which csr-signing issues certificates. The default is the server's own.")
	f.StringVar(&c.SigningKeyFile, "cluster-signing-key-file", "", "The key of --cluster-signing-cert-file.")
	f.Var(simulatedParts{c, controllers}, "simulate",
		"Parts of a cluster to simulate: all, none, or among "+strings.Join(simulate.Names(), ", ")+". Any part makes all the default of --lifecycle-controllers.")
	f.Var(nodeCount{&c.Simulation.Nodes}, "simulated-nodes", "How many nodes --simulate=nodes registers.")
	f.StringVar(&c.Simulation.PodRulesFile, "simulated-pod-rules", c.Simulation.PodRulesFile, "A file of rules that say what becomes of Pods on simulated nodes.")
}

type controllerNames struct {
	value *[]string
	// terms are all that have been given.
	terms []string
}

func (*controllerNames) Type() string { return "names" }

func (c *controllerNames) String() string {
	switch {
	case len(*c.value) == 0:
		return "none"
	case slices.Equal(slices.Sorted(slices.Values(*c.value)), slices.Sorted(slices.Values(lifecycle.Names()))):
		return "all"
	}
	return strings.Join(*c.value, ",")
}

func (c *controllerNames) Set(text string) error {
	c.terms = append(c.terms, strings.Split(text, ",")...)
	return c.apply()
}

func (c *controllerNames) apply() (err error) {
	*c.value, err = lifecycle.Select(*c.value, c.terms)
	return err
}

type simulatedParts struct {
	config      *config.Config
	controllers *controllerNames
}

func (simulatedParts) Type() string { return "parts" }

func (p simulatedParts) String() string {
	return cmp.Or(strings.Join(p.config.Simulation.Parts, ","), "none")
}

func (p simulatedParts) Set(text string) error {
	if err := p.config.Simulate(strings.Split(text, ",")); err != nil {
		return err
	}
	// --lifecycle-controllers has the last word, wherever it stands.
	return p.controllers.apply()
}

// A nodeCount refuses 0, which in the settings stands for the default.
type nodeCount struct{ value *int }

func (nodeCount) Type() string { return "int" }

func (n nodeCount) String() string { return strconv.Itoa(cmp.Or(*n.value, simulate.DefaultNodes)) }

func (n nodeCount) Set(text string) (err error) {
	if *n.value, err = strconv.Atoi(text); err != nil || *n.value < 1 {
		return errors.New("it must be a whole number above 0: for no nodes, leave that part out of --simulate")
	}
	return nil
}
