package explain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/keelson/keelson/internal/storage/history"
)

// Stuck says what holds a deletion.
type Stuck struct {
	Held
	Notes []string `json:"notes,omitempty"`
}

// Held is an object, and what keeps it from going.
type Held struct {
	Resource          string       `json:"resource"`
	Namespace         string       `json:"namespace,omitempty"`
	Name              string       `json:"name"`
	DeletionTimestamp *metav1.Time `json:"deletionTimestamp,omitempty"`
	Causes            []Cause      `json:"causes,omitempty"`
	// Repeated says that its causes are given elsewhere, and Cycle that it waits for itself.
	Repeated bool `json:"repeated,omitempty"`
	Cycle    bool `json:"cycle,omitempty"`
	// Alike counts the objects beside it that are left out, and have the same resource and finalizers.
	Alike int `json:"alike,omitempty"`
}

// A Cause is a finalizer, or another reason to wait.
type Cause struct {
	Finalizer string `json:"finalizer,omitempty"`
	// Manager is the field manager that set the finalizer.
	Manager  string `json:"manager,omitempty"`
	Message  string `json:"message"`
	WaitsFor []Held `json:"waitsFor,omitempty"`
}

const (
	// Of objects that are alike, examples are followed. Once maxFollowed have been, one is.
	examples, maxFollowed = 3, 200
	parallelLists         = 8
)

type object struct {
	resource          *history.Resource
	metav1.ObjectMeta `json:"metadata"`
}

// An inquiry reads with the user's own requests, so it shows nothing that they may not read.
type inquiry struct {
	client    *Client
	resources history.Resources
	// contents has the objects of each namespace that has been listed. Those of "" are all that there are.
	contents map[string][]*object
	// pods has the whole pods of the namespaces whose claims have been followed.
	pods map[string][]corev1.Pod
	// followed is true for an object while its causes are being followed, and false after.
	followed map[types.UID]bool
	// forbidden has the resources that the user may not list, and failed the errors of other reads.
	forbidden map[string]bool
	failed    map[string]error
}

// Stuck follows an object's deletion to what holds it.
func (c *Client) Stuck(ctx context.Context, kind, namespace, name string) (*Stuck, error) {
	resources, err := c.Resources(ctx)
	if err != nil {
		return nil, err
	}
	r, err := resources.Find(kind)
	if err != nil {
		return nil, err
	}
	root := &object{resource: &r}
	if err := c.get(ctx, r, namespace, name, root); err != nil {
		return nil, err
	}
	in := &inquiry{
		client: c, resources: resources, contents: map[string][]*object{}, pods: map[string][]corev1.Pod{},
		followed: map[types.UID]bool{}, forbidden: map[string]bool{}, failed: map[string]error{},
	}
	report := &Stuck{Held: in.follow(ctx, root)}
	if len(in.forbidden) > 0 {
		names := slices.Sorted(maps.Keys(in.forbidden))
		report.Notes = append(report.Notes, fmt.Sprintf("More may hold it, since you may not read: %s.", strings.Join(names, ", ")))
	}
	for _, name := range slices.Sorted(maps.Keys(in.failed)) {
		report.Notes = append(report.Notes, fmt.Sprintf("More may hold it, since %s cannot be read: %v", name, in.failed[name]))
	}
	return report, ctx.Err()
}

// ok reports whether a read succeeded, and otherwise notes why not.
func (in *inquiry) ok(resource string, err error) bool {
	if apierrors.IsForbidden(err) {
		in.forbidden[resource] = true
	} else if err != nil && !apierrors.IsNotFound(err) {
		in.failed[resource] = err
	}
	return err == nil
}

func (in *inquiry) follow(ctx context.Context, o *object) Held {
	held := Held{Resource: o.resource.String(), Namespace: o.Namespace, Name: o.Name, DeletionTimestamp: o.DeletionTimestamp}
	if open, seen := in.followed[o.UID]; seen {
		held.Cycle, held.Repeated = open, !open
		return held
	}
	in.followed[o.UID] = true
	held.Causes = in.causesOf(ctx, o)
	in.followed[o.UID] = false
	return held
}

