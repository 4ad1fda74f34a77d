package system

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/controllertest"
)

func TestDefinitions(t *testing.T) {
	const widget, background = "example.test/widgets a/w", metav1.DeletePropagationBackground
	for rule, story := range map[string]func(c *controllertest.Cluster){
		"a deleted definition waits for its objects' finalizers": func(c *controllertest.Cluster) {
			definition := c.Define("Widget")
			c.Create(widget, `"metadata":{"finalizers":["example.test/hold"]}`)
			c.Create("example.test/widgets b/w")
			c.Delete(definition, background)
			c.Expect("example.test/widgets b/w", controllertest.Gone)
			c.Expect(definition, "InstanceDeletionInProgress")
			c.Patch(widget, `{"metadata":{"finalizers":null}}`)
			c.Expect(definition, controllertest.Gone)
		},
		"a successor keeps its objects, until it is deleted too": func(c *controllertest.Cluster) {
			for range 2 {
				definition := c.Define("Widget")
				c.Create(widget)
				c.Expect(widget, controllertest.Exists)
				c.Delete(definition, background)
				c.Expect(definition, controllertest.Gone)
			}
		},
		"a name passes to the definition that waits for it": func(c *controllertest.Cluster) {
			first, second := c.Define("Widget"), c.Define("Gadget")
			c.Patch(first, `{"spec":{"names":{"shortNames":["g"]}}}`)
			c.Patch(second, `{"spec":{"names":{"shortNames":["g"]}}}`)
			c.Expect(second, "ShortNamesConflict")
			c.Delete(first, background)
			c.Expect(second, "NoConflicts")
		},
	} {
		t.Run(rule, func(t *testing.T) {
			story(controllertest.Start(t, func(c *controllertest.Cluster) { RegisterDefinitions(c.Manager, c.Catalog) }))
		})
	}
}
