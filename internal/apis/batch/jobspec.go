package batch

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Limits that keep a job's status, which lists indexes, small enough to store.
const (
	manyIndexes       = 100_000
	fewIndexes        = 10_000
	maxRules          = 20
	maxExitCodes      = 255
	maxManagedBy      = 63
	maxIndexesPattern = 64 << 10
)

func isIndexed(spec *batchv1.JobSpec) bool {
	return ptr.Deref(spec.CompletionMode, "") == batchv1.IndexedCompletion
}

func (r rules) validateJobSpec(f validation.Field, spec *batchv1.JobSpec, old *corev1.PodTemplateSpec) {
	workload.Count(f, "parallelism", spec.Parallelism)
	workload.Count(f, "completions", spec.Completions)
	workload.Count(f, "activeDeadlineSeconds", spec.ActiveDeadlineSeconds)
	workload.Count(f, "backoffLimit", spec.BackoffLimit)
	workload.Count(f, "ttlSecondsAfterFinished", spec.TTLSecondsAfterFinished)
	workload.Count(f, "backoffLimitPerIndex", spec.BackoffLimitPerIndex)
	workload.Count(f, "maxFailedIndexes", spec.MaxFailedIndexes)
	if spec.MaxFailedIndexes != nil && spec.BackoffLimitPerIndex == nil {
		f.Child("backoffLimitPerIndex").Required("when maxFailedIndexes is specified")
	}
	if spec.ManagedBy != nil {
		f.Add(utilvalidation.IsDomainPrefixedPath(f.Path().Child("managedBy"), *spec.ManagedBy)...)
		f.Child("managedBy").MaxLength(*spec.ManagedBy, maxManagedBy)
	}
	if validation.OneOf(f.Child("completionMode"), ptr.Deref(spec.CompletionMode, batchv1.NonIndexedCompletion), "NonIndexed", "Indexed") {
		validateIndexes(f, spec)
	}
	if spec.PodFailurePolicy != nil {
		validateFailurePolicy(f.Child("podFailurePolicy", "rules"), spec)
	}
	if spec.SuccessPolicy != nil {
		validateSuccessPolicy(f.Child("successPolicy"), spec)
	}
	if policy := spec.PodReplacementPolicy; policy != nil && spec.PodFailurePolicy != nil {
		validation.OneOf(f.Child("podReplacementPolicy"), *policy, batchv1.Failed)
	} else if policy != nil {
		validation.OneOf(f.Child("podReplacementPolicy"), *policy, batchv1.Failed, batchv1.TerminatingOrFailed)
	}

	r.pods.Template(f.Child("template"), &spec.Template, old)
	switch restart, policy := f.Child("template", "spec", "restartPolicy"), spec.Template.Spec.RestartPolicy; {
	case policy == corev1.RestartPolicyAlways:
		restart.Required(`valid values: "OnFailure", "Never"`)
	case !validation.OneOf(restart, policy, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever):
	case spec.PodFailurePolicy != nil && policy != corev1.RestartPolicyNever:
		restart.Invalid(policy, `only "Never" is supported when podFailurePolicy is specified`)
	}
}

func validateIndexes(f validation.Field, spec *batchv1.JobSpec) {
	parallelism, failed := f.Child("parallelism"), f.Child("maxFailedIndexes")
	if !isIndexed(spec) {
		if spec.BackoffLimitPerIndex != nil {
			f.Child("backoffLimitPerIndex").Invalid(*spec.BackoffLimitPerIndex, "requires indexed completion mode")
		}
		if spec.MaxFailedIndexes != nil {
			failed.Invalid(*spec.MaxFailedIndexes, "requires indexed completion mode")
		}
		return
	}
	atMost := func(f validation.Field, value *int32, limit int32, when string) {
		if value != nil && *value > limit {
			f.Invalid(*value, fmt.Sprintf("must be less than or equal to %d%s", limit, when))
		}
	}
	if spec.Completions == nil {
		f.Child("completions").Required("when completion mode is Indexed")
	}
	atMost(parallelism, spec.Parallelism, manyIndexes, " when completion mode is Indexed")
	if spec.Completions != nil && spec.MaxFailedIndexes != nil && *spec.MaxFailedIndexes > *spec.Completions {
		failed.Invalid(*spec.MaxFailedIndexes, "must be less than or equal to completions")
	}
	atMost(failed, spec.MaxFailedIndexes, manyIndexes, "")
	if ptr.Deref(spec.Completions, 0) > manyIndexes && spec.BackoffLimitPerIndex != nil {
		when := fmt.Sprintf(" when completions are above %d and used with backoff limit per index", manyIndexes)
		if spec.MaxFailedIndexes == nil {
			failed.Required(fmt.Sprintf("must be specified when completions is above %d", manyIndexes))
		}
		atMost(parallelism, spec.Parallelism, fewIndexes, when)
		atMost(failed, spec.MaxFailedIndexes, fewIndexes, when)
	}
}

// choice requires one of the supported values, and lists them for one that is missing too.
func choice[S ~string](f validation.Field, value S, supported ...S) {
	if value == "" {
		f.Required(fmt.Sprintf("valid values: %q", supported))
	} else {
		validation.OneOf(f, value, supported...)
	}
}

