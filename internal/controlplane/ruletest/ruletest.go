// Package ruletest runs tables of writes through a registry of the built-in kinds, to test the rules of a kind
// or of an admission plugin. No server runs around it.
//
// Objects and patches are YAML. A patch is a JSON merge patch, in which a number as a key also selects an element
// of a list. In both, REPEAT(text,n) stands for the text n times, and UID(name) for the UID of a given object.
//
// What a case wants is what kube-apiserver answers to the same write: ask it, by a dry run or a transcript.
package ruletest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
)

// A Table is a valid object, and cases that each change it.
type Table struct {
	// Level is the level of the cases that name none, as ParseLevel reads it. The default is the default level.
	Level string
	// Plugins names the admission plugins that run. By default none does.
	Plugins []string
	// Given are objects that exist before each case.
	Given []string
	// Object goes in the namespace "default" if it needs one and names none.
	Object string
	// At is the dotted path in the object at which Stored, Patch and Show begin.
	At string
	// Node, if set, is the node whose kubelet makes the write. Otherwise an administrator does.
	Node  string
	Cases []Case
}

// A Case is one write. It is a create unless it sets Stored.
type Case struct {
	// Name states the rule.
	Name string
	// Level, if set, takes the place of the table's.
	Level string
	// StoredAt, if set, is the level at which the given and the stored objects were written, before an upgrade or a change of gates.
	StoredAt string
	// Stored is a patch that gives the object that exists already, and so makes the write an update. It may be "{}".
	Stored string
	// StoredStatus is a patch to that object's status.
	StoredStatus string
	// Subresource is where the update goes, such as "status".
	Subresource string
	// Delete deletes the stored object instead.
	Delete bool
	// Patch gives the object that is written.
	Patch string
	// Show lists dotted paths, separated by spaces, whose values in the result are part of the answer.
	Show string
	// Want is the answer, in any order. An invalid object gives "FIELD: TYPE" for each cause, and another
	// refusal gives "CODE MESSAGE". A success gives "warning: TEXT" and "PATH = JSON", so often nothing.
	Want []string
}

// Run runs each case as a subtest, on a store of its own.
func (table Table) Run(t *testing.T) {
	loaded := map[string]registry.Config{}
	kindsAt := func(t *testing.T, text string) registry.Config {
		if _, found := loaded[text]; !found {
			loaded[text] = loadKinds(ParseLevel(t, text))
		}
		return loaded[text]
	}
	for _, c := range table.Cases {
		t.Run(c.Name, func(t *testing.T) {
			at := cmp.Or(c.Level, table.Level)
			got := table.answer(newCluster(t, kindsAt(t, cmp.Or(c.StoredAt, at))), c, kindsAt(t, at))
			slices.Sort(got)
			want := slices.Sorted(slices.Values(c.Want))
			if !slices.Equal(got, want) {
				t.Errorf("got:\n\t%s\nwant:\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
			}
		})
	}
}

func (table Table) answer(cl *cluster, c Case, kinds registry.Config) []string {
	for _, given := range table.Given {
		cl.store(resource.Create, "", cl.parse(given))
	}
	verb, object := resource.Create, cl.parse(table.Object)
	if c.Stored != "" {
		verb = resource.Update
		object = cl.store(resource.Create, "", cl.patch(object, table.At, c.Stored))
	}
	if c.StoredStatus != "" {
		object = cl.store(resource.Update, "status", cl.patch(object, "status", c.StoredStatus))
	}
	if c.Delete {
		verb = resource.Delete
	}
	if c.Patch != "" {
		object = cl.patch(object, table.At, c.Patch)
	}

	cl.restart(kinds)
	cl.enable(table.Plugins)
	req := cl.request(verb, c.Subresource, object)
	if table.Node != "" {
		req.User = kubelet(table.Node)
	}
	result, err := cl.write(req, object)
	if err != nil {
		return describeRefusal(err)
	}
	var lines []string
	for _, warning := range req.Notes.Warnings() {
		lines = append(lines, "warning: "+warning)
	}
	for path := range strings.FieldsSeq(c.Show) {
		value, err := json.Marshal(lookup(lookup(result, table.At), path))
		cl.must(err)
		lines = append(lines, path+" = "+string(value))
	}
	return lines
}

func describeRefusal(err error) []string {
	var refusal apierrors.APIStatus
	if !errors.As(err, &refusal) {
		return []string{err.Error()}
	}
	status := refusal.Status()
	if status.Reason != metav1.StatusReasonInvalid || status.Details == nil {
		return []string{fmt.Sprint(status.Code, " ", status.Message)}
	}
	lines := make([]string, len(status.Details.Causes))
	for i, cause := range status.Details.Causes {
		lines[i] = cause.Field + ": " + strings.TrimPrefix(string(cause.Type), "FieldValue")
	}
	if len(lines) == 0 {
		return []string{status.Message}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
