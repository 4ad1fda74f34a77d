package events_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

func TestEvent(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: a}, eventTime: "2020-01-01T00:00:00.000000Z",
			type: Normal, reason: r, action: a, reportingController: a.test/c, reportingInstance: i,
			regarding: {namespace: default}}`,
		Cases: []ruletest.Case{
			{Name: "the time is required", Patch: `{eventTime: null}`, Want: []string{"eventTime: Required"}},
			{Name: "the type is Normal or Warning", Patch: `{type: Other}`, Want: []string{"type: Invalid"}},
			{
				Name:  "the reporter, action and reason are required",
				Patch: `{reportingController: "", reportingInstance: "", action: "", reason: ""}`,
				Want: []string{
					"action: Required",
					"reason: Required",
					"reportingController: Invalid",
					"reportingController: Required",
					"reportingInstance: Required",
				},
			},
			{Name: "a note has at most 1024 bytes", Patch: `{note: "REPEAT(a,1025)"}`, Want: []string{"message: Invalid"}},
			{
				Name:  "deprecated fields are unset",
				Patch: `{deprecatedCount: 1, deprecatedSource: {host: a}}`,
				Want:  []string{"count: Invalid", "source: Invalid"},
			},
			{
				Name:  "a series has two events and a time",
				Patch: `{series: {count: 1}}`,
				Want:  []string{"series.count: Invalid", "series.lastObservedTime: Required"},
			},
			{
				Name:   "what happened is immutable",
				Stored: `{}`,
				Patch:  `{note: other, reason: other, action: other}`,
				Want:   []string{"action: Invalid", "message: Invalid", "reason: Invalid"},
			},
			{
				Name:   "a series may be added",
				Stored: `{}`,
				Patch:  `{series: {count: 2, lastObservedTime: "2020-01-01T00:00:01.000000Z"}}`,
				Show:   "series.count",
				Want:   []string{"series.count = 2"},
			},
		},
	}.Run(t)
}
