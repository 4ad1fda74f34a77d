package batch

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type job = *batchv1.Job

func (r rules) jobs() *resource.Resource {
	return resource.Define(resource.Kind[job]{
		Names:         names("Job", "jobs"),
		Default:       r.defaultJob,
		PrepareCreate: r.prepareJob,
		PrepareUpdate: func(_ *resource.Request, j, old job) {
			j.Status = old.Status
			r.pods.DropGated(&j.Spec.Template.Spec, &old.Spec.Template.Spec)
		},
		Generation:     func(j, old job) bool { return !workload.Same(&j.Spec, &old.Spec) },
		Validate:       func(f validation.Field, j job) { r.validateJob(f, j, nil) },
		ValidateUpdate: r.validateJobUpdate,
		Warn:           warnJob,
		// A new job without labels takes those that its template has just been given.
		ChangesOnRead: func(j job) bool { return len(j.Labels) == 0 && len(j.Spec.Template.Labels) > 0 },
		ResetFields:   []string{"status"},
		Deletion: resource.Deletion[job]{
			OrphansByDefault: true,
			NoPolicyWarning: "child pods are preserved by default when jobs are deleted; set propagationPolicy=Background to remove them " +
				"or set propagationPolicy=Orphan to suppress this warning",
		},
		Fields: []resource.Field[job]{
			{Name: "status.successful", Value: func(j job) string { return strconv.Itoa(int(j.Status.Succeeded)) }},
		},
		UnknownField: "field label %q not supported for Job",
		Columns: append([]resource.Column[job]{
			resource.NameColumn[job](),
			resource.Text("Status", "Status of the job.", jobState),
			resource.Text("Completions", batchv1.JobStatus{}.SwaggerDoc()["succeeded"], jobCompletions),
			resource.Timed("Duration", "Time required to complete the job.", jobDuration),
			resource.AgeColumn[job](),
		}, wideColumns(func(j job) *batchv1.JobSpec { return &j.Spec })...),
		Subresources: []resource.Subresource[job]{{
			Name:        "status",
			Prepare:     func(_ *resource.Request, j, old job) { j.Spec = old.Spec },
			Validate:    validateJobStatus,
			ResetFields: []string{"spec"},
		}},
	})
}

