package validation

import (
	"errors"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/level"
)

var nameTooLong = regexp.MustCompile(`(must be no more than \d+) bytes`)

// Reworded returns a library's complaint about a name or label in the words of a level.
func Reworded(l level.Level, complaint string) string {
	if l.AtLeast(35) {
		return complaint
	}
	complaint = strings.ReplaceAll(complaint, "a valid label key must", "a qualified name must")
	return nameTooLong.ReplaceAllString(complaint, "$1 characters")
}

// RewordWarnings puts the libraries' warnings about labels and addresses in the words of a level. It changes the slice.
func RewordWarnings(l level.Level, warnings []string) []string {
	for i, warning := range warnings {
		if strings.Contains(warning, ".matchExpressions[") {
			warnings[i] = Reworded(l, warning)
		} else if !l.AtLeast(36) && strings.Contains(warning, ": non-standard ") {
			warnings[i] = strings.Replace(warning, " is invalid:", " will be considered invalid in a future Kubernetes release:", 1)
		}
	}
	return warnings
}

// ParseLabelSelector is labels.Parse as a level has it.
func ParseLabelSelector(l level.Level, text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, errors.New(Reworded(l, err.Error()))
	}
	if !l.AtLeast(35) && endsSetWithCommaPair(text) {
		return nil, errors.New("unable to parse requirement: found ')', expected: ',', or identifier")
	}
	return selector, nil
}

// endsSetWithCommaPair reports whether a set of values ends in an even number of commas.
// 1.34 reads commas in pairs, and wants a value after each pair.
func endsSetWithCommaPair(selector string) bool {
	commas := 0
	for _, c := range []byte(selector) {
		switch c {
		case ',':
			commas++
		case ' ', '\t', '\r', '\n':
		default:
			if c == ')' && commas > 0 && commas%2 == 0 {
				return true
			}
			commas = 0
		}
	}
	return false
}
