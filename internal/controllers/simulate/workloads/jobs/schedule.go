package jobs

import (
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"
)

// A schedule has the times of a CronJob's runs, in its time zone. That is UTC unless it names one, whatever the machine's is.
type schedule struct {
	cron.Schedule
	zone *time.Location
	// origin is the last run, or else the CronJob's creation. "@every" counts from there.
	origin time.Time
}

func scheduleOf(cj *batchv1.CronJob) (s schedule, err error) {
	s.origin = ptr.Deref(cj.Status.LastScheduleTime, cj.CreationTimestamp).Time
	if s.zone, err = time.LoadLocation(ptr.Deref(cj.Spec.TimeZone, "UTC")); err != nil {
		return s, err
	}
	s.Schedule, err = cron.ParseStandard(cj.Spec.Schedule)
	return s, err
}

// next returns the first run after a time, or zero if there is none, as on the 30th of February.
func (s schedule) next(after time.Time) time.Time {
	if every, ok := s.Schedule.(cron.ConstantDelaySchedule); ok {
		return s.origin.Add(max(0, after.Sub(s.origin)).Truncate(every.Delay) + every.Delay).In(s.zone)
	}
	return s.Next(after.In(s.zone))
}

// latest returns the last run after since and up to now, or zero. It halves the span, so years of missed runs cost little.
func (s schedule) latest(since, now time.Time) time.Time {
	isDue := func(run time.Time) bool { return !run.IsZero() && !run.After(now) }
	run := s.next(since)
	if !isDue(run) {
		return time.Time{}
	}
	// No run is due after limit.
	for limit := now; isDue(s.next(run)); {
		middle := run.Add(limit.Sub(run) / 2)
		if later := s.next(middle); isDue(later) {
			run = later
		} else {
			limit = middle
		}
	}
	return run
}