func (r rules) defaultJob(j job) {
	spec := &j.Spec
	if spec.Parallelism == nil {
		workload.Default(&spec.Completions, 1)
	}
	workload.Default(&spec.Parallelism, 1)
	if spec.BackoffLimitPerIndex != nil {
		workload.Default(&spec.BackoffLimit, math.MaxInt32)
	}
	workload.Default(&spec.BackoffLimit, 6)
	workload.Default(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	workload.Default(&spec.Suspend, false)
	workload.Default(&spec.ManualSelector, false)
	if spec.PodFailurePolicy != nil {
		workload.Default(&spec.PodReplacementPolicy, batchv1.Failed)
	}
	workload.Default(&spec.PodReplacementPolicy, batchv1.TerminatingOrFailed)
	if len(j.Labels) == 0 {
		// One map for both, so that the job gets the labels that prepareJob gives to the template.
		j.Labels = spec.Template.Labels
	}
	r.defaultJobTemplate(spec)
}

// defaultJobTemplate holds the defaults that a job has in a CronJob too.
func (r rules) defaultJobTemplate(spec *batchv1.JobSpec) {
	if spec.PodFailurePolicy != nil {
		for _, rule := range spec.PodFailurePolicy.Rules {
			for i := range rule.OnPodConditions {
				rule.OnPodConditions[i].Status = cmp.Or(rule.OnPodConditions[i].Status, corev1.ConditionTrue)
			}
		}
	}
	r.pods.DefaultTemplate(&spec.Template)
}

// ownLabels returns the labels that tie pods to a job: first the original two, and then those with a prefix.
func ownLabels(j job) [][2]string {
	uid := string(j.UID)
	return [][2]string{{"controller-uid", uid}, {"job-name", j.Name}, {batchv1.ControllerUidLabel, uid}, {batchv1.JobNameLabel, j.Name}}
}

// prepareJob generates the selector. It keeps what a client has set, for validation to refuse.
func (r rules) prepareJob(_ *resource.Request, j job) {
	j.Status = batchv1.JobStatus{}
	// kube-apiserver drops it from a new job only, and never from a CronJob.
	if !r.pods.Level.Enabled("JobManagedBy") {
		j.Spec.ManagedBy = nil
	}
	r.pods.DropGated(&j.Spec.Template.Spec, nil)
	if ptr.Deref(j.Spec.ManualSelector, false) {
		return
	}
	offer := func(set *map[string]string, key, value string) {
		if *set == nil {
			*set = map[string]string{}
		}
		if _, taken := (*set)[key]; !taken {
			(*set)[key] = value
		}
	}
	for _, label := range ownLabels(j) {
		offer(&j.Spec.Template.Labels, label[0], label[1])
	}
	workload.Default(&j.Spec.Selector, metav1.LabelSelector{})
	offer(&j.Spec.Selector.MatchLabels, batchv1.ControllerUidLabel, string(j.UID))
}

func (r rules) validateJob(f validation.Field, j, old job) {
	f.Meta(j, validation.Namespaced, validation.SubdomainName)
	if j.Spec.Selector != nil && !ptr.Deref(j.Spec.ManualSelector, false) {
		validateGeneratedSelector(f.Child("spec"), j, old)
	}
	r.validateSelectedSpec(f.Child("spec"), j, old)
	if completions := ptr.Deref(j.Spec.Completions, 0); isIndexed(&j.Spec) && completions > 0 {
		if hostname := fmt.Sprintf("%s-%d", j.Name, completions-1); len(utilvalidation.IsDNS1123Label(hostname)) > 0 {
			f.Child("metadata", "name").Invalid(j.Name, "will not able to create pod with invalid DNS label: "+hostname)
		}
	}
}

func validateGeneratedSelector(spec validation.Field, j, old job) {
	wanted := ownLabels(j)
	if old != nil && (old.Spec.Template.Labels[batchv1.JobNameLabel] == "" || old.Spec.Template.Labels[batchv1.ControllerUidLabel] == "") {
		wanted = wanted[:2] // the job is older than the prefix
	}
	generated := labels.Set{}
	for _, label := range wanted {
		key, value := label[0], label[1]
		generated[key] = value
		f := spec.Child("template", "metadata", "labels").Key(key)
		if actual, found := j.Spec.Template.Labels[key]; !found {
			f.Required("must be '" + value + "'")
		} else if actual != value {
			f.Invalid(j.Spec.Template.Labels, "must be '"+value+"'")
		}
	}
	if selector, err := metav1.LabelSelectorAsSelector(j.Spec.Selector); err == nil && !selector.Matches(generated) {
		spec.Child("selector").Invalid(j.Spec.Selector, "`selector` not auto-generated")
	}
}

// validateSelectedSpec validates the spec of a real job, which unlike a CronJob's has a selector.
func (r rules) validateSelectedSpec(f validation.Field, j, old job) {
	stored := &batchv1.JobSpec{}
	var template *corev1.PodTemplateSpec
	if old != nil {
		stored, template = &old.Spec, &old.Spec.Template
	}
	r.validateJobSpec(f, &j.Spec, template)
	if j.Spec.Selector == nil {
		f.Child("selector").Required("")
	}
	workload.Selector(f.Child("selector"), j.Spec.Selector, stored.Selector)
	if selector, err := metav1.LabelSelectorAsSelector(j.Spec.Selector); err == nil {
		workload.SelectsTemplate(f.Child("template"), selector, &j.Spec.Template)
	}
}

func (r rules) validateJobUpdate(root validation.Field, j, old job) {
	r.validateJob(root, j, old)
	root.StrictMetaUpdate(j, old)
	f, spec := root.Child("spec"), &j.Spec
	r.validateSelectedSpec(f, j, old)
	completions := f.Child("completions")
	switch {
	case !isIndexed(spec):
		completions.Immutable(spec.Completions, old.Spec.Completions)
	case spec.Completions != nil && !ptr.Equal(spec.Completions, old.Spec.Completions) && !ptr.Equal(spec.Completions, spec.Parallelism):
		completions.Invalid(spec.Completions, "can only be modified in tandem with spec.parallelism")
	}
	f.Child("selector").Immutable(spec.Selector, old.Spec.Selector)
	validateTemplateUpdate(f.Child("template"), &spec.Template, old)
	f.Child("completionMode").Immutable(spec.CompletionMode, old.Spec.CompletionMode)
	f.Child("podFailurePolicy").ImmutableInternal(spec.PodFailurePolicy, old.Spec.PodFailurePolicy)
	f.Child("backoffLimitPerIndex").Immutable(spec.BackoffLimitPerIndex, old.Spec.BackoffLimitPerIndex)
	f.Child("managedBy").Immutable(spec.ManagedBy, old.Spec.ManagedBy)
	f.Child("successPolicy").ImmutableInternal(spec.SuccessPolicy, old.Spec.SuccessPolicy)
}

func warnJob(j, old job) []string {
	if old == nil {
		return append(podspec.WarnName("Pod names and hostnames", j.Name), warnJobSpec("spec", &j.Spec)...)
	}
	if j.Generation != old.Generation {
		return warnJobSpec("spec", &j.Spec)
	}
	return nil
}

func holds(j job, condition batchv1.JobConditionType) bool {
	return slices.ContainsFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}

func jobState(j job) string {
	for _, condition := range [...]batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed} {
		if holds(j, condition) {
			return string(condition)
		}
	}
	if j.DeletionTimestamp != nil {
		return "Terminating"
	}
	for _, condition := range [...]batchv1.JobConditionType{batchv1.JobSuspended, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet} {
		if holds(j, condition) {
			return string(condition)
		}
	}
	return "Running"
}

func jobCompletions(j job) string {
	if parallelism := ptr.Deref(j.Spec.Parallelism, 0); j.Spec.Completions == nil && parallelism > 1 {
		return fmt.Sprintf("%d/1 of %d", j.Status.Succeeded, parallelism)
	}
	return fmt.Sprintf("%d/%d", j.Status.Succeeded, ptr.Deref(j.Spec.Completions, 1))
}

func jobDuration(j job, now time.Time) string {
	if j.Status.StartTime == nil {
		return ""
	}
	return resource.Age(j.Status.StartTime.Time, ptr.Deref(j.Status.CompletionTime, metav1.NewTime(now)).Time)
}
