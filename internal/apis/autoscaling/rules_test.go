package autoscaling_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

func TestHorizontalPodAutoscaler(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}, spec: {maxReplicas: 2,
			scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{
				Name: "unset fields get their defaults",
				Show: "minReplicas metrics",
				Want: []string{
					"minReplicas = 1",
					`metrics = [{"resource":{"name":"cpu","target":{"averageUtilization":80,"type":"Utilization"}},"type":"Resource"}]`,
				},
			},
			{
				Name:  "one direction's behavior gives the other's defaults",
				Patch: `{behavior: {scaleUp: {}}}`,
				Show:  "behavior.scaleDown",
				Want:  []string{`behavior.scaleDown = {"policies":[{"periodSeconds":15,"type":"Percent","value":100}],"selectPolicy":"Max"}`},
			},
			{Name: "the minimum is positive", Patch: `{minReplicas: 0}`, Want: []string{"spec.metrics: Forbidden", "spec.minReplicas: Invalid"}},
			{Name: "the maximum is at least the minimum", Patch: `{minReplicas: 3}`, Want: []string{"spec.maxReplicas: Invalid"}},
			{
				Name:  "the target has a kind and a name",
				Patch: `{scaleTargetRef: {kind: "", name: ""}}`,
				Want:  []string{"spec.scaleTargetRef.kind: Required", "spec.scaleTargetRef.name: Required"},
			},
			{Name: "a metric has the source of its type", Patch: `{metrics: [{type: Pods}]}`, Want: []string{"spec.metrics[0].pods: Required"}},
			{Name: "a metric's type is a known one", Patch: `{metrics: [{type: Other}]}`, Want: []string{"spec.metrics[0].type: NotSupported"}},
			{
				Name: "a resource has only one target",
				Patch: `{metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 1,
			averageValue: 1}}}]}`,
				Want: []string{"spec.metrics[0].resource.target.averageValue: Forbidden"},
			},
			{
				Name:  "a window is at most an hour",
				Patch: `{behavior: {scaleUp: {stabilizationWindowSeconds: 3601}}}`,
				Want:  []string{"spec.behavior.scaleUp.stabilizationWindowSeconds: Invalid"},
			},
			{
				Name:  "a policy has a value and a period of at most half an hour",
				Patch: `{behavior: {scaleUp: {policies: [{type: Pods, value: 0, periodSeconds: 1801}]}}}`,
				Want: []string{
					"spec.behavior.scaleUp.policies[0].periodSeconds: Invalid",
					"spec.behavior.scaleUp.policies[0].value: Invalid",
				},
			},
		},
	}.Run(t)
}

func TestHorizontalPodAutoscalerV1(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: a}, spec: {maxReplicas: 2,
			scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{
				Name:  "the CPU target survives conversion",
				Patch: `{targetCPUUtilizationPercentage: 50}`,
				Show:  "targetCPUUtilizationPercentage",
				Want:  []string{"targetCPUUtilizationPercentage = 50"},
			},
			{
				Name:  "errors name the fields of v2",
				Patch: `{targetCPUUtilizationPercentage: 0}`,
				Want:  []string{"spec.metrics[0].resource.target.averageUtilization: Invalid"},
			},
		},
	}.Run(t)
}
