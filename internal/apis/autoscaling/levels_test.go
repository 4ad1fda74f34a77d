package autoscaling_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

// switched: HPAGeneration HPAScaleToZero HPAConfigurableTolerance
func TestAutoscalerByLevel(t *testing.T) {
	ruletest.Table{
		Level: "1.37",
		Object: `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a},
			spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3}}`,
		Cases: []ruletest.Case{
			{
				Name:   "1.36 counts no generations",
				Level:  "1.36",
				Stored: `{}`,
				Patch:  `{spec: {maxReplicas: 4}}`,
				Show:   "metadata.generation",
				Want:   []string{"metadata.generation = null"},
			},
			{
				Name:   "a change of spec is a new generation",
				Stored: `{}`,
				Patch:  `{spec: {maxReplicas: 4}}`,
				Show:   "metadata.generation",
				Want:   []string{"metadata.generation = 2"},
			},
			{
				Name:   "a change of labels is none",
				Stored: `{}`,
				Patch:  `{metadata: {labels: {a: b}}}`,
				Show:   "metadata.generation",
				Want:   []string{"metadata.generation = 1"},
			},
			{
				Name:  "an external metric allows no replicas",
				Patch: `{spec: {minReplicas: 0, metrics: [{type: External, external: {metric: {name: m}, target: {type: Value, value: 1}}}]}}`,
			},
			{Name: "a metric of pods does not", Patch: `{spec: {minReplicas: 0}}`, Want: []string{"spec.metrics: Forbidden"}},
			{
				Name:  "a maximum is required",
				Patch: `{spec: {maxReplicas: 0}}`,
				Want:  []string{"spec.maxReplicas: Required", "spec.maxReplicas: Invalid"},
			},
			{
				Name:  "a tolerance is kept",
				Level: "1.35",
				Patch: `{spec: {behavior: {scaleUp: {tolerance: 0.05}}}}`,
				Show:  "spec.behavior.scaleUp.tolerance",
				Want:  []string{`spec.behavior.scaleUp.tolerance = "50m"`},
			},
			{
				Name:  "it is not negative",
				Patch: `{spec: {behavior: {scaleDown: {tolerance: -1}}}}`,
				Want:  []string{"spec.behavior.scaleDown.tolerance: Invalid"},
			},
		},
	}.Run(t)
}

func TestAutoscalerV1ByLevel(t *testing.T) {
	ruletest.Table{
		Level: "1.37",
		Object: `{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: a},
			spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3}}`,
		Cases: []ruletest.Case{
			{
				Name:   "1.36 counts no generations",
				Level:  "1.36",
				Stored: `{}`,
				Patch:  `{spec: {maxReplicas: 4}}`,
				Show:   "metadata.generation",
				Want:   []string{"metadata.generation = null"},
			},
			{
				Name:   "a change of spec is a new generation",
				Stored: `{}`,
				Patch:  `{spec: {maxReplicas: 4}}`,
				Show:   "metadata.generation",
				Want:   []string{"metadata.generation = 2"},
			},
			{
				Name:   "a change of labels is none",
				Stored: `{}`,
				Patch:  `{metadata: {labels: {a: b}}}`,
				Show:   "metadata.generation",
				Want:   []string{"metadata.generation = 1"},
			},
			{
				Name:  "1.34 drops the tolerance in an annotation",
				Level: "1.34",
				Patch: `{metadata: {annotations: {autoscaling.alpha.kubernetes.io/behavior:
					'{"ScaleUp":{"Tolerance":"-1","Policies":[{"Type":"Pods","Value":1,"PeriodSeconds":1}]}}'}}}`,
			},
			{
				Name:  "1.35 reads it",
				Level: "1.35",
				Patch: `{metadata: {annotations: {autoscaling.alpha.kubernetes.io/behavior:
					'{"ScaleUp":{"Tolerance":"-1","Policies":[{"Type":"Pods","Value":1,"PeriodSeconds":1}]}}'}}}`,
				Want: []string{"spec.behavior.scaleUp.tolerance: Invalid"},
			},
			{
				Name:        "1.36 drops a condition's generation",
				Level:       "1.36",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{metadata: {annotations: {autoscaling.alpha.kubernetes.io/conditions: '[{"type":"A","observedGeneration":1}]'}}}`,
				Show:        "metadata.annotations",
				Want: []string{
					`metadata.annotations = {"autoscaling.alpha.kubernetes.io/conditions":"[{\"type\":\"A\",\"status\":\"\",\"lastTransitionTime\":null}]"}`,
				},
			},
			{
				Name:        "1.37 carries it",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{metadata: {annotations: {autoscaling.alpha.kubernetes.io/conditions: '[{"type":"A","observedGeneration":1}]'}}}`,
				Show:        "metadata.annotations",
				Want: []string{
					`metadata.annotations = {"autoscaling.alpha.kubernetes.io/conditions":"[{\"type\":\"A\",\"status\":\"\",\"lastTransitionTime\":null,\"observedGeneration\":1}]"}`,
				},
			},
		},
	}.Run(t)
}
