package differential

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/test/harness"
)

// The recorded mutations let make test hold the kinds' defaults and rules to kube-apiserver's without it.
// Each file in testdata/mutations has a JSON document on each line: a valid object, and then changes to it.

const mutationsFolder = "testdata/mutations"

// mutationFlags leave out the plugins that would call, or be swayed by, the objects that are stored meanwhile.
const mutationFlags = "--disable-admission-plugins=ServiceAccount,MutatingAdmissionWebhook,ValidatingAdmissionWebhook," +
	"ValidatingAdmissionPolicy,LimitRanger,ResourceQuota,Priority,RuntimeClass,DefaultStorageClass,DefaultIngressClass,StorageObjectInUseProtection"

// A recorded is one line: an Object to store in a Collection, or a dry run of changes to the last such.
type recorded struct {
	Collection string `json:"collection,omitempty"`
	Object     object `json:"object,omitempty"`

	// Write is create, update or status.
	Write string      `json:"write,omitempty"`
	Edits []fieldEdit `json:"edits,omitempty"`
	// Want is the status code, and then the causes of a refusal, or the warnings and how the result differs from the request.
	Want []string `json:"want,omitempty"`
}

// A fieldEdit sets the field at a path of keys and indexes, or removes it if Value is null.
type fieldEdit struct {
	At    []string `json:"at"`
	Value any      `json:"value"`
}

func (e fieldEdit) applyTo(node any) any {
	if len(e.At) == 0 {
		return runtime.DeepCopyJSONValue(e.Value)
	}
	below := fieldEdit{e.At[1:], e.Value}
	if items, isList := node.([]any); isList {
		i, err := strconv.Atoi(e.At[0])
		if err != nil || i >= len(items) {
			i, items = len(items), append(items, nil)
		}
		items[i] = below.applyTo(items[i])
		return slices.DeleteFunc(items, func(item any) bool { return item == nil })
	}
	members, isObject := node.(object)
	if !isObject {
		members = object{}
	}
	members[e.At[0]] = below.applyTo(members[e.At[0]])
	maps.DeleteFunc(members, func(_ string, member any) bool { return member == nil })
	return members
}

// A subject is a valid object that one server has stored.
type subject struct {
	t          *testing.T
	client     *http.Client
	collection string
	given      object
	// url and stored are those of the stored object.
	url    string
	stored object
}

// newSubject stores an object. It returns nil if the server refuses it.
func newSubject(t *testing.T, s *harness.Server, collection string, given object) *subject {
	o := &subject{t: t, client: s.Client(t, "admin"), collection: s.URL + collection, given: given}
	var code int
	code, o.stored, _ = o.send(http.MethodPost, o.collection, given)
	if code != http.StatusCreated {
		return nil
	}
	o.url = o.collection + "/" + o.stored["metadata"].(object)["name"].(string)
	return o
}

func (o *subject) send(method, url string, body any) (code int, response object, warnings []string) {
	request, err := http.NewRequestWithContext(o.t.Context(), method, url, strings.NewReader(toJSON(body)))
	harness.Must(o.t, err)
	got, err := o.client.Do(request)
	harness.Must(o.t, err)
	defer got.Body.Close()
	harness.Must(o.t, json.NewDecoder(got.Body).Decode(&response))
	return got.StatusCode, response, got.Header.Values("Warning")
}

// start returns a copy of what a write's edits are made to.
func (o *subject) start(write string) object {
	if write != "create" {
		return runtime.DeepCopyJSON(o.stored)
	}
	fresh := runtime.DeepCopyJSON(o.given)
	if name := fresh["metadata"].(object); name["name"] == subjectName {
		name["name"] = "other"
	}
	return fresh
}

func (o *subject) try(r recorded) []string {
	var body any = o.start(r.Write)
	for _, edit := range r.Edits {
		body = edit.applyTo(body)
	}
	method, url := http.MethodPut, o.url
	switch r.Write {
	case "create":
		method, url = http.MethodPost, o.collection
	case "status":
		url += "/status"
	}
	code, response, lines := o.send(method, url+"?dryRun=All", body)
	if code < http.StatusMultipleChoices {
		sent, got := leaves("", body), leaves("", response)
		for leaf := range sent.SymmetricDifference(got) {
			lines = append(lines, map[bool]string{true: "+", false: "-"}[got.Has(leaf)]+leaf)
		}
	} else {
		lines = causes(response)
	}
	for i, line := range lines {
		line = volatile.ReplaceAllString(line, "*")
		lines[i] = strings.ToValidUTF8(line[:min(len(line), 160)], "")
	}
	slices.Sort(lines)
	return append([]string{strconv.Itoa(code)}, lines...)
}

var volatile = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|20[2-9]\d-\d\d-\d\dT[\d:.]+Z|127\.77\.\d+\.\d+|(?i:nodePort)=3\d{4}`)

// leaves returns "path=value" for each scalar, without the metadata that differs from one server to the next.
func leaves(path string, node any) sets.Set[string] {
	found := sets.New[string]()
	switch node := node.(type) {
	case object:
		for key, member := range node {
			if path != ".metadata" || !slices.Contains([]string{"managedFields", "resourceVersion", "uid", "creationTimestamp", "namespace"}, key) {
				maps.Copy(found, leaves(path+"."+key, member))
			}
		}
	case []any:
		for i, item := range node {
			maps.Copy(found, leaves(path+"."+strconv.Itoa(i), item))
		}
	default:
		found.Insert(volatile.ReplaceAllString(path+"="+toJSON(node), "*"))
	}
	return found
}

func causes(status object) (lines []string) {
	details, _ := status["details"].(object)
	listed, _ := details["causes"].([]any)
	for _, cause := range listed {
		lines = append(lines, fmt.Sprint(cause.(object)["field"], ": ", cause.(object)["message"]))
	}
	if lines == nil {
		return []string{fmt.Sprint(status["message"])}
	}
	return lines
}

func TestRecordedMutations(t *testing.T) {
	paths, err := filepath.Glob(mutationsFolder + "/*.jsonl")
	if len(paths) == 0 {
		t.Fatalf("nothing is recorded: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".jsonl"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			harness.Must(t, err)
			s, number := harness.Start(t, mutationFlags), 0
			var o *subject
			for line := range bytes.Lines(text) {
				number++
				var r recorded
				harness.Must(t, json.Unmarshal(line, &r))
				if r.Object != nil {
					o.remove()
					o = newSubject(t, s, r.Collection, r.Object)
				}
				if o == nil {
					t.Fatalf("%s:%d: the object is refused", path, number)
				}
				if r.Object != nil {
					continue
				}
				if got := o.try(r); !slices.Equal(got, r.Want) {
					t.Errorf("%s:%d: %s with %s\n got %q\nwant %q", path, number, r.Write, toJSON(r.Edits), got, r.Want)
				}
			}
		})
	}
}

// remove frees the name for the next subject. o may be nil.
func (o *subject) remove() {
	if o == nil {
		return
	}
	_, current, _ := o.send(http.MethodGet, o.url, nil)
	delete(current["metadata"].(object), "finalizers")
	o.send(http.MethodPut, o.url, current)
	o.send(http.MethodDelete, o.url, object{"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
}
