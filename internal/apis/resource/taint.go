package resource

import (
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

func defaultTaint(taint *resourcev1.DeviceTaint) {
	if taint.TimeAdded == nil {
		taint.TimeAdded = inSeconds(time.Now())
	}
}

// inSeconds returns a time as it is stored.
func inSeconds(t time.Time) *metav1.Time { return &metav1.Time{Time: t.Truncate(time.Second)} }

func validateTaints(f validation.Field, taints, old []resourcev1.DeviceTaint) {
	limit := resourcev1.DeviceTaintsMaxLength
	if !f.Level().AtLeast(35) {
		limit = 4
	} else if len(taints) == 0 || validation.Equal(taints, old) {
		return // a later release may have stored an effect that this one lacks
	}
	each(f, taints, limit, fresh.validateTaint)
}

// validateTaint takes a stored effect as it is.
func (a age) validateTaint(f validation.Field, taint resourcev1.DeviceTaint) {
	f.Child("key").QualifiedName(taint.Key)
	f.Child("value").LabelValue(taint.Value)
	if at := f.Child("effect"); a == fresh && at.Present(string(taint.Effect)) {
		validateEffect(at, taint.Effect)
	}
}

func validateEffect(f validation.Field, effect resourcev1.DeviceTaintEffect) {
	supported := []resourcev1.DeviceTaintEffect{resourcev1.DeviceTaintEffectNoExecute, resourcev1.DeviceTaintEffectNoSchedule}
	if f.Level().AtLeast(35) {
		supported = append(supported, resourcev1.DeviceTaintEffectNone)
	}
	validation.OneOf(f, effect, supported...)
}

type taintRule = *resourcev1.DeviceTaintRule

func taintRules() []*resource.Resource {
	doc := resourcev1.DeviceTaint{}.SwaggerDoc()
	kind := complete("DeviceTaintRule", "devicetaintrules", validation.ClusterScoped, resource.Kind[taintRule]{
		Default:       func(r taintRule) { defaultTaint(&r.Spec.Taint) },
		PrepareCreate: func(_ *resource.Request, r taintRule) { r.Status = resourcev1.DeviceTaintRuleStatus{} },
		PrepareUpdate: prepareRuleUpdate,
		Generation:    func(r, old taintRule) bool { return !validation.Equal(r.Spec, old.Spec) },
		Validate: func(f validation.Field, r taintRule) {
			f.Meta(r, validation.ClusterScoped, validation.SubdomainName)
			validateRuleSpec(f.Child("spec"), r.Spec, fresh)
		},
		ValidateUpdate: func(f validation.Field, r, old taintRule) {
			f.StrictMetaUpdate(r, old)
			validateRuleSpec(f.Child("spec"), r.Spec, r.Spec.Taint.Effect == old.Spec.Taint.Effect)
		},
		ResetFields: []string{"status"},
		Columns: []resource.Column[taintRule]{
			resource.Text("Key", doc["key"], func(r taintRule) string { return r.Spec.Taint.Key }),
			resource.Text("Value", doc["value"], func(r taintRule) string { return r.Spec.Taint.Value }),
			resource.Text("Effect", doc["effect"], func(r taintRule) string { return string(r.Spec.Taint.Effect) }),
			resource.Timed("TimeAdded", doc["timeAdded"], func(r taintRule, now time.Time) string {
				if r.Spec.Taint.TimeAdded == nil {
					return ""
				}
				return resource.Age(r.Spec.Taint.TimeAdded.Time, now)
			}),
		},
		Subresources: []resource.Subresource[taintRule]{{
			Name: "status", ResetFields: []string{"metadata", "spec"}, Validate: validateRuleStatus,
			Prepare: func(_ *resource.Request, r, old taintRule) {
				r.Spec = old.Spec
				metav1.ResetObjectMetaForStatus(r, old)
			},
		}},
	})
	kind.Span = level.Span{Since: 37, Gate: "DRADeviceTaintRules"}
	stored := resource.Define(kind)
	kind.GroupVersion, kind.Span.Since = v1beta2(), 36
	return []*resource.Resource{stored, resource.DefineAlias(stored, kind)}
}

// prepareRuleUpdate dates a new effect, since tolerations count their seconds from then.
func prepareRuleUpdate(req *resource.Request, r, old taintRule) {
	r.Status = old.Status
	if taint := &r.Spec.Taint; taint.Effect != old.Spec.Taint.Effect && taint.TimeAdded.Equal(old.Spec.Taint.TimeAdded) {
		taint.TimeAdded = inSeconds(req.Registry.Now())
	}
}

func validateRuleSpec(f validation.Field, spec resourcev1.DeviceTaintRuleSpec, effect age) {
	if selector := spec.DeviceSelector; selector != nil {
		at := f.Child("deviceSelector")
		if selector.Driver != nil {
			validateDriverName(at.Child("driver"), *selector.Driver)
		}
		if selector.Pool != nil {
			validatePoolName(at.Child("pool"), *selector.Pool)
		}
		if selector.Device != nil {
			at.Child("device").DNSLabel(*selector.Device)
		}
	}
	effect.validateTaint(f.Child("taint"), spec.Taint)
}

func validateRuleStatus(f validation.Field, r, old taintRule) {
	f.StrictMetaUpdate(r, old)
	conditions := f.Child("status", "conditions")
	conditions.MaxItems(len(r.Status.Conditions), resourcev1.DeviceTaintRuleStatusMaxConditions)
	conditions.Conditions(r.Status.Conditions)
}
