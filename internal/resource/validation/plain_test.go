package validation

import (
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

func TestPlainPassesOnlyWhatTheLibraryDoes(t *testing.T) {
	pieces := []string{"a", "z", "Z", "A", "0", "9", "-", "_", ".", "/", "`", "{", "@", "[", ":", "é", "\n", strings.Repeat("a", 13), strings.Repeat("b", 61)}
	annotationKey := func(text string) []string { return validation.IsQualifiedName(strings.ToLower(text)) }
	for name, rule := range map[string]struct {
		plain   func(string) bool
		library func(string) []string
	}{
		"label": {isLabel, validation.IsDNS1123Label}, "subdomain": {isSubdomain, validation.IsDNS1123Subdomain},
		"qualified name": {isQualifiedName, validation.IsQualifiedName}, "annotation key": {isQualifiedName, annotationKey},
		"label value": {isLabelValue, validation.IsValidLabelValue}, "port name": {isPortName, validation.IsValidPortName},
		"config key": {isName, validation.IsConfigMapKey},
	} {
		dice, passed := rand.New(rand.NewPCG(1, 2)), 0
		for range 20000 {
			text := strings.Repeat(strings.Repeat("c", 62)+".", dice.IntN(2)*dice.IntN(5))
			for range dice.IntN(5) {
				text += pieces[dice.IntN(len(pieces))]
			}
			if rule.plain(text) {
				passed++
				if len(rule.library(text)) > 0 {
					t.Fatalf("%q passes as a %s, and the library says %v", text, name, rule.library(text))
				}
			}
		}
		if passed < 100 {
			t.Errorf("only %d texts pass as a %s", passed, name)
		}
	}
}
