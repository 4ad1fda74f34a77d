// Package timeline lays out the changes to many objects as one HTML page.
package timeline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/storage/history"
)

// A Timeline is what the page shows.
type Timeline struct {
	Kind       string   `json:"kind"`
	APIVersion string   `json:"apiVersion"`
	Title      string   `json:"title"`
	Notes      []string `json:"notes,omitempty"`
	// Lanes has each object before those that it owns. Marks has the oldest first.
	Lanes []Lane `json:"lanes"`
	Marks []Mark `json:"marks"`
}

// A Lane is the objects that have had one name.
type Lane struct {
	ObjectType string `json:"objectType"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// Depth is how many owners are above it.
	Depth int `json:"depth"`
}

// A Mark is a change to an object, or an Event about it.
type Mark struct {
	// Lane is an index of Lanes.
	Lane     int       `json:"lane"`
	Revision int64     `json:"revision"`
	Time     time.Time `json:"time"`
	Author   string    `json:"author"`
	Verb     string    `json:"verb,omitempty"`
	// Type is that of a change, or EVENT or WARNING.
	Type    string `json:"type"`
	Summary string `json:"summary"`
	// Detail is a change's diff, or an Event's message.
	Detail string `json:"detail"`
}

// Options say what a timeline is of.
type Options struct {
	Title string
	// OnlyChanged leaves out the Events about objects that have no change.
	OnlyChanged bool
}

// maxDetail bounds the bytes of one diff, so that a few large objects do not make a page that cannot be opened.
const maxDetail = 32 << 10

// New lays out changes.
func New(changes *history.Changes, options Options) (*Timeline, error) {
	t := &Timeline{Kind: "Timeline", APIVersion: changes.APIVersion, Title: options.Title, Notes: changes.Notes, Marks: []Mark{}}
	objects := forest{byLane: map[Lane]*object{}}
	for _, w := range changes.Writes {
		if !isEvent(w) {
			objects.of(laneOf(w)).noteOwner(w.Object)
		}
	}
	var marked []*object
	for _, w := range changes.Writes {
		mark := Mark{Revision: w.Revision.Revision, Time: w.Time, Author: w.Author(), Verb: w.Verb}
		lane := laneOf(w)
		if isEvent(w) {
			lane = mark.describeEvent(w)
			if w.Type == history.Deleted || options.OnlyChanged && objects.byLane[lane] == nil {
				continue
			}
		} else if err := mark.describeChange(w, objects.of(lane)); err != nil {
			return nil, err
		}
		if len(mark.Detail) > maxDetail {
			mark.Detail = fmt.Sprintf("%s\n(%d more bytes: keelson history shows all)", strings.ToValidUTF8(mark.Detail[:maxDetail], ""), len(mark.Detail)-maxDetail)
		}
		t.Marks, marked = append(t.Marks, mark), append(marked, objects.of(lane))
	}
	t.Lanes = objects.arrange()
	for i, o := range marked {
		t.Marks[i].Lane = o.index
	}
	return t, nil
}

func laneOf(w history.Write) Lane {
	return Lane{ObjectType: w.ObjectType, Namespace: w.Namespace, Name: w.Name}
}

func isEvent(w history.Write) bool { return w.ObjectType == "event" && w.Object != nil }

func objectType(apiVersion, kind string) string {
	return history.ObjectType(schema.FromAPIVersionAndKind(apiVersion, kind).Group, kind)
}

// describeEvent returns the lane of the object that the Event is about.
func (m *Mark) describeEvent(w history.Write) Lane {
	var event struct {
		InvolvedObject        struct{ APIVersion, Kind, Namespace, Name string }
		Type, Reason, Message string
	}
	_ = json.Unmarshal(w.Object, &event) // the server has checked these fields
	m.Type, m.Summary, m.Detail = "EVENT", event.Reason, event.Message
	if event.Type == "Warning" {
		m.Type = "WARNING"
	}
	about := event.InvolvedObject
	if about.Kind == "" || about.Name == "" {
		return laneOf(w)
	}
	return Lane{ObjectType: objectType(about.APIVersion, about.Kind), Namespace: about.Namespace, Name: about.Name}
}

func (m *Mark) describeChange(w history.Write, o *object) error {
	// Making YAML is most of the work, and the state before a change is nearly always the one after the last.
	before := o.lines
	if before != nil {
		w.Previous = nil
	}
	previous, after, err := w.Sides()
	if before == nil || w.Type == history.Added {
		before = previous
	}
	o.lines = after
	m.Type, m.Summary = string(w.Type), w.Summary()
	if w.Error == "" {
		m.Detail = history.Diff(before, after)
	}
	return err
}

// An object is a lane in the making.
type object struct {
	lane Lane
	// owner is the last that it had. Its namespace is the object's, though the owner may have none.
	owner      Lane
	dependents []*object
	lines      []string
	placed     bool
	index      int
}

func (o *object) noteOwner(data json.RawMessage) {
	var decoded struct {
		Metadata struct{ OwnerReferences []metav1.OwnerReference }
	}
	_ = json.Unmarshal(data, &decoded) // what cannot be read has no owner
	owners := decoded.Metadata.OwnerReferences
	if len(owners) == 0 {
		return
	}
	controller := slices.IndexFunc(owners, func(r metav1.OwnerReference) bool { return r.Controller != nil && *r.Controller })
	owner := owners[max(0, controller)]
	o.owner = Lane{ObjectType: objectType(owner.APIVersion, owner.Kind), Namespace: o.lane.Namespace, Name: owner.Name}
}

// A forest has objects in the order in which they were first met.
type forest struct {
	byLane map[Lane]*object
	all    []*object
}

func (f *forest) of(lane Lane) *object {
	if f.byLane[lane] == nil {
		f.byLane[lane] = &object{lane: lane}
		f.all = append(f.all, f.byLane[lane])
	}
	return f.byLane[lane]
}

// arrange puts each object under its owner, which gets a lane even if it has no mark.
func (f *forest) arrange() []Lane {
	var roots []*object
	for _, o := range slices.Clone(f.all) {
		if o.owner == (Lane{}) {
			roots = append(roots, o)
			continue
		}
		owner := cmp.Or(f.byLane[o.owner], f.byLane[Lane{ObjectType: o.owner.ObjectType, Name: o.owner.Name}])
		if owner == nil {
			owner = f.of(o.owner)
			roots = append(roots, owner)
		}
		owner.dependents = append(owner.dependents, o)
	}
	slices.SortStableFunc(roots, func(a, b *object) int { return cmp.Compare(a.lane.Namespace, b.lane.Namespace) })
	lanes := []Lane{}
	var place func(o *object, depth int)
	place = func(o *object, depth int) {
		if o.placed {
			return
		}
		o.placed, o.index, o.lane.Depth = true, len(lanes), depth
		lanes = append(lanes, o.lane)
		for _, dependent := range o.dependents {
			place(dependent, depth+1)
		}
	}
	// Objects that own each other are under no root.
	for _, o := range slices.Concat(roots, f.all) {
		place(o, 0)
	}
	return lanes
}
