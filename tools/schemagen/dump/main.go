//go:build definitions

// Dump prints, as JSON, the schemas that openapi-gen has written to the package definitions.
// Its argument is a file with the kinds of each type, by the type's name in OpenAPI.
package main

import (
	"encoding/json"
	"log"
	"os"
	"strings"

	builderutil "k8s.io/kube-openapi/pkg/builder3/util"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/tools/definitions"
)

func main() {
	var kinds map[string]json.RawMessage
	check(json.Unmarshal(must(os.ReadFile(os.Args[1])), &kinds))
	schemas := map[string]*spec.Schema{}
	refer := func(name string) spec.Ref { return spec.MustCreateRef("#/components/schemas/" + modelName(name)) }
	for name, definition := range definitions.GetOpenAPIDefinitions(refer) {
		name = modelName(name)
		schema := builderutil.WrapRefs(&definition.Schema)
		delete(schema.Extensions, common.ExtensionV2Schema)
		if kinds[name] != nil {
			schema.AddExtension("x-kubernetes-group-version-kind", kinds[name])
		}
		schemas[name] = schema
	}
	check(json.NewEncoder(os.Stdout).Encode(struct {
		Schemas map[string]*spec.Schema
		Apply   map[string]applyType
	}{schemas, applySchema(schemas)}))
}

// modelName returns a type's name in OpenAPI. Before 1.35, openapi-gen gives the Go name.
func modelName(name string) string {
	if strings.Contains(name, "/") {
		return util.ToRESTFriendlyName(name)
	}
	return name
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
