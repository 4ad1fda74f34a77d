// Schemagen writes the tables of schemas and known fields. It runs in the directory of the tools module.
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
)

const (
	releasesFile = "../internal/level/releases.txt"
	fieldsFile   = "../internal/level/fields_generated.tsv"
	openAPIDir   = "../internal/resource/openapischema/generated/"
)

// servedPackages lists the packages of all served types, and of those that they refer to. One that a release lacks is left out there.
const servedPackages = `
	k8s.io/api/admissionregistration/v1 k8s.io/api/admissionregistration/v1beta1 k8s.io/api/apps/v1
	k8s.io/api/authentication/v1 k8s.io/api/authorization/v1 k8s.io/api/autoscaling/v1 k8s.io/api/autoscaling/v2
	k8s.io/api/batch/v1 k8s.io/api/certificates/v1 k8s.io/api/certificates/v1beta1 k8s.io/api/coordination/v1
	k8s.io/api/core/v1 k8s.io/api/discovery/v1 k8s.io/api/events/v1 k8s.io/api/flowcontrol/v1
	k8s.io/api/networking/v1 k8s.io/api/node/v1 k8s.io/api/policy/v1 k8s.io/api/rbac/v1
	k8s.io/api/resource/v1 k8s.io/api/resource/v1beta1 k8s.io/api/resource/v1beta2 k8s.io/api/scheduling/v1
	k8s.io/api/scheduling/v1alpha3 k8s.io/api/storage/v1 k8s.io/api/storagemigration/v1 k8s.io/api/storagemigration/v1beta1
	k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1 k8s.io/kube-aggregator/pkg/apis/apiregistration/v1
	k8s.io/apimachinery/pkg/apis/meta/v1 k8s.io/apimachinery/pkg/api/resource k8s.io/apimachinery/pkg/runtime
	k8s.io/apimachinery/pkg/util/intstr k8s.io/apimachinery/pkg/version`

func main() {
	log.SetFlags(0)
	schemas, applyTypes, kindNames, fields := newTable(), newTable(), newTable(), newTable()
	var earlier structs
	for line := range strings.Lines(string(must(os.ReadFile(releasesFile)))) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		libraries := fetch(strings.TrimSpace(line))
		kinds := libraries.registeredKinds()
		dumped := libraries.dump(kinds)
		schemas.add(libraries.minor, texts(dumped.Schemas))
		applyTypes.add(libraries.minor, texts(dumped.Apply))
		kindNames.add(libraries.minor, namesOfKinds(kinds, dumped.Schemas))

		declared := libraries.structs()
		declared.logChangesSince(earlier, libraries.minor)
		fields.add(libraries.minor, declared.fieldNames())
		earlier = declared
		check(os.RemoveAll(libraries.dir))
	}
	check(os.RemoveAll(definitionsDir))
	check(os.WriteFile(fieldsFile, fields.bytes(), 0o644))
	check(os.WriteFile(openAPIDir+"schemas.tsv", schemas.bytes(), 0o644))
	check(os.WriteFile(openAPIDir+"schemas.sha256", fmt.Appendf(nil, "%x\n", sha256.Sum256(schemas.bytes())), 0o644))
	check(os.WriteFile(openAPIDir+"kinds.tsv", kindNames.bytes(), 0o644))
	check(os.WriteFile(openAPIDir+"apply.tsv", applyTypes.bytes(), 0o644))
}

func texts(values map[string]json.RawMessage) map[string]string {
	texts := map[string]string{}
	for name, value := range values {
		texts[name] = string(value)
	}
	return texts
}

// namesOfKinds returns the name of each kind's schema, by "group/version/kind".
func namesOfKinds(kinds map[string][]groupVersionKind, schemas map[string]json.RawMessage) map[string]string {
	names := map[string]string{}
	for name, gvks := range kinds {
		if schemas[name] != nil && !strings.HasPrefix(name, metaTypes) {
			names[gvks[0].Group+"/"+gvks[0].Version+"/"+gvks[0].Kind] = name
		}
	}
	return names
}

// A table is written in the format of level.Table: a line for each release in which a name's value changes.
type table struct {
	latest map[string]string
	lines  []string
}

func newTable() *table { return &table{latest: map[string]string{}} }

// add records the values of the next release.
func (t *table) add(minor string, values map[string]string) {
	names := maps.Clone(t.latest)
	maps.Copy(names, values)
	for name := range names {
		if values[name] != t.latest[name] {
			t.lines = append(t.lines, name+" "+minor+"\t"+values[name]+"\n")
		}
	}
	t.latest = values
}

func (t *table) bytes() []byte {
	return []byte(strings.Join(slices.Sorted(slices.Values(t.lines)), ""))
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
