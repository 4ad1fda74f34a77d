package flowcontrol

import (
	"cmp"
	"fmt"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apiserver/pkg/util/shufflesharding"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type priorityLevel = *flowcontrolv1.PriorityLevelConfiguration

const maxQueues = 10_000_000

func priorityLevels() *resource.Resource {
	return resource.Define(resource.Kind[priorityLevel]{
		Names:   names("PriorityLevelConfiguration", "prioritylevelconfigurations"),
		Default: defaultLevel,
		PrepareCreate: func(_ *resource.Request, l priorityLevel) {
			l.Status = flowcontrolv1.PriorityLevelConfigurationStatus{}
		},
		PrepareUpdate:  func(_ *resource.Request, l, old priorityLevel) { l.Status = old.Status },
		Generation:     func(l, old priorityLevel) bool { return !validation.Equal(l.Spec, old.Spec) },
		Validate:       validateLevel,
		ValidateUpdate: func(f validation.Field, l, _ priorityLevel) { validateLevel(f, l) },
		ResetFields:    []string{"status"},
		Columns:        levelColumns(),
		Subresources: []resource.Subresource[priorityLevel]{{
			Name: "status",
			Prepare: func(_ *resource.Request, l, old priorityLevel) {
				keepMeta(&l.ObjectMeta, old.ObjectMeta)
				l.Spec = old.Spec
			},
			Validate: func(f validation.Field, l, _ priorityLevel) {
				validateConditions(f, l.Status.Conditions,
					func(c flowcontrolv1.PriorityLevelConfigurationCondition) string { return string(c.Type) })
			},
			ResetFields: []string{"metadata", "spec"},
		}},
	})
}

func defaultLevel(l priorityLevel) {
	if e := l.Spec.Exempt; e != nil {
		e.NominalConcurrencyShares = cmp.Or(e.NominalConcurrencyShares, new(int32))
		e.LendablePercent = cmp.Or(e.LendablePercent, new(int32))
	}
	if limited := l.Spec.Limited; limited != nil {
		limited.NominalConcurrencyShares = cmp.Or(limited.NominalConcurrencyShares, ptr.To[int32](30))
		limited.LendablePercent = cmp.Or(limited.LendablePercent, new(int32))
		if q := limited.LimitResponse.Queuing; q != nil {
			q.Queues, q.HandSize, q.QueueLengthLimit = cmp.Or(q.Queues, 64), cmp.Or(q.HandSize, 8), cmp.Or(q.QueueLengthLimit, 50)
		}
	}
}

func validateLevel(f validation.Field, l priorityLevel) {
	f.Meta(l, validation.ClusterScoped, validation.SubdomainName)
	spec := f.Child("spec")
	if (l.Name == exempt) != (l.Spec.Type == exemptLevel) {
		spec.Child("type").Invalid(l.Spec.Type, "must be 'Exempt' if and only if `name` is 'exempt'")
	}
	switch {
	case !validation.OneOf(spec.Child("type"), l.Spec.Type, exemptLevel, limitedLevel):
	case l.Spec.Type == exemptLevel:
		if l.Spec.Limited != nil {
			spec.Child("limited").Forbidden("must be nil if the type is not Limited")
		}
		if e := l.Spec.Exempt; e != nil {
			validateShares(spec.Child("exempt"), e.NominalConcurrencyShares, e.LendablePercent)
		}
	default:
		if l.Spec.Exempt != nil {
			spec.Child("exempt").Forbidden("must be nil if the type is Limited")
		}
		validateLimited(spec.Child("limited"), l.Spec.Limited)
	}
	switch {
	case l.Name == catchAll && !validation.Equal(l.Spec, catchAllLevel().Spec):
		spec.Invalid(validation.Internal(l.Spec), "spec of 'catch-all' must equal the fixed value")
	case l.Name == exempt && (l.Spec.Type != exemptLevel || l.Spec.Limited != nil):
		spec.Invalid(validation.Internal(l.Spec), "spec of 'exempt' except the 'spec.exempt' field must equal the fixed value")
	}
}

func validateShares(f validation.Field, nominal, lendable *int32) {
	if shares := ptr.Deref(nominal, 0); shares < 0 {
		f.Child("nominalConcurrencyShares").Invalid(shares, "must be a non-negative integer")
	}
	if percent := ptr.Deref(lendable, 0); percent < 0 || percent > 100 {
		f.Child("lendablePercent").Invalid(percent, "must be between 0 and 100, inclusive")
	}
}

func validateLimited(f validation.Field, limited *flowcontrolv1.LimitedPriorityLevelConfiguration) {
	if limited == nil {
		f.Required("must not be empty when type is Limited")
		return
	}
	validateShares(f, limited.NominalConcurrencyShares, limited.LendablePercent)
	if percent := ptr.Deref(limited.BorrowingLimitPercent, 0); percent < 0 {
		f.Child("borrowingLimitPercent").Invalid(percent, "if specified, must be a non-negative integer")
	}
	response, queuing := limited.LimitResponse, f.Child("limitResponse", "queuing")
	switch {
	case !validation.OneOf(f.Child("limitResponse", "type"), response.Type, queue, reject):
	case response.Type == reject && response.Queuing != nil:
		queuing.Forbidden("must be nil if limited.limitResponse.type is not Limited")
	case response.Type == queue && response.Queuing == nil:
		queuing.Required("must not be empty if limited.limitResponse.type is Limited")
	case response.Type == queue:
		validateQueuing(queuing, *response.Queuing)
	}
}

func validateQueuing(f validation.Field, q flowcontrolv1.QueuingConfiguration) {
	positive := func(name string, value int32) bool {
		if value <= 0 {
			f.Child(name).Invalid(value, "must be positive")
		}
		return value > 0
	}
	positive("queueLengthLimit", q.QueueLengthLimit)
	if positive("queues", q.Queues) && q.Queues > maxQueues {
		f.Child("queues").Invalid(q.Queues, fmt.Sprintf("must not be greater than %d", maxQueues))
	}
	hand := f.Child("handSize")
	switch {
	case !positive("handSize", q.HandSize):
	case q.HandSize > q.Queues:
		hand.Invalid(q.HandSize, fmt.Sprintf("should not be greater than queues (%d)", q.Queues))
	case shufflesharding.RequiredEntropyBits(int(q.Queues), int(q.HandSize)) > shufflesharding.MaxHashBits:
		hand.Invalid(q.HandSize, fmt.Sprintf("required entropy bits of deckSize %d and handSize %d should not be greater than %d",
			q.Queues, q.HandSize, shufflesharding.MaxHashBits))
	}
}

func levelColumns() []resource.Column[priorityLevel] {
	type limits = *flowcontrolv1.LimitedPriorityLevelConfiguration
	type queuing = *flowcontrolv1.QueuingConfiguration
	limit := func(name, description string, value func(limits) *int32) resource.Column[priorityLevel] {
		column := resource.Text[priorityLevel](name, description, nil)
		column.Cell = func(l priorityLevel, _ time.Time) any {
			if l.Spec.Limited == nil || value(l.Spec.Limited) == nil {
				return "<none>"
			}
			return int64(*value(l.Spec.Limited))
		}
		return column
	}
	queued := func(name, field string, value func(queuing) *int32) resource.Column[priorityLevel] {
		return limit(name, flowcontrolv1.QueuingConfiguration{}.SwaggerDoc()[field], func(l limits) *int32 {
			if l.LimitResponse.Queuing == nil {
				return nil
			}
			return value(l.LimitResponse.Queuing)
		})
	}
	return []resource.Column[priorityLevel]{
		resource.NameColumn[priorityLevel](),
		resource.Text("Type", flowcontrolv1.PriorityLevelConfigurationSpec{}.SwaggerDoc()["type"],
			func(l priorityLevel) string { return string(l.Spec.Type) }),
		limit("NominalConcurrencyShares", flowcontrolv1.LimitedPriorityLevelConfiguration{}.SwaggerDoc()["nominalConcurrencyShares"],
			func(l limits) *int32 { return l.NominalConcurrencyShares }),
		queued("Queues", "queues", func(q queuing) *int32 { return &q.Queues }),
		queued("HandSize", "handSize", func(q queuing) *int32 { return &q.HandSize }),
		queued("QueueLengthLimit", "queueLengthLimit", func(q queuing) *int32 { return &q.QueueLengthLimit }),
		resource.AgeColumn[priorityLevel](),
	}
}
