package check

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The validators here that return a bool report whether the value passed.

// Present requires a value that is not empty.
func (f Field) Present(value string) bool {
	if value == "" {
		f.Required("")
	}
	return value != ""
}

// Format requires a value that the rule accepts.
func (f Field) Format(value string, rule func(string) []string) bool {
	complaints := rule(value)
	return len(complaints) == 0 || f.Problems(value, complaints)
}

// DNSLabel requires an RFC 1123 label.
func (f Field) DNSLabel(value string) bool { return f.Format(value, validation.IsDNS1123Label) }

// DNSSubdomain requires an RFC 1123 subdomain.
func (f Field) DNSSubdomain(value string) bool {
	return f.Format(value, validation.IsDNS1123Subdomain)
}

// QualifiedName requires a name such as a label's key.
func (f Field) QualifiedName(value string) bool { return f.Format(value, validation.IsQualifiedName) }

// LabelValue requires a string that a label may hold.
func (f Field) LabelValue(value string) bool { return f.Format(value, validation.IsValidLabelValue) }

// Port requires a port number.
func (f Field) Port(port int32) bool { return f.Problems(port, validation.IsValidPortNum(int(port))) }

// NonNegative requires zero or more.
func (f Field) NonNegative(value int64) bool {
	if value < 0 {
		f.Invalid(value, "must be greater than or equal to 0")
	}
	return value >= 0
}

// MaxLength requires at most limit bytes.
func (f Field) MaxLength(value string, limit int) bool {
	if len(value) > limit {
		f.TooLong(limit)
	}
	return len(value) <= limit
}

// MaxItems requires at most limit items.
func (f Field) MaxItems(count, limit int) bool {
	if count > limit {
		f.TooMany(count, limit)
	}
	return count <= limit
}

// Immutable requires a value that equals the old one.
func (f Field) Immutable(value, old any) bool {
	same := Equal(value, old)
	if !same {
		f.Invalid(value, "field is immutable")
	}
	return same
}

// Labels requires valid label keys and values.
func (f Field) Labels(labels map[string]string) {
	f.Add(metavalidation.ValidateLabels(labels, f.path)...)
}

// LabelSelector requires a valid selector, or none.
func (f Field) LabelSelector(selector *metav1.LabelSelector) {
	f.Add(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, f.path)...)
}

// OneOf requires one of the supported values, which the error lists in the order given.
func OneOf[S ~string](f Field, value S, supported ...S) bool {
	if slices.Contains(supported, value) {
		return true
	}
	f.Add(field.NotSupported(f.path, value, supported))
	return false
}

// Equal compares two API values by meaning: an empty list equals none, and 1000m equals 1.
func Equal(a, b any) bool { return equality.Semantic.DeepEqual(a, b) }
