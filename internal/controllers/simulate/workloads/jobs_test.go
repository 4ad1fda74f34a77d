package workloads

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func jobSpec(spec ...string) string {
	return `"spec":{` + strings.Join(append(spec, template("work", `"restartPolicy":"Never","nodeName":"n1"`)), ",") + `}`
}

func TestJobs(t *testing.T) {
	const work = "jobs a/work"
	const indexed = `"completionMode":"Indexed","completions":3,"parallelism":3`
	running := func(c *cluster, count int, prefix string) []string {
		c.Helper()
		return c.ExpectCount(count, "pods a/work-"+prefix, `"phase":"Pending"`, "!deletionTimestamp")
	}
	terminating := func(c *cluster) []string { return c.Matching("pods a/", `"phase":"Pending"`, "deletionTimestamp") }
	onExit := func(code int, action string) string {
		return fmt.Sprintf(`{"action":%q,"onExitCodes":{"operator":"In","values":[%d]}}`, action, code)
	}
	checkRules(t, map[string]func(*cluster){
		"it completes, and expires": func(c *cluster) {
			c.Create(work, jobSpec(`"completions":3,"parallelism":2,"ttlSecondsAfterFinished":60`))
			exit(c, 0, running(c, 2, "")...)
			exit(c, 0, running(c, 1, "")...)
			c.Expect(work, `"type":"SuccessCriteriaMet"`, `"type":"Complete"`, `"reason":"CompletionsReached"`, `"succeeded":3`, "completionTime")
			expectEvent(c, "Completed", "Job completed")
			c.ExpectCount(3, "pods a/", "!finalizers")
			c.Step(time.Minute)
			c.Expect(work, gone)
		},
		"failures back off, up to the limit": func(c *cluster) {
			c.Create(work, jobSpec(`"backoffLimit":2`))
			for _, wait := range []time.Duration{10 * time.Second, 20 * time.Second} {
				exit(c, 1, running(c, 1, "")...)
				c.Step(wait - time.Second)
				running(c, 0, "")
				c.Step(time.Second)
			}
			exit(c, 1, running(c, 1, "")...)
			c.Expect(work, `"type":"Failed"`, `"failed":3`)
			expectEvent(c, "BackoffLimitExceeded", "Job has reached the specified backoff limit", `"type":"Warning"`)
		},
		"it fails at its deadline, once its Pods have ended": func(c *cluster) {
			c.Create(work, jobSpec(`"activeDeadlineSeconds":60`))
			running(c, 1, "")
			c.Step(time.Minute)
			c.Expect(work, `"type":"FailureTarget"`, `"reason":"DeadlineExceeded"`, `"failed":1,"terminating":1`, `!"type":"Failed"`)
			exit(c, 143, terminating(c)...)
			c.Expect(work, `"type":"Failed"`, `"failed":1,`)
		},
		"a suspension kills without counting, and stops the deadline": func(c *cluster) {
			c.Create(work, jobSpec(`"activeDeadlineSeconds":60`))
			running(c, 1, "")
			setSpec(c, work, `"suspend":true`)
			exit(c, 143, terminating(c)...)
			c.Expect(work, `"reason":"JobSuspended"`, `!"failed"`)
			c.Step(time.Hour)
			setSpec(c, work, `"suspend":false`)
			running(c, 1, "")
			c.Expect(work, `"reason":"JobResumed"`, `"startTime":"2030-01-01T01:00:00Z"`)
		},
		"a failure policy ignores and fails": func(c *cluster) {
			c.Create(work, jobSpec(`"backoffLimit":0,"podFailurePolicy":{"rules":[`+onExit(3, "Ignore")+","+onExit(42, "FailJob")+`]}`))
			exit(c, 3, running(c, 1, "")...)
			c.Step(10 * time.Second)
			pod := running(c, 1, "")[0]
			exit(c, 42, pod)
			c.Expect(work, `"failed":1`, "Container main for pod a/"+nameOf(pod)+" failed with exit code 42 matching FailJob rule at index 1")
		},
		"a replacement may wait for the end": func(c *cluster) {
			c.Create(work, jobSpec(`"podReplacementPolicy":"Failed"`))
			c.Delete(running(c, 1, "")[0], background)
			c.Step(time.Hour)
			running(c, 0, "")
			exit(c, 143, terminating(c)...)
			c.Step(10 * time.Second)
			running(c, 1, "")
		},
		"a success policy ends an Indexed Job early": func(c *cluster) {
			c.Create(work, jobSpec(indexed, `"successPolicy":{"rules":[{"succeededIndexes":"0,2"}]}`))
			c.ExpectCount(1, "pods a/work-2-", `"hostname":"work-2"`, `job-completion-index":"2"`, "JOB_COMPLETION_INDEX")
			exit(c, 0, append(running(c, 1, "0"), running(c, 1, "2")...)...)
			exit(c, 143, terminating(c)...)
			c.Expect(work, `"completedIndexes":"0,2"`, `"type":"Complete"`, "Matched rules at index 0", `!"failed"`)
		},
		"each index has its own back-off limit": func(c *cluster) {
			c.Create(work, jobSpec(indexed, `"backoffLimitPerIndex":1,"podFailurePolicy":{"rules":[`+onExit(42, "FailIndex")+`]}`))
			exit(c, 1, running(c, 1, "0")...)
			exit(c, 42, running(c, 1, "1")...)
			exit(c, 0, running(c, 1, "2")...)
			running(c, 0, "")
			c.Step(10 * time.Second)
			exit(c, 1, c.ExpectCount(1, "pods a/work-0-", `job-index-failure-count":"1"`)...)
			c.Expect(work, `"failed":3`, `"completedIndexes":"2","failedIndexes":"0,1"`, `"reason":"FailedIndexes"`)
		},
		"the Pods of a deleted Job lose their finalizer": func(c *cluster) {
			c.Create(work, jobSpec())
			c.ExpectCount(1, "pods a/", "job-tracking")
			c.Delete(work, orphan)
			c.ExpectCount(1, "pods a/", "!job-tracking")
		},
		"one that is managed elsewhere is left alone": func(c *cluster) {
			c.Create(work, jobSpec(`"managedBy":"example.test/queue"`))
			c.Expect(work, `"status":{}`)
		},
	})
}

