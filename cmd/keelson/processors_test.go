package main

import "testing"

func TestOneProcessorIsOnlyForALoadThatFits(t *testing.T) {
	type phase struct {
		samples    int
		used, idle float64
		// one is what the policy wants at the end of the phase.
		one bool
	}
	fits := phase{1, 0.8, 1, true}
	for name, c := range map[string]struct {
		most   int
		phases []phase
	}{
		"a light load":                   {8, []phase{{100, 0.1, 7, false}}},
		"a heavy load":                   {8, []phase{{100, 3, 4, false}}},
		"a load that fits, and ends":     {8, []phase{fits, {100, 0.6, 7, true}, {10, 0, 8, true}, {40, 0, 8, false}}},
		"one busy moment":                {8, []phase{fits, {1, 1, 7, true}, {1, 0.6, 7, true}, {1, 1, 7, true}}},
		"a load that outgrows its core":  {8, []phase{fits, {2, 1, 7, false}, {100, 2, 6, false}}},
		"tries that grow rarer":          {8, []phase{fits, {2, 1, 7, false}, {10, 1.1, 7, true}, {2, 1, 7, false}, {19, 1.1, 7, false}, {1, 1.1, 7, true}}},
		"a client on the other core":     {2, []phase{fits, {100, 1, 0.2, true}, {2, 1, 0.8, false}, {1, 1.1, 0.1, true}}},
		"neighbours on all of the cores": {8, []phase{fits, {1, 0.5, 0, false}, {100, 0.8, 0, false}}},
	} {
		policy := processorPolicy{most: c.most}
		for i, p := range c.phases {
			var one bool
			for range p.samples {
				one = policy.wantsOne(p.used, p.idle)
			}
			if one != p.one {
				t.Errorf("%s: after phase %d, one processor is wanted: %v", name, i, one)
			}
		}
	}
}
