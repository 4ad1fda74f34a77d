package differential

import (
	"encoding/json"
	"errors"
	"flag"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/test/harness"
)

var rewrite = flag.Bool("rewrite", false, "Record the mutations anew from kube-apiserver.")

const subjectName = "subject"

// An apiSchema is the part of an OpenAPI schema that says which fields and values there can be.
type apiSchema struct {
	Ref                  string `json:"$ref"`
	AllOf                []*apiSchema
	Type, Format         string
	Enum                 []any
	Required             []string
	Properties           map[string]*apiSchema
	Items                *apiSchema
	AdditionalProperties *apiSchema
	Kinds                []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
}

// A mutator makes random edits that fit a kind's schema, so that they reach its rules and not only the decoder.
type mutator struct {
	*rand.Rand
	schemas map[string]*apiSchema
}

func among[T any](m mutator, choices ...T) T { return choices[m.IntN(len(choices))] }

// resolve follows references, and returns the last one's name too.
func (m mutator) resolve(s *apiSchema) (*apiSchema, string) {
	if len(s.AllOf) == 1 {
		s = s.AllOf[0]
	}
	if s.Ref == "" {
		return s, ""
	}
	name := path.Base(s.Ref)
	return m.schemas[name], name
}

// value returns a value for a field. A plain one is likely to be valid.
func (m mutator) value(s *apiSchema, plain bool, depth int) any {
	s, name := m.resolve(s)
	pick := func(usual any, others ...any) any {
		if plain {
			return usual
		}
		return among(m, append(others, usual)...)
	}
	switch {
	case strings.HasSuffix(name, ".Quantity"):
		return pick("1", "0", "-1", "1500m", "1Gi")
	case strings.HasSuffix(name, ".IntOrString"):
		return pick(1.0, 0.0, -1.0, 70000.0, "25%", "150%", "http", "Not A Name")
	case strings.HasSuffix(name, "Time"):
		return map[bool]string{true: "2001-02-03T04:05:06.000007Z", false: "2001-02-03T04:05:06Z"}[strings.HasSuffix(name, "MicroTime")]
	case len(s.Enum) > 0:
		return pick(among(m, s.Enum...), among(m, s.Enum...), among(m, s.Enum...), "Other", "")
	case s.Format == "byte":
		return pick("eA==", "")
	case s.Type == "string":
		return pick("x", "", "Not_A/Name!", "a.test/b", "/a/../b", "*", "192.0.2.1", strings.Repeat("y", 64))
	case s.Type == "integer", s.Type == "number":
		return pick(1.0, 0.0, -1.0, 101.0, 65536.0)
	case s.Type == "boolean":
		return m.IntN(2) == 0
	case s.Type == "array":
		item := m.value(s.Items, plain, depth+1)
		return pick([]any{item}, []any{item}, []any{item, item}, []any{})
	case s.AdditionalProperties != nil:
		return object{pick("k", "k", "cpu", "Not A Key").(string): m.value(s.AdditionalProperties, plain, depth+1)}
	}
	members := object{}
	for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
		required := slices.Contains(s.Required, key)
		if depth < 5 && (required || m.IntN(len(s.Properties)+2) < 2) {
			members[key] = m.value(s.Properties[key], required && m.IntN(6) > 0 || m.IntN(2) == 0, depth+1)
		}
	}
	return members
}

// edit walks down from a node, mostly through what is there, and changes or removes where it stops.
func (m mutator) edit(s *apiSchema, node any, at []string) fieldEdit {
	resolved, _ := m.resolve(s)
	if items, isList := node.([]any); isList && len(items) > 0 && resolved.Items != nil && m.IntN(8) > 0 {
		i := m.IntN(len(items))
		if m.IntN(10) == 0 {
			return fieldEdit{append(at, strconv.Itoa(len(items))), items[i]}
		}
		return m.edit(resolved.Items, items[i], append(at, strconv.Itoa(i)))
	}
	if members, isObject := node.(object); isObject && len(resolved.Properties) > 0 && (len(at) < 2 || m.IntN(12) > 0) {
		var keys []string
		for _, key := range slices.Sorted(maps.Keys(resolved.Properties)) {
			if slices.Contains(serverFields, key) && (len(at) == 0 || at[len(at)-1] == "metadata") {
				continue
			}
			// A field's chance follows how much is below it, or a spec would be changed as seldom as a name.
			weight := 1 + 2*min(len(leaves("", members[key]))-1, 15)
			if key == "metadata" {
				weight = 1
			}
			keys = append(keys, slices.Repeat([]string{key}, max(weight, 1))...)
		}
		key := among(m, keys...)
		return m.edit(resolved.Properties[key], members[key], append(at, key))
	}
	if node != nil && m.IntN(5) == 0 {
		return fieldEdit{At: at}
	}
	return fieldEdit{at, m.value(s, false, 0)}
}

