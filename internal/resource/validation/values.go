package validation

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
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
func (f Field) DNSLabel(value string) bool {
	return plainly(isLabel, value) || f.Format(value, validation.IsDNS1123Label)
}

// DNSSubdomain requires an RFC 1123 subdomain.
func (f Field) DNSSubdomain(value string) bool {
	return plainly(isSubdomain, value) || f.Format(value, validation.IsDNS1123Subdomain)
}

// QualifiedName requires a name such as a label's key.
func (f Field) QualifiedName(value string) bool {
	return plainly(isQualifiedName, value) || f.Format(value, validation.IsQualifiedName)
}

// LabelValue requires a string that a label may hold.
func (f Field) LabelValue(value string) bool {
	return plainly(isLabelValue, value) || f.Format(value, validation.IsValidLabelValue)
}

// PortName requires an IANA service name.
func (f Field) PortName(value string) bool {
	return plainly(isPortName, value) || f.Format(value, validation.IsValidPortName)
}

// ConfigKey requires a key of a ConfigMap or Secret.
func (f Field) ConfigKey(value string) bool {
	return plainly(isName, value) || f.Format(value, validation.IsConfigMapKey)
}

// Port requires a port number.
func (f Field) Port(port int32) bool {
	return port > 0 && port < 1<<16 || f.Problems(port, validation.IsValidPortNum(int(port)))
}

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
	if !plainly(areLabels, labels) {
		f.Add(metavalidation.ValidateLabels(labels, f.Path())...)
	}
}

// Annotations requires valid annotation keys, and not too many bytes.
func (f Field) Annotations(annotations map[string]string) {
	if !plainly(areAnnotations, annotations) {
		f.Add(apivalidation.ValidateAnnotations(annotations, f.Path())...)
	}
}

// LabelSelector requires a valid selector, or none.
func (f Field) LabelSelector(selector *metav1.LabelSelector) {
	if !IsPlainSelector(selector) {
		f.Add(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, f.Path())...)
	}
}

// OneOf requires one of the supported values, which the error lists in the order given.
func OneOf[S ~string](f Field, value S, supported ...S) bool {
	if slices.Contains(supported, value) {
		return true
	}
	f.Add(field.NotSupported(f.Path(), value, supported))
	return false
}

// Equal compares two API values by meaning: an empty list equals none, and 1000m equals 1.
func Equal(a, b any) bool { return equality.Semantic.DeepEqual(a, b) }
