// Package history is objects' retained revisions: their form on the wire, and how a client fetches, shows and undoes them.
//
// A history is a representation of its object, as a Table is: a get or a list asks for it with [MediaType]. So it adds no
// route, passes every filter as that request, and is refused with 406 by a server that has none.
package history

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// Kind is that of the response.
	Kind           = "History"
	group, version = "keelson", "v1"
	// MediaType is what a get accepts to be given the history.
	MediaType = "application/json;as=" + Kind + ";g=" + group + ";v=" + version
)

// View returns the kind that MediaType names.
func View() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: group, Version: version, Kind: Kind}
}

// A History is what a server retains of the objects that have had one name, or of all that a list could return.
type History struct {
	Kind       string `json:"kind"`
	APIVersion string `json:"apiVersion"`
	// Revisions lacks no write after Since, up to the server's Latest revision. Since is zero if it lacks none at all.
	Since     Mark      `json:"since,omitzero"`
	Latest    int64     `json:"latest"`
	Retention Retention `json:"retention"`
	// Replica says that the store is etcd, and that this is only what one server saw of it.
	Replica bool `json:"replica,omitempty"`
	// Revisions has the oldest first. It is the last field, so that the server can stream it.
	Revisions []Revision `json:"revisions"`
}

// A Mark is a point in a server's life.
type Mark struct {
	Revision int64     `json:"revision"`
	Time     time.Time `json:"time"`
}

// Retention holds the bounds of a server's history, of all objects together.
type Retention struct {
	Age   metav1.Duration `json:"age"`
	Bytes int             `json:"bytes"`
}

// A Revision is one write.
type Revision struct {
	Revision int64  `json:"revision"`
	Type     Change `json:"type"`
	// Namespace and Name are only in the history of a list.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// Time, User and Verb are missing where the server does not know them.
	Time time.Time `json:"time,omitzero"`
	User string    `json:"user,omitempty"`
	Verb string    `json:"verb,omitempty"`
	// Object is what was written, or what was deleted. If it cannot be read any more, Error says why.
	Object json.RawMessage `json:"object,omitempty"`
	Error  string          `json:"error,omitempty"`
}

// A Change is what a revision did to its object.
type Change string

// The changes.
const (
	// Existing is the state in which the history found the object. All before it is gone.
	Existing Change = "EXISTING"
	Added    Change = "ADDED"
	Modified Change = "MODIFIED"
	Deleted  Change = "DELETED"
)
