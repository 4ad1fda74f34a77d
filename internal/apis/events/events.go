// Package events holds Event, which is one collection served in two groups: core and events.k8s.io.
package events

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type (
	coreEvent = *corev1.Event
	event     = *eventsv1.Event
)

// Resources returns the resources of both groups. An event lasts for ttl after its last write.
func Resources(ttl time.Duration) []*resource.Resource {
	names := resource.Names{
		GroupVersion: corev1.SchemeGroupVersion, Kind: "Event", Plural: "events", ShortNames: []string{"ev"}, Namespaced: true,
	}
	validateCore := func(f validation.Field, e coreEvent) { validateShared(f, e, "reportingComponent") }
	first := resource.Define(resource.Kind[coreEvent]{
		Names:          names,
		Storage:        resource.Storage{TTL: ttl},
		CreateOnUpdate: true,
		Validate:       validateCore,
		ValidateUpdate: func(f validation.Field, e, _ coreEvent) { validateCore(f, e) },
		Deletion:       resource.Deletion[coreEvent]{NoDependents: true},
		Fields:         selectableFields(),
		Columns:        columns(func(e coreEvent) coreEvent { return e }),
	})

	aliases := map[string]string{"reason": "reason", "type": "type", "reportingController": "reportingComponent"}
	for _, selectable := range selectableFields() {
		if part, found := strings.CutPrefix(selectable.Name, "involvedObject."); found {
			aliases["regarding."+part] = selectable.Name
		}
	}
	names.GroupVersion = eventsv1.SchemeGroupVersion
	second := resource.DefineVersion(first, resource.Kind[event]{
		Names:          names,
		CreateOnUpdate: true,
		Validate: func(f validation.Field, e event) {
			validateStrictly(f, toCore(e))
			refuseAsCore(f, e)
		},
		ValidateUpdate: func(f validation.Field, e, old event) {
			validateStrictUpdate(f, toCore(e), toCore(old))
			refuseAsCore(f, e)
		},
		Deletion:     resource.Deletion[event]{NoDependents: true},
		FieldAliases: aliases,
		Columns:      columns(toCore),
	}, toCore, fromCore)
	return []*resource.Resource{first, second}
}

// refuseAsCore makes the refusal of an invalid event name the core group, as its field paths do.
func refuseAsCore(f validation.Field, e event) {
	if f.Count() > 0 {
		e.APIVersion = corev1.SchemeGroupVersion.String()
	}
}

func toCore(e event) coreEvent {
	return &corev1.Event{
		ObjectMeta: e.ObjectMeta, InvolvedObject: e.Regarding, Related: e.Related,
		Type: e.Type, Reason: e.Reason, Action: e.Action, Message: e.Note,
		EventTime: e.EventTime, Series: (*corev1.EventSeries)(e.Series),
		ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
		Source: e.DeprecatedSource, Count: e.DeprecatedCount,
		FirstTimestamp: e.DeprecatedFirstTimestamp, LastTimestamp: e.DeprecatedLastTimestamp,
	}
}

func fromCore(e coreEvent) event {
	return &eventsv1.Event{
		ObjectMeta: e.ObjectMeta, Regarding: e.InvolvedObject, Related: e.Related,
		Type: e.Type, Reason: e.Reason, Action: e.Action, Note: e.Message,
		EventTime: e.EventTime, Series: (*eventsv1.EventSeries)(e.Series),
		ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
		DeprecatedSource: e.Source, DeprecatedCount: e.Count,
		DeprecatedFirstTimestamp: e.FirstTimestamp, DeprecatedLastTimestamp: e.LastTimestamp,
	}
}

func selectableFields() []resource.Field[coreEvent] {
	return []resource.Field[coreEvent]{
		{Name: "involvedObject.kind", Value: func(e coreEvent) string { return e.InvolvedObject.Kind }},
		{Name: "involvedObject.namespace", Value: func(e coreEvent) string { return e.InvolvedObject.Namespace }},
		{Name: "involvedObject.name", Value: func(e coreEvent) string { return e.InvolvedObject.Name }},
		{Name: "involvedObject.uid", Value: func(e coreEvent) string { return string(e.InvolvedObject.UID) }},
		{Name: "involvedObject.apiVersion", Value: func(e coreEvent) string { return e.InvolvedObject.APIVersion }},
		{Name: "involvedObject.resourceVersion", Value: func(e coreEvent) string { return e.InvolvedObject.ResourceVersion }},
		{Name: "involvedObject.fieldPath", Value: func(e coreEvent) string { return e.InvolvedObject.FieldPath }},
		{Name: "reason", Value: func(e coreEvent) string { return e.Reason }},
		{Name: "reportingComponent", Value: func(e coreEvent) string { return e.ReportingController }},
		{Name: "source", Value: component},
		{Name: "type", Value: func(e coreEvent) string { return e.Type }},
	}
}

func component(e coreEvent) string { return cmp.Or(e.Source.Component, e.ReportingController) }

func columns[T resource.Object](asCore func(T) coreEvent) []resource.Column[T] {
	doc := corev1.Event{}.SwaggerDoc()
	text := func(name, description string, cell func(coreEvent) string) resource.Column[T] {
		return resource.Text(name, description, func(e T) string { return cell(asCore(e)) })
	}
	age := func(name, description string, when func(coreEvent) time.Time) resource.Column[T] {
		return resource.Timed(name, description, func(e T, now time.Time) string { return resource.Age(when(asCore(e)), now) })
	}
	return []resource.Column[T]{
		age("Last Seen", doc["lastTimestamp"], lastSeen),
		text("Type", doc["type"], func(e coreEvent) string { return e.Type }),
		text("Reason", doc["reason"], func(e coreEvent) string { return e.Reason }),
		text("Object", doc["involvedObject"], func(e coreEvent) string {
			return join(strings.ToLower(e.InvolvedObject.Kind), "/", e.InvolvedObject.Name)
		}),
		text("Subobject", corev1.ObjectReference{}.SwaggerDoc()["fieldPath"], func(e coreEvent) string { return e.InvolvedObject.FieldPath }).Wide(),
		text("Source", doc["source"], func(e coreEvent) string {
			return join(component(e), ", ", cmp.Or(e.Source.Host, e.ReportingInstance))
		}).Wide(),
		text("Message", doc["message"], func(e coreEvent) string { return strings.TrimSpace(e.Message) }),
		age("First Seen", doc["firstTimestamp"], firstSeen).Wide(),
		resource.Number("Count", doc["count"], func(e T) int32 { return occurrences(asCore(e)) }).As("string").Wide(),
		resource.NameColumn[T]().Wide(),
	}
}

func join(first, separator, optional string) string {
	if optional == "" {
		return first
	}
	return first + separator + optional
}

func firstSeen(e coreEvent) time.Time {
	if e.FirstTimestamp.IsZero() {
		return e.EventTime.Time
	}
	return e.FirstTimestamp.Time
}

func lastSeen(e coreEvent) time.Time {
	switch {
	case e.Series != nil:
		return e.Series.LastObservedTime.Time
	case e.LastTimestamp.IsZero():
		return firstSeen(e)
	}
	return e.LastTimestamp.Time
}

func occurrences(e coreEvent) int32 {
	if e.Series != nil {
		return e.Series.Count
	}
	return cmp.Or(e.Count, 1)
}
