package batch

import "github.com/keelson/keelson/internal/resource"

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // so that the zones accepted do not depend on the machine

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource/validation"
)

type cronJob = *batchv1.CronJob

// maxCronJobName leaves room for the time that is added to name each job.
const maxCronJobName = 52

func (r rules) cronJobs() *resource.Resource {
	specDoc, statusDoc := batchv1.CronJobSpec{}.SwaggerDoc(), batchv1.CronJobStatus{}.SwaggerDoc()
	return resource.Define(resource.Kind[cronJob]{
		Names:   names("CronJob", "cronjobs", "cj"),
		Default: r.defaultCronJob,
		PrepareCreate: func(_ *resource.Request, c cronJob) {
			c.Status = batchv1.CronJobStatus{}
			r.pods.DropGated(&c.Spec.JobTemplate.Spec.Template.Spec, nil)
		},
		PrepareUpdate: func(_ *resource.Request, c, old cronJob) {
			c.Status = old.Status
			r.pods.DropGated(&c.Spec.JobTemplate.Spec.Template.Spec, &old.Spec.JobTemplate.Spec.Template.Spec)
		},
		Generation: func(c, old cronJob) bool { return !workload.Same(&c.Spec, &old.Spec) },
		Validate: func(f validation.Field, c cronJob) {
			f.Meta(c, validation.Namespaced, validation.SubdomainName)
			r.validateCronJobSpec(f.Child("spec"), &c.Spec, nil)
			if len(c.Name) > maxCronJobName {
				f.Child("metadata", "name").Invalid(c.Name, fmt.Sprintf("must be no more than %d characters", maxCronJobName))
			}
		},
		ValidateUpdate: func(f validation.Field, c, old cronJob) {
			f.StrictMetaUpdate(c, old)
			r.validateCronJobSpec(f.Child("spec"), &c.Spec, &old.Spec)
		},
		Warn:        warnCronJob,
		ResetFields: []string{"status"},
		Columns: append([]resource.Column[cronJob]{
			resource.NameColumn[cronJob](),
			resource.Text("Schedule", specDoc["schedule"], func(c cronJob) string { return c.Spec.Schedule }),
			resource.Text("Timezone", specDoc["timeZone"], func(c cronJob) string { return ptr.Deref(c.Spec.TimeZone, "<none>") }),
			resource.Text("Suspend", specDoc["suspend"], func(c cronJob) string {
				if ptr.Deref(c.Spec.Suspend, false) {
					return "True"
				}
				return "False"
			}).As("boolean"),
			resource.Number("Active", statusDoc["active"], func(c cronJob) int { return len(c.Status.Active) }),
			resource.Timed("Last Schedule", statusDoc["lastScheduleTime"], func(c cronJob, now time.Time) string {
				if c.Status.LastScheduleTime == nil {
					return "<none>"
				}
				return resource.Age(c.Status.LastScheduleTime.Time, now)
			}),
			resource.AgeColumn[cronJob](),
		}, wideColumns(func(c cronJob) *batchv1.JobSpec { return &c.Spec.JobTemplate.Spec })...),
		Subresources: []resource.Subresource[cronJob]{{
			Name:        "status",
			Prepare:     func(_ *resource.Request, c, old cronJob) { c.Spec = old.Spec },
			ResetFields: []string{"spec"},
		}},
	})
}

func (r rules) defaultCronJob(c cronJob) {
	c.Spec.ConcurrencyPolicy = cmp.Or(c.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
	workload.Default(&c.Spec.Suspend, false)
	workload.Default(&c.Spec.SuccessfulJobsHistoryLimit, 3)
	workload.Default(&c.Spec.FailedJobsHistoryLimit, 1)
	r.defaultJobTemplate(&c.Spec.JobTemplate.Spec)
}

func (r rules) validateCronJobSpec(f validation.Field, spec, old *batchv1.CronJobSpec) {
	var stored *corev1.PodTemplateSpec
	if old != nil {
		stored = &old.JobTemplate.Spec.Template
	}
	if f.Child("schedule").Present(spec.Schedule) {
		validateSchedule(f.Child("schedule"), spec, old != nil && namesZone(old.Schedule))
	}
	workload.Count(f, "startingDeadlineSeconds", spec.StartingDeadlineSeconds)
	if spec.TimeZone != nil && (old == nil || !ptr.Equal(spec.TimeZone, old.TimeZone)) {
		f.Child("timeZone").Format(*spec.TimeZone, timeZoneProblems)
	}
	validation.OneOf(f.Child("concurrencyPolicy"), spec.ConcurrencyPolicy, batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)
	template, job := f.Child("jobTemplate", "spec"), &spec.JobTemplate.Spec
	r.validateJobSpec(template, job, stored)
	if job.Selector != nil {
		template.Child("selector").Invalid(job.Selector, "`selector` will be auto-generated")
	}
	if ptr.Deref(job.ManualSelector, false) {
		template.Child("manualSelector").NotSupported(true, "nil", "false")
	}
	workload.Count(f, "successfulJobsHistoryLimit", spec.SuccessfulJobsHistoryLimit)
	workload.Count(f, "failedJobsHistoryLimit", spec.FailedJobsHistoryLimit)
}

func namesZone(schedule string) bool { return strings.Contains(schedule, "TZ") }

// validateSchedule lets a schedule name a time zone only if the stored one does.
func validateSchedule(f validation.Field, spec *batchv1.CronJobSpec, hadZone bool) {
	schedule := spec.Schedule
	if (strings.HasPrefix(schedule, "TZ=") || strings.HasPrefix(schedule, "CRON_TZ=")) && !strings.Contains(schedule, " ") {
		f.Invalid(schedule, "invalid schedule format: a time zone must be followed by a schedule") // the parser would panic
	} else if _, err := cron.ParseStandard(schedule); err != nil {
		f.Invalid(schedule, err.Error())
	}
	switch {
	case !namesZone(schedule):
	case !hadZone:
		f.Invalid(schedule, "cannot use TZ or CRON_TZ in schedule, use timeZone field instead")
	case spec.TimeZone != nil:
		f.Invalid(schedule, "cannot use both timeZone field and TZ or CRON_TZ in schedule")
	}
}

func timeZoneProblems(zone string) []string {
	if zone == "" {
		return []string{"timeZone must be nil or non-empty string"}
	}
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789.-_+"
	for part := range strings.SplitSeq(zone, "/") {
		if part == "" || len(part) > 14 || part == "." || part == ".." || part[0] == '-' || strings.Trim(part, allowed) != "" {
			return []string{"unknown time zone " + zone}
		}
	}
	if strings.EqualFold(zone, "Local") {
		return []string{"timeZone must be an explicit time zone as defined in https://www.iana.org/time-zones"}
	}
	if _, err := time.LoadLocation(zone); err != nil {
		return []string{err.Error()}
	}
	return nil
}

func warnCronJob(c, old cronJob) []string {
	var warnings []string
	if old == nil {
		warnings = podspec.WarnName("Pod names and hostnames", c.Name)
	}
	if old == nil || c.Generation != old.Generation {
		warnings = append(warnings, warnJobSpec("spec.jobTemplate.spec", &c.Spec.JobTemplate.Spec)...)
	}
	if namesZone(c.Spec.Schedule) {
		warnings = append(warnings, "cannot use TZ or CRON_TZ in spec.schedule, use timeZone instead, "+
			"see https://kubernetes.io/docs/concepts/workloads/controllers/cron-jobs/ for more details")
	}
	return warnings
}
