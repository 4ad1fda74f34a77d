package rules

import (
	"strings"
	"testing"
)

func TestImpossibleRulesSayWhy(t *testing.T) {
	for want, rule := range map[string]Rule{
		`rules[0].outcome: Unsupported value: "crash"`: {Outcome: "crash"},
		"must be between 0 and 255":                    {Outcome: Exit, ExitCode: 256},
		"needs the outcome Exit or CrashLoop":          {ExitCode: 1},
		"does not exit under the outcome Run":          {Outcome: Run, ExitAfterSeconds: 1},
		"not made ready under the outcome Unready":     {Outcome: Unready, ReadyAfterSeconds: 1},
		"must be less than exitAfterSeconds":           {Outcome: CrashLoop, ReadyAfterSeconds: 1},
		"never starts":                                 {Outcome: FailPull, Logs: "hello"},
		"the only wildcard is *":                       {Name: "web-[0-9]"},
		"rules[0].namespace":                           {Namespace: "Team"},
		"rules[0].lingerSeconds":                       {LingerSeconds: -1},
	} {
		if err := Check([]Rule{rule}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, and not %q", rule, err, want)
		}
	}
}

func TestPatterns(t *testing.T) {
	for pattern, want := range map[string]bool{
		"": true, "*": true, "example.test/shop/web:2": true, "*/web:*": true, "example*2": true,
		"web:2": false, "*/web": false, "*:2*:2": false, "example.test/shop/web:2*2": false,
	} {
		if matches(pattern, "example.test/shop/web:2") != want {
			t.Errorf("%q: want %t", pattern, want)
		}
	}
}
