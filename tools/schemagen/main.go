//go:build definitions

// Schemagen writes the OpenAPI schemas, the apply schema and the table of newer fields.
// It runs in the directory of the tools module.
package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	builderutil "k8s.io/kube-openapi/pkg/builder3/util"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/tools/definitions"
)

const (
	openAPIDir = "../internal/resource/openapischema/generated/"
	newerFile  = "../internal/encoding/codec/newer_generated.go"
)

func main() {
	log.SetFlags(0)
	byGoName := definitions.GetOpenAPIDefinitions(func(goName string) spec.Ref {
		return spec.MustCreateRef("#/components/schemas/" + util.ToRESTFriendlyName(goName))
	})
	registered := registeredKinds()
	schemas := map[string]*spec.Schema{}
	kinds := map[string]string{}
	for goName, definition := range byGoName {
		name := util.ToRESTFriendlyName(goName)
		schema := builderutil.WrapRefs(&definition.Schema)
		delete(schema.Extensions, common.ExtensionV2Schema)
		if gvks := registered[goName]; gvks != nil {
			schema.AddExtension("x-kubernetes-group-version-kind", gvks)
			if !strings.HasPrefix(goName, metaPackage) {
				kinds[gvks[0].Group+"/"+gvks[0].Version+"/"+gvks[0].Kind] = name
			}
		}
		schemas[name] = schema
	}
	writeTable("schemas.tsv", schemas)
	digest := sha256.Sum256(must(json.Marshal(schemas)))
	check(os.WriteFile(openAPIDir+"schemas.sha256", fmt.Appendf(nil, "%x\n", digest), 0o644))
	writeTable("kinds.tsv", kinds)
	writeTable("apply.tsv", applySchema(schemas))
	check(os.WriteFile(newerFile, newerFields(slices.Sorted(maps.Keys(byGoName))), 0o644))
}

// writeTable writes sorted lines of a key, a tab and JSON, for binary search.
func writeTable[V any](file string, table map[string]V) {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(table)) {
		text.WriteString(key + "\t" + string(must(json.Marshal(table[key]))) + "\n")
	}
	check(os.WriteFile(openAPIDir+file, []byte(text.String()), 0o644))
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
