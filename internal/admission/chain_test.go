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
		"every mutating half runs": {chain.Mutate, []string{"mutate first", "mutate last"}, nil},
		"a refusal ends the chain": {chain.Validate, []string{"validate first"}, refusal},
	} {
		ran = nil
		if err := c.run(&resource.Attributes{Request: &resource.Request{}, Operation: resource.Creating}); !errors.Is(err, c.err) || !slices.Equal(ran, c.want) {
			t.Errorf("%s: ran %q, with the error %v", name, ran, err)
		}
	}
}

func TestSecondRound(t *testing.T) {
	for name, c := range map[string]struct {
		needed bool
		want   []string
	}{
		"it runs only if a plugin asks": {false, []string{"plain", "policy", "idle", "webhook"}},
		"it runs all that have a part":  {true, []string{"plain", "policy", "idle", "webhook", "plain", "policy again", "webhook again"}},
	} {
		var ran []string
		note := func(name string) error {
			ran = append(ran, name)
			return nil
		}
		twice := func(name string, needed bool) Named {
			return Named{name, Plugin{MutateTwice: func(*resource.Attributes) (Reinvocation, error) {
				return Reinvocation{Needed: needed, Run: func() error { return note(name + " again") }}, note(name)
			}}}
		}
		chain := NewChain([]Named{
			{"plain", Plugin{Mutate: func(*resource.Attributes) error { return note("plain") }}},
			twice("policy", c.needed),
			{"idle", Plugin{MutateTwice: func(*resource.Attributes) (Reinvocation, error) { return Reinvocation{}, note("idle") }}},
			twice("webhook", false),
		}, nil)
		err := chain.Mutate(&resource.Attributes{Request: &resource.Request{}, Operation: resource.Creating})
		if err != nil || !slices.Equal(ran, c.want) {
			t.Errorf("%s: ran %q, with the error %v", name, ran, err)
		}
	}
}
