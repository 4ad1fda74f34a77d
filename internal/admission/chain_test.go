package admission

import (
	"errors"
	"slices"
	"testing"

	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/resource"
)

func TestChainRunsInOrderUntilARefusal(t *testing.T) {
	var ran []string
	step := func(name string, err error) func(*resource.Attributes) error {
		return func(*resource.Attributes) error {
			ran = append(ran, name)
			return err
		}
	}
	refusal := errors.New("no")
	plugins := []Named{
		{"First", Plugin{Mutate: step("mutate first", nil), Validate: step("validate first", refusal)}},
		{"", Plugin{}},
		{"Last", Plugin{Mutate: step("mutate last", nil), Validate: step("validate last", nil)}},
	}
	chain := NewChain(plugins, metrics.New())
	for name, c := range map[string]struct {
		run  func(*resource.Attributes) error
		want []string
		err  error
	}{
		"every mutating half runs":                 {chain.Mutate, []string{"mutate first", "mutate last"}, nil},
		"a refusal ends the chain":                 {chain.Validate, []string{"validate first"}, refusal},
		"reinvocation runs only the plugins given": {Mutating(plugins[:2], nil), []string{"mutate first"}, nil},
	} {
		ran = nil
		if err := c.run(&resource.Attributes{Request: &resource.Request{}, Operation: resource.Creating}); !errors.Is(err, c.err) || !slices.Equal(ran, c.want) {
			t.Errorf("%s: ran %q, with the error %v", name, ran, err)
		}
	}
}
