package system

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/apis/flowcontrol"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

const (
	flowStatusManager = "api-priority-and-fairness-config-consumer-v1"
	// flowRestoreInterval is how long a bootstrap object can stay deleted or changed.
	flowRestoreInterval = time.Minute
)

type flowController struct {
	registry *registry.Registry
	schemas  client.Client[*flowcontrolv1.FlowSchema]
	levels   client.Client[*flowcontrolv1.PriorityLevelConfiguration]
}

// RegisterFlowControl adds the controller that keeps each FlowSchema's Dangling
// condition true to the facts, and restores the bootstrap configuration.
func RegisterFlowControl(m *workqueue.Manager) {
	reg := m.Registry
	c := flowController{reg, client.For[*flowcontrolv1.FlowSchema](reg), client.For[*flowcontrolv1.PriorityLevelConfiguration](reg)}
	conditions := m.NewQueue("flow-schema-status", c.markDangling)
	bootstrap := m.NewQueue("flow-control-bootstrap", func(ctx context.Context, _ workqueue.Key) error { return c.restore(ctx) })

	var byLevel workqueue.Index[string]
	// restoring, if set, will queue a restore. Only a change to the configuration, or a start, can call for one.
	var restoring *workqueue.Timer
	restoreSoon := func() {
		if restoring != nil {
			return
		}
		restoring = m.After(reg.Now().Add(flowRestoreInterval), func() {
			restoring = nil
			bootstrap.Add(workqueue.Key{})
		})
	}
	m.OnReset(func() {
		byLevel, restoring = workqueue.Index[string]{}, nil
		restoreSoon()
	})
	m.Watch(c.schemas.Resource(), func(key workqueue.Key, change registry.Change) {
		byLevel.Delete(c.levelOf(change.Prev), key)
		if change.Entry != nil {
			byLevel.Insert(c.levelOf(change.Entry), key)
			conditions.Add(key)
		}
		restoreSoon()
	})
	m.Watch(c.levels.Resource(), func(level workqueue.Key, _ registry.Change) {
		for key := range byLevel[level.Name] {
			conditions.Add(key)
		}
		restoreSoon()
	})
}

// levelOf returns the name of a schema's priority level, or "" if there is no schema that can be read.
func (c flowController) levelOf(entry *resource.Entry) string {
	schema, err := c.schemas.DecodeCached(entry)
	if err != nil || schema == nil {
		return ""
	}
	return schema.Spec.PriorityLevelConfiguration.Name
}

func (c flowController) markDangling(ctx context.Context, key workqueue.Key) error {
	schema, err := c.schemas.GetCached("", key.Name)
	if err != nil || schema == nil {
		return err
	}
	level := schema.Spec.PriorityLevelConfiguration.Name
	wanted := flowcontrolv1.FlowSchemaCondition{
		Type: flowcontrolv1.FlowSchemaConditionDangling, Status: flowcontrolv1.ConditionFalse, Reason: "Found",
		Message: fmt.Sprintf("This FlowSchema references the PriorityLevelConfiguration object named %q ", level),
	}
	if c.levels.Entry("", level) == nil {
		wanted.Status, wanted.Reason = flowcontrolv1.ConditionTrue, "NotFound"
		wanted.Message += "but there is no such object"
	} else {
		wanted.Message += "and it exists"
	}
	isWanted := func(has flowcontrolv1.FlowSchemaCondition) bool {
		has.LastTransitionTime = metav1.Time{}
		return has == wanted
	}
	if slices.ContainsFunc(schema.Status.Conditions, isWanted) {
		return nil
	}
	return c.setCondition(ctx, schema.Name, wanted)
}

func (c flowController) setCondition(ctx context.Context, name string, condition flowcontrolv1.FlowSchemaCondition) error {
	condition.LastTransitionTime = metav1.NewTime(c.registry.Now())
	encoded, err := json.Marshal(condition)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"apiVersion":%q,"kind":"FlowSchema","metadata":{"name":%q},"status":{"conditions":[%s]}}`,
		flowcontrolv1.SchemeGroupVersion, name, encoded)
	if err := c.schemas.Subresource("status").WithFieldManager(flowStatusManager).Apply(ctx, "", name, patch); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// restore recreates bootstrap objects, resets those that are the server's to keep, and deletes what an earlier one left.
func (c flowController) restore(ctx context.Context) error {
	return errors.Join(c.registry.Seed(ctx, flowcontrol.Bootstrap()),
		restoreKind(ctx, c.schemas, func(have, want *flowcontrolv1.FlowSchema) { have.Spec = want.Spec }),
		restoreKind(ctx, c.levels, func(have, want *flowcontrolv1.PriorityLevelConfiguration) {
			if want.Spec.Exempt == nil { // the exempt level's shares are the operator's to set
				have.Spec = want.Spec
			}
		}))
}

func restoreKind[T resource.Object](ctx context.Context, objects client.Client[T], adoptSpec func(have, want T)) error {
	bootstrap := map[string]T{}
	for _, obj := range flowcontrol.Bootstrap() {
		if want, ofKind := obj.(T); ofKind {
			bootstrap[want.GetName()] = want
		}
	}
	reset := func(have T) error {
		automatic := updatesAutomatically(have)
		annotations := have.GetAnnotations()
		if annotations == nil {
			annotations = map[string]string{}
		}
		annotations[flowcontrolv1.AutoUpdateAnnotationKey] = strconv.FormatBool(automatic)
		have.SetAnnotations(annotations)
		if automatic {
			adoptSpec(have, bootstrap[have.GetName()])
		}
		return nil
	}
	all, err := objects.List(ctx, "", nil)
	for _, stored := range all {
		var failure error
		if _, known := bootstrap[stored.GetName()]; known {
			// Admission should not see a write that would change nothing.
			if wanted := stored.DeepCopyObject().(T); reset(wanted) == nil && !validation.Equal(wanted, stored) {
				_, failure = objects.WithFieldManager(flowcontrol.Manager).Update(ctx, "", stored.GetName(), reset)
			}
		} else if ours, _ := strconv.ParseBool(stored.GetAnnotations()[flowcontrolv1.AutoUpdateAnnotationKey]); ours {
			unchanged := &metav1.Preconditions{ResourceVersion: new(stored.GetResourceVersion())}
			failure = objects.Delete(ctx, "", stored.GetName(), metav1.DeleteOptions{Preconditions: unchanged})
		}
		err = errors.Join(err, client.IgnoreLostRace(failure))
	}
	return err
}

// updatesAutomatically reports whether a bootstrap object's spec is the server's. Unless its annotation says, it is until someone edits it.
func updatesAutomatically(obj resource.Object) bool {
	if name := obj.GetName(); name == flowcontrolv1.FlowSchemaNameExempt || name == flowcontrolv1.FlowSchemaNameCatchAll {
		return true
	}
	if said, err := strconv.ParseBool(obj.GetAnnotations()[flowcontrolv1.AutoUpdateAnnotationKey]); err == nil {
		return said
	}
	return obj.GetGeneration() == 1
}
