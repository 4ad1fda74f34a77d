package validation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
)

// maxSignerName leaves room for a domain, a namespace and an object's name.
const maxSignerName = 2*validation.DNS1123SubdomainMaxLength + validation.DNS1123LabelMaxLength + len("/.")

// SignerName requires the name of a signer of certificates, such as example.com/signer.
func (f Field) SignerName(name string) {
	domain, path, _ := strings.Cut(name, "/")
	switch {
	case !f.Present(name):
		return
	case strings.Count(name, "/") != 1:
		f.Invalid(name, "must be a fully qualified domain and path of the form 'example.com/signer-name'")
		return
	}
	// Only the first bad label of each part is reported.
	labels := func(part string, rule func(string) []string) {
		for label := range strings.SplitSeq(part, ".") {
			problems := rule(label)
			for _, problem := range problems {
				f.Invalid(part, fmt.Sprintf("validating label %q: %s", label, problem))
			}
			if len(problems) > 0 {
				return
			}
		}
	}
	f.MaxLength(domain, validation.DNS1123SubdomainMaxLength)
	labels(domain, validation.IsDNS1123Label)
	if !strings.Contains(domain, ".") {
		f.Invalid(domain, "should be a domain with at least two segments separated by dots")
	}
	labels(path, validation.IsDNS1123Subdomain)
	f.MaxLength(name, maxSignerName)
}

// UserAnnotations requires annotations for a signer, whose keys each have a domain.
func (f Field) UserAnnotations(annotations map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		f.Add(validation.IsDomainPrefixedKey(f.Path(), strings.ToLower(key))...)
	}
	if apivalidation.ValidateAnnotationsSize(annotations) != nil {
		f.TooLong(apivalidation.TotalAnnotationSizeLimitB)
	}
}
