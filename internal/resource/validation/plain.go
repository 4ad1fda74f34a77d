package validation

import (
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/keelson/keelson/internal/observability/fastpath"
)

// These pass what is plainly valid, without the library's regular expressions. The library checks the rest.

const longestName, longestSubdomain, longestPortName = 63, 253, 15

// plainly reports whether a value is valid by one of the checks here.
func plainly[T any](valid func(T) bool, value T) bool {
	return fastpath.Names.Try(func() bool { return valid(value) })
}

func isLowerOrDigit(c byte) bool { return c-'a' < 26 || c-'0' < 10 }

func isLetterOrDigit(c byte) bool { return isLowerOrDigit(c) || c-'A' < 26 }

func isLabel(text string) bool {
	for i := range len(text) {
		if c := text[i]; !isLowerOrDigit(c) && (c != '-' || i == 0 || i == len(text)-1) {
			return false
		}
	}
	return text != "" && len(text) <= longestName
}

func isSubdomain(text string) bool {
	for label := range strings.SplitSeq(text, ".") {
		if !isLabel(label) {
			return false
		}
	}
	return len(text) <= longestSubdomain
}

func isName(text string) bool {
	for i := range len(text) {
		if c := text[i]; !isLetterOrDigit(c) && (c != '-' && c != '_' && c != '.' || i == 0 || i == len(text)-1) {
			return false
		}
	}
	return text != "" && len(text) <= longestName
}

func isQualifiedName(text string) bool {
	if prefix, name, found := strings.Cut(text, "/"); found {
		return isSubdomain(prefix) && isName(name)
	}
	return isName(text)
}

func isLabelValue(text string) bool { return text == "" || isName(text) }

func isPortName(text string) bool {
	return isLabel(text) && len(text) <= longestPortName && text[0] >= 'a' && !strings.Contains(text, "--")
}

func areLabels(labels map[string]string) bool {
	for key, value := range labels {
		if !isQualifiedName(key) || !isLabelValue(value) {
			return false
		}
	}
	return true
}

func areAnnotations(annotations map[string]string) bool {
	size := 0
	for key, value := range annotations {
		size += len(key) + len(value)
		if !isQualifiedName(key) {
			return false
		}
	}
	return size <= apivalidation.TotalAnnotationSizeLimitB
}

// IsPlainSelector reports whether a selector is absent, or only matches valid labels.
func IsPlainSelector(selector *metav1.LabelSelector) bool {
	return selector == nil || len(selector.MatchExpressions) == 0 && plainly(areLabels, selector.MatchLabels)
}

// withoutPlainParts is metadata that hides those of its costly parts which are plainly valid.
type withoutPlainParts struct{ metav1.Object }

func (d withoutPlainParts) GetLabels() map[string]string {
	if labels := d.Object.GetLabels(); !plainly(areLabels, labels) {
		return labels
	}
	return nil
}

func (d withoutPlainParts) GetAnnotations() map[string]string {
	if annotations := d.Object.GetAnnotations(); !plainly(areAnnotations, annotations) {
		return annotations
	}
	return nil
}

// GetManagedFields spares a custom resource the conversion of its field sets, which no rule looks at.
func (d withoutPlainParts) GetManagedFields() []metav1.ManagedFieldsEntry {
	generic, ok := d.Object.(*unstructured.Unstructured)
	if !ok {
		return d.Object.GetManagedFields()
	}
	metadata, _ := generic.Object["metadata"].(map[string]any)
	entries, _ := metadata["managedFields"].([]any)
	heads := make([]metav1.ManagedFieldsEntry, len(entries))
	for i := range entries {
		entry, _ := entries[i].(map[string]any)
		text := func(key string) string { value, _ := entry[key].(string); return value }
		heads[i] = metav1.ManagedFieldsEntry{
			Manager: text("manager"), Operation: metav1.ManagedFieldsOperationType(text("operation")),
			APIVersion: text("apiVersion"), FieldsType: text("fieldsType"), Subresource: text("subresource"),
		}
	}
	if len(metavalidation.ValidateManagedFields(heads, nil)) > 0 {
		return generic.GetManagedFields()
	}
	return nil
}