// serverFields are those of an object and its metadata that address it, or that the server sets.
var serverFields = strings.Fields("apiVersion kind status namespace generateName managedFields resourceVersion uid selfLink creationTimestamp")

func TestRecordMutations(t *testing.T) {
	if !*rewrite {
		t.Skip("needs -rewrite")
	}
	reference := harness.StartReference(t, mutationFlags)
	connected := connect(t, reference)
	installDefinitions(t, connected)
	harness.Must(t, errors.Join(os.RemoveAll(mutationsFolder), os.MkdirAll(mutationsFolder, 0o755)))
	for _, k := range loadKinds(t, connected) {
		if k.custom || k.name == "CustomResourceDefinition" { // the transcripts have these, whose schemas nest without end
			continue
		}
		apiVersion := k.versions[0].apiVersion
		_, text, err := connected.send(http.MethodGet, "/openapi/v3"+root(apiVersion), "", "")
		var document struct {
			Components struct{ Schemas map[string]*apiSchema }
		}
		harness.Must(t, errors.Join(err, json.Unmarshal(text, &document)))
		m := mutator{rand.New(rand.NewPCG(1, uint64(crc32.ChecksumIEEE([]byte(k.name))))), document.Components.Schemas}
		name := k.name + "." + strings.ReplaceAll(apiVersion, "/", ".") + ".jsonl"
		harness.Must(t, os.WriteFile(filepath.Join(mutationsFolder, name), m.record(t, reference, k), 0o644))
	}
}

// record returns the lines of one kind's file.
func (m mutator) record(t *testing.T, reference *harness.Server, k *kind) (lines []byte) {
	version := k.versions[0]
	var whole *apiSchema
	for _, s := range m.schemas {
		if len(s.Kinds) == 1 && s.Kinds[0].Kind == k.name {
			whole = s
		}
	}
	collection := root(version.apiVersion) + map[bool]string{true: "/namespaces/default"}[k.namespaced] + "/" + k.plural
	// The largest objects reach the most rules. These kinds do not go at once when deleted, so they have one.
	slices.SortStableFunc(k.objects, func(a, b object) int { return len(toJSON(b)) - len(toJSON(a)) })
	subjects, cases := 3, 30
	if k.name == "Namespace" || k.name == "ServiceCIDR" || k.hasController {
		subjects = 1
	}
	if more, found := map[string]int{"Pod": 10, "PersistentVolume": 3, "Service": 3, "Job": 3, "ResourceClaim": 2, "ResourceSlice": 2}[k.name]; found {
		cases *= more
	}
	for _, given := range k.objects {
		if subjects == 0 || len(toJSON(given)) > 4<<10 {
			continue
		}
		given = runtime.DeepCopyJSON(given)
		given["apiVersion"], given["kind"] = version.apiVersion, k.name
		metadata, _ := given["metadata"].(object)
		if name, _ := metadata["name"].(string); !k.hasController && k.name != "IPAddress" || name == "" {
			fieldEdit{[]string{"metadata", "name"}, subjectName}.applyTo(given)
		}
		fieldEdit{At: []string{"metadata", "namespace"}}.applyTo(given)
		o := newSubject(t, reference, collection, given)
		if o == nil {
			continue
		}
		subjects--
		lines = append(lines, toJSON(recorded{Collection: collection, Object: given})+"\n"...)
		for range cases {
			r := m.mutation(k, whole, o)
			r.Want = o.try(r)
			// Some responses follow the order of a Go map, or a port that is picked at random.
			second, third := o.try(r), o.try(r)
			if slices.Equal(r.Want, second) && slices.Equal(r.Want, third) {
				lines = append(lines, toJSON(r)+"\n"...)
			}
		}
		o.remove()
	}
	return lines
}

func (m mutator) mutation(k *kind, whole *apiSchema, o *subject) recorded {
	r := recorded{Write: among(m, "create", "create", "create", "update", "update", "status")}
	if k.hasController || k.name == "ServiceCIDR" || r.Write == "status" && !slices.Contains(k.versions[0].subresources, "status") {
		r.Write = "create"
	}
	var body any = o.start(r.Write)
	for range among(m, 1, 1, 2) {
		edit := m.edit(whole, body, nil)
		if r.Write == "status" {
			status, _ := body.(object)["status"].(object)
			edit = m.edit(whole.Properties["status"], maps.Collect(maps.All(status)), []string{"status"})
		}
		if volatile.MatchString(toJSON(edit)) || strings.Contains(toJSON(edit), `odePort":`) {
			continue // it repeats what this one server has allocated
		}
		edit.Value = runtime.DeepCopyJSONValue(edit.Value)
		r.Edits, body = append(r.Edits, edit), edit.applyTo(body)
	}
	return r
}
