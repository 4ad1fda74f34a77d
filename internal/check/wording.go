package check

import (
	"errors"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// The libraries have reworded two complaints about names and labels since our API level.

var (
	nameTooLong  = regexp.MustCompile(`^((?:name part |prefix part )?must be no more than \d+) bytes$`)
	labelWording = strings.NewReplacer("a valid label key must", "a qualified name must",
		"no more than 63 bytes", "no more than 63 characters", "no more than 253 bytes", "no more than 253 characters")
)

func reworded(detail string) string {
	if strings.HasPrefix(detail, "a valid label key must") {
		return labelWording.Replace(detail)
	}
	return nameTooLong.ReplaceAllString(detail, "$1 characters")
}

// ParseLabelSelector is labels.Parse, with the complaints of our API level.
func ParseLabelSelector(text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, errors.New(labelWording.Replace(err.Error()))
	}
	return selector, nil
}
