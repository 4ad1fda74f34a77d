package system

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/controllertest"
	"github.com/keelson/keelson/internal/http/aggregator"
)

func TestWorkIsInProportionToTheChange(t *testing.T) {
	type prepare = func(c *controllertest.Cluster, size int) (step func(n int))
	definitions := func(group string) prepare {
		return func(c *controllertest.Cluster, size int) func(int) {
			for n := range size {
				group := strings.ReplaceAll(group, "#", fmt.Sprint(n))
				c.Create(fmt.Sprintf("apiextensions.k8s.io/customresourcedefinitions old%d.%s", n, group), fmt.Sprintf(
					`"spec":{"group":%q,"scope":"Namespaced","names":{"kind":"Old%d","plural":"old%[2]d"},
					"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}`, group, n))
			}
			reg := c.Manager.Registry
			aggregation := aggregator.New(aggregator.Config{Registry: reg})
			return func(n int) {
				definition := c.Define(fmt.Sprint("New", n))
				collection := fmt.Sprintf("example.test/new%ds", n)
				c.Create(collection + " a/object")
				retired := c.Catalog.Retired(reg.ResourceIn(collection))
				if aggregation.Group("example.test") == nil {
					c.Error("discovery lacks the group")
				}
				c.Delete(definition, metav1.DeletePropagationBackground)
				c.Expect(definition, controllertest.Gone)
				select {
				case <-retired:
				default:
					c.Error("the resource is not retired")
				}
			}
		}
	}
	for name, prepare := range map[string]prepare{
		"a definition among others of its group": definitions("example.test"),
		"a definition among other groups":        definitions("g#.test"),
	} {
		t.Run(name, func(t *testing.T) { controllertest.ExpectFlat(t, registerDefinitionsAndServices, prepare) })
	}
}
