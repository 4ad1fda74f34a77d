package check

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

// ParseLabelSelector is labels.Parse, with its complaints Reworded.
func ParseLabelSelector(text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, errors.New(Reworded(err.Error()))
	}
	return selector, nil
}