func validateFailurePolicy(list validation.Field, spec *batchv1.JobSpec) {
	list.MaxItems(len(spec.PodFailurePolicy.Rules), maxRules)
	for i, rule := range spec.PodFailurePolicy.Rules {
		f := list.Index(i)
		if rule.Action == batchv1.PodFailurePolicyActionFailIndex && spec.BackoffLimitPerIndex == nil {
			f.Child("action").Invalid(rule.Action, "requires the backoffLimitPerIndex to be set")
		}
		choice(f.Child("action"), rule.Action, "Count", "FailIndex", "FailJob", "Ignore")
		if rule.OnExitCodes != nil {
			validateExitCodes(f.Child("onExitCodes"), rule.OnExitCodes, &spec.Template.Spec)
		}
		conditions := f.Child("onPodConditions")
		conditions.MaxItems(len(rule.OnPodConditions), maxRules)
		for j, pattern := range rule.OnPodConditions {
			conditions.Index(j).Child("type").QualifiedName(string(pattern.Type))
			choice(conditions.Index(j).Child("status"), pattern.Status, corev1.ConditionFalse, corev1.ConditionTrue, corev1.ConditionUnknown)
		}
		switch byCode, byCondition := rule.OnExitCodes != nil, len(rule.OnPodConditions) > 0; {
		case byCode && byCondition:
			f.Invalid(field.OmitValueType{}, "specifying both OnExitCodes and OnPodConditions is not supported")
		case !byCode && !byCondition:
			f.Invalid(field.OmitValueType{}, "specifying one of OnExitCodes and OnPodConditions is required")
		}
	}
}

func validateExitCodes(f validation.Field, codes *batchv1.PodFailurePolicyOnExitCodesRequirement, pod *corev1.PodSpec) {
	choice(f.Child("operator"), codes.Operator, batchv1.PodFailurePolicyOnExitCodesOpIn, batchv1.PodFailurePolicyOnExitCodesOpNotIn)
	named := func(c corev1.Container) bool { return c.Name == *codes.ContainerName }
	if codes.ContainerName != nil && !slices.ContainsFunc(pod.Containers, named) && !slices.ContainsFunc(pod.InitContainers, named) {
		f.Child("containerName").Invalid(*codes.ContainerName, "must be one of the container or initContainer names in the pod template")
	}
	values := f.Child("values")
	if len(codes.Values) == 0 {
		values.Invalid(codes.Values, "at least one value is required")
	}
	values.MaxItems(len(codes.Values), maxExitCodes)
	seen := map[int32]bool{}
	for i, code := range codes.Values {
		if code == 0 && codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn {
			values.Index(i).Invalid(code, "must not be 0 for the In operator")
		}
		if seen[code] {
			values.Index(i).Duplicate(code)
		}
		seen[code] = true
	}
	if !slices.IsSorted(codes.Values) {
		values.Invalid(codes.Values, "must be ordered")
	}
}

func validateSuccessPolicy(policy validation.Field, spec *batchv1.JobSpec) {
	if !isIndexed(spec) {
		policy.Invalid(validation.Internal(spec.SuccessPolicy), "requires indexed completion mode")
		return
	}
	list, completions := policy.Child("rules"), ptr.Deref(spec.Completions, 0)
	if len(spec.SuccessPolicy.Rules) == 0 {
		list.Required("at least one rules must be specified when the successPolicy is specified")
	}
	list.MaxItems(len(spec.SuccessPolicy.Rules), maxRules)
	for i, rule := range spec.SuccessPolicy.Rules {
		f := list.Index(i)
		if rule.SucceededCount == nil && rule.SucceededIndexes == nil {
			f.Required("at least one of succeededCount or succeededIndexes must be specified")
		}
		var listed int32
		if text := rule.SucceededIndexes; text != nil {
			f.Child("succeededIndexes").MaxLength(*text, maxIndexesPattern)
			indexes, err := parseIndexes(*text, completions)
			if err != nil {
				f.Child("succeededIndexes").Invalid(*text, "error parsing succeededIndexes: "+err.Error())
			}
			listed = indexes.count()
		}
		workload.Count(f, "succeededCount", rule.SucceededCount)
		if count := rule.SucceededCount; count != nil && *count > completions {
			f.Child("succeededCount").Invalid(*count,
				fmt.Sprintf("must be less than or equal to %d (the number of specified completions)", completions))
		}
		if count := rule.SucceededCount; count != nil && rule.SucceededIndexes != nil && *count > listed {
			f.Child("succeededCount").Invalid(*count,
				fmt.Sprintf("must be less than or equal to %d (the number of indexes in the specified succeededIndexes field)", listed))
		}
	}
}

func warnJobSpec(path string, spec *batchv1.JobSpec) []string {
	var warnings []string
	if isIndexed(spec) && ptr.Deref(spec.Completions, 0) > manyIndexes && ptr.Deref(spec.Parallelism, 0) > fewIndexes {
		warnings = append(warnings, path+": In Indexed Jobs with a number of completions higher than 10^5 and a parallelism higher "+
			"than 10^4, Kubernetes might not be able to track completedIndexes when a big number of indexes fail")
	}
	return append(warnings, podspec.WarnTemplate(path+".template", &spec.Template)...)
}
