package events

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/resource/validation"
)

// Errors name fields as the core group does, whichever group was asked.

// validateShared holds the rules of both groups. Most apply only to an event with an eventTime.
func validateShared(f validation.Field, e coreEvent, controllerField string) {
	about, timed := e.InvolvedObject.Namespace, !e.EventTime.IsZero()
	misplaced := about != e.Namespace && !timed
	if about == "" {
		misplaced = e.Namespace != metav1.NamespaceDefault && (!timed || e.Namespace != metav1.NamespaceSystem)
	}
	if misplaced {
		f.Child("involvedObject", "namespace").Invalid(about, "does not match event.namespace")
	}
	if !timed {
		return
	}
	f.Child(controllerField).Present(e.ReportingController)
	f.Child(controllerField).QualifiedName(e.ReportingController)
	atMost := func(name, value string, limit int) {
		if len(value) > limit {
			f.Child(name).Invalid("", fmt.Sprintf("can have at most %d characters", limit))
		}
	}
	for _, part := range [][2]string{{"reportingInstance", e.ReportingInstance}, {"action", e.Action}, {"reason", e.Reason}} {
		f.Child(part[0]).Present(part[1])
		atMost(part[0], part[1], 128)
	}
	atMost("message", e.Message, 1024)
}

func validateStrictly(f validation.Field, e coreEvent) {
	validateShared(f, e, "reportingController")
	f.Meta(e, validation.Namespaced, validation.SubdomainName)
	validateSeries(f.Child("series"), e.Series)
	if e.EventTime.IsZero() {
		f.Child("eventTime").Required("")
	}
	if e.Type != corev1.EventTypeNormal && e.Type != corev1.EventTypeWarning {
		f.Child("type").Invalid("", "has invalid value: "+e.Type)
	}
	unset := func(name string, isUnset bool) {
		if !isUnset {
			f.Child(name).Invalid("", "needs to be unset")
		}
	}
	unset("firstTimestamp", e.FirstTimestamp.IsZero())
	unset("lastTimestamp", e.LastTimestamp.IsZero())
	unset("count", e.Count == 0)
	unset("source", e.Source == corev1.EventSource{})
}

func validateSeries(f validation.Field, series *corev1.EventSeries) {
	if series == nil {
		return
	}
	if series.Count < 2 {
		f.Child("count").Invalid("", "should be at least 2")
	}
	if series.LastObservedTime.IsZero() {
		f.Child("lastObservedTime").Required("")
	}
}

// validateStrictUpdate lets only the series change.
func validateStrictUpdate(f validation.Field, e, old coreEvent) {
	validateShared(f, e, "reportingController")
	f.StrictMetaUpdate(e, old)
	if !validation.Equal(e.Series, old.Series) {
		validateSeries(f.Child("series"), e.Series)
	}
	fixed := func(name string, value, was any) {
		if !validation.Equal(value, was) {
			f.Child(name).Invalid(validation.Internal(value), "field is immutable")
		}
	}
	fixed("involvedObject", e.InvolvedObject, old.InvolvedObject)
	fixed("reason", e.Reason, old.Reason)
	fixed("message", e.Message, old.Message)
	fixed("source", e.Source, old.Source)
	fixed("firstTimestamp", e.FirstTimestamp, old.FirstTimestamp)
	fixed("lastTimestamp", e.LastTimestamp, old.LastTimestamp)
	fixed("count", e.Count, old.Count)
	fixed("reason", e.Reason, old.Reason)
	fixed("type", e.Type, old.Type)
	// A protobuf client can send nanoseconds, which are not stored.
	if !e.EventTime.Truncate(time.Microsecond).Equal(old.EventTime.Truncate(time.Microsecond)) {
		fixed("eventTime", e.EventTime, old.EventTime)
	}
	fixed("action", e.Action, old.Action)
	fixed("related", e.Related, old.Related)
	fixed("reportingController", e.ReportingController, old.ReportingController)
	fixed("reportingInstance", e.ReportingInstance, old.ReportingInstance)
}