func TestCronJobs(t *testing.T) {
	const report = "cronjobs a/report"
	create := func(c *cluster, spec string) {
		c.Create(report, `"spec":{`+spec+`,"jobTemplate":{`+jobSpec()+`}}`)
		c.Settle()
	}
	twoRuns := func(policy string, expected ...string) func(*cluster) {
		return func(c *cluster) {
			create(c, `"schedule":"* * * * *","concurrencyPolicy":"`+policy+`"`)
			for range 2 {
				c.Step(time.Minute)
				c.Settle()
			}
			if got := c.List("jobs a/"); !slices.Equal(got, expected) {
				c.Errorf("the Jobs are %q", got)
			}
		}
	}
	const first, second = "jobs a/report-31557601", "jobs a/report-31557602"
	checkRules(t, map[string]func(*cluster){
		"Allow":   twoRuns("Allow", first, second),
		"Forbid":  twoRuns("Forbid", first),
		"Replace": twoRuns("Replace", second),
		"it runs in its zone, and keeps some history": func(c *cluster) {
			create(c, `"schedule":"0 12 * * *","timeZone":"Asia/Tokyo","successfulJobsHistoryLimit":1`)
			c.Step(3*time.Hour - time.Second)
			c.ExpectCount(0, "jobs a/")
			c.Step(time.Second)
			c.ExpectCount(1, "jobs a/", `cronjob-scheduled-timestamp":"2030-01-01T12:00:00+09:00"`)
			c.Expect(report, `"active":[{"kind":"Job"`, `"lastScheduleTime":"2030-01-01T03:00:00Z"`)
			exit(c, 0, c.List("pods a/")...)
			expectEvent(c, "SawCompletedJob", "Saw completed job: report-31557780, condition: Complete")
			c.Step(24 * time.Hour)
			exit(c, 0, c.Matching("pods a/", `"Pending"`)...)
			c.Expect(report, `!"active"`, `"lastSuccessfulTime":"2030-01-02T03:00:00Z"`)
			c.Expect("jobs a/report-31557780", gone)
		},
		"of the runs that it has missed, it starts the last": func(c *cluster) {
			create(c, `"schedule":"* * * * *"`)
			c.Step(365 * 24 * time.Hour)
			c.ExpectCount(1, "jobs a/")
			c.Expect(report, `"lastScheduleTime":"2031-01-01T00:00:00Z"`)
			c.ExpectCount(1, "events a/", "TooManyMissedTimes")
		},
		"but not after its starting deadline": func(c *cluster) {
			create(c, `"schedule":"@hourly","startingDeadlineSeconds":60`)
			c.Step(62 * time.Minute)
			c.ExpectCount(0, "jobs a/")
			c.Step(58 * time.Minute)
			c.ExpectCount(1, "jobs a/")
		},
	})
}