// followAll follows a few of each set of objects that are alike, those that were deleted first.
func (in *inquiry) followAll(ctx context.Context, objects []*object) (held []Held) {
	sets := map[string][]*object{}
	for _, o := range objects {
		key := fmt.Sprint(o.DeletionTimestamp == nil, o.resource, o.Finalizers)
		sets[key] = append(sets[key], o)
	}
	for _, key := range slices.Sorted(maps.Keys(sets)) {
		alike := sets[key]
		if alike[0].DeletionTimestamp != nil {
			slices.SortStableFunc(alike, func(a, b *object) int { return a.DeletionTimestamp.Compare(b.DeletionTimestamp.Time) })
		}
		shown := min(len(alike), examples)
		if len(in.followed) > maxFollowed {
			shown = 1
		}
		for _, o := range alike[:shown] {
			held = append(held, in.follow(ctx, o))
		}
		held[len(held)-1].Alike = len(alike) - shown
	}
	return held
}

// objectsIn returns all that can be deleted in a namespace, or anywhere if that is "".
func (in *inquiry) objectsIn(ctx context.Context, namespace string) []*object {
	if objects, listed := in.contents[namespace]; listed {
		return objects
	}
	var wanted []*history.Resource
	named := map[string]bool{}
	for i, r := range in.resources {
		if (namespace == "" || r.Namespaced()) && slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete") && !named[r.String()] {
			wanted, named[r.String()] = append(wanted, &in.resources[i]), true
		}
	}
	lists, errs := make([][]*object, len(wanted)), make([]error, len(wanted))
	var listing sync.WaitGroup
	for worker := range parallelLists {
		listing.Go(func() {
			for i := worker; i < len(wanted); i += parallelLists {
				lists[i], errs[i] = list[*object](ctx, in.client, *wanted[i], namespace, onlyMetadata)
			}
		})
	}
	listing.Wait()
	var objects []*object
	seen := map[types.UID]bool{} // two groups serve the Events
	for i, r := range wanted {
		if !in.ok(r.String(), errs[i]) {
			continue
		}
		for _, o := range lists[i] {
			if !seen[o.UID] {
				o.resource, seen[o.UID], objects = r, true, append(objects, o)
			}
		}
	}
	in.contents[namespace] = objects
	return objects
}

// Stuck prints what holds a deletion, as a tree.
func (p *Page) Stuck(s *Stuck, now time.Time) {
	p.held(s.Held, "", now)
	p.notes(s.Notes)
}

func (p *Page) held(h Held, indent string, now time.Time) {
	state := "is not being deleted"
	switch {
	case h.Cycle:
		state = "is above: they wait for each other"
	case h.Repeated:
		state = "is explained above"
	case h.DeletionTimestamp == nil:
	case h.DeletionTimestamp.After(now):
		state = "is due to go in " + duration.HumanDuration(h.DeletionTimestamp.Sub(now))
	default:
		state = "has been due to go for " + duration.HumanDuration(now.Sub(h.DeletionTimestamp.Time))
	}
	p.linef("%s%s %s", indent, objectName(h.Resource, h.Namespace, h.Name), state)
	for _, cause := range h.Causes {
		title := cause.Finalizer
		if cause.Manager != "" {
			title += ", set by " + cause.Manager
		}
		if title != "" {
			title = "finalizer " + title + ": "
		}
		p.linef("%s  %s%s", indent, title, cause.Message)
		for _, next := range cause.WaitsFor {
			p.held(next, indent+"    ", now)
		}
	}
	if h.Alike > 0 {
		p.linef("%sand %d more %s like it", indent, h.Alike, h.Resource)
	}
}
