package system

import (
	"fmt"
	"testing"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/apis/flowcontrol"
	"github.com/keelson/keelson/internal/controllers/controllertest"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// The outcomes are those that kube-apiserver shows a minute after the same edits.
func TestFlowBootstrapIsRestored(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	memory, err := mvcc.Open(mvcc.Options{})
	must(err)
	t.Cleanup(func() { must(memory.Close()) })
	reg := registry.New(registry.Config{Store: memory, Now: time.Now, Resources: flowcontrol.Resources()})
	c := flowController{reg, client.For[*flowcontrolv1.FlowSchema](reg), client.For[*flowcontrolv1.PriorityLevelConfiguration](reg)}
	must(c.restore(t.Context()))

	const key = flowcontrolv1.AutoUpdateAnnotationKey
	edits := []struct {
		name, annotation string
		precedence       int32
		want             string
	}{
		{"global-default", "true", 9000, "true 9900"},
		{"service-accounts", "false", 8000, "false 8000"},
		{"kube-scheduler", "", 800, "true 800"},
		{"system-nodes", "", 501, "false 501"},
		{"catch-all", "false", 10000, "true 10000"},
	}
	for _, edit := range edits {
		_, err := c.schemas.Update(t.Context(), "", edit.name, func(s *flowcontrolv1.FlowSchema) error {
			s.Annotations[key], s.Spec.MatchingPrecedence = edit.annotation, edit.precedence
			if edit.annotation == "" {
				s.Annotations = nil
			}
			return nil
		})
		must(err)
	}
	must(c.schemas.Delete(t.Context(), "", "probes", metav1.DeleteOptions{}))
	for name, annotations := range map[string]map[string]string{"stale": {key: "true"}, "own": nil} {
		schema := &flowcontrolv1.FlowSchema{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations}}
		schema.Spec.MatchingPrecedence, schema.Spec.PriorityLevelConfiguration.Name = 1000, "exempt"
		_, err := c.schemas.Create(t.Context(), schema)
		must(err)
	}

	must(c.restore(t.Context()))
	for _, edit := range edits {
		s, err := c.schemas.Get(t.Context(), "", edit.name)
		must(err)
		if got := fmt.Sprint(s.Annotations[key], " ", s.Spec.MatchingPrecedence); got != edit.want {
			t.Errorf("%s: got %s, want %s", edit.name, got, edit.want)
		}
	}
	for name, want := range map[string]bool{"probes": true, "own": true, "stale": false} {
		if got := c.schemas.Entry("", name) != nil; got != want {
			t.Errorf("%s exists: %t, want %t", name, got, want)
		}
	}
}

func TestFlowSchemasFollowTheirLevels(t *testing.T) {
	const schema, level = "flowschemas own", "prioritylevelconfigurations own"
	c := controllertest.Start(t, func(c *controllertest.Cluster) { RegisterFlowControl(c.Manager) })
	c.Create(schema, `"spec":{"priorityLevelConfiguration":{"name":"own"}}`)
	c.Expect(schema, `"reason":"NotFound"`)
	c.Create(level, `"spec":{"type":"Limited","limited":{"limitResponse":{"type":"Reject"}}}`)
	c.Expect(schema, `"reason":"Found"`)
	c.Delete(level, metav1.DeletePropagationBackground)
	c.Expect(schema, `"reason":"NotFound"`)

	c.Expect("flowschemas probes", controllertest.Gone)
	c.Step(flowRestoreInterval)
	c.Expect("flowschemas probes", `"reason":"Found"`)
}
