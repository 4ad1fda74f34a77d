package validation

import (
	"errors"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

var nameTooLong = regexp.MustCompile(`(must be no more than \d+) bytes`)

// Reworded returns a library's complaint about a name or label in the words of our API level.
func Reworded(complaint string) string {
	complaint = strings.ReplaceAll(complaint, "a valid label key must", "a qualified name must")
	return nameTooLong.ReplaceAllString(complaint, "$1 characters")
}

// ParseLabelSelector is labels.Parse as our API level has it.
func ParseLabelSelector(text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, errors.New(Reworded(err.Error()))
	}
	if endsSetWithCommaPair(text) {
		return nil, errors.New("unable to parse requirement: found ')', expected: ',', or identifier")
	}
	return selector, nil
}

// endsSetWithCommaPair reports whether a set of values ends in an even number of commas.
// Our API level reads commas in pairs, and wants a value after each pair.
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
