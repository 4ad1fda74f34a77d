package system

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/controllertest"
)

const localService = "apiregistration.k8s.io/apiservices v1.example.test"

func registerDefinitionsAndServices(c *controllertest.Cluster) {
	RegisterDefinitions(c.Manager, c.Catalog)
	RegisterAPIServices(c.Manager)
}

func TestLocalAPIServiceFollowsDefinitions(t *testing.T) {
	c := controllertest.Start(t, registerDefinitionsAndServices)
	first, second := c.Define("Widget"), c.Define("Gadget")
	c.Expect(localService, `"reason":"Local"`)
	c.Patch(localService, `{"spec":{"versionPriority":7}}`)
	c.Expect(localService, `"versionPriority":100`)
	c.Delete(localService, metav1.DeletePropagationBackground)
	c.Expect(localService, controllertest.Exists)
	c.Delete(first, metav1.DeletePropagationBackground)
	c.Expect(localService, controllertest.Exists)
	c.Delete(second, metav1.DeletePropagationBackground)
	c.Expect(localService, controllertest.Gone)
}
