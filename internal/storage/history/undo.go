package history

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An Undo asks for an object to be put back as it was.
type Undo struct {
	Resource        Resource
	Namespace, Name string
	// To is the moment to go back to. If it is zero, that is before the last change.
	To     Mark
	DryRun bool
	Shown  Shown
}

// An Outcome is what an undo did.
type Outcome string

// The outcomes.
const (
	Restored  Outcome = "restored"
	Recreated Outcome = "recreated"
	Unchanged Outcome = "unchanged"
)

// Undone is the result of an Undo.
type Undone struct {
	Kind       string  `json:"kind"`
	APIVersion string  `json:"apiVersion"`
	Outcome    Outcome `json:"outcome"`
	DryRun     bool    `json:"dryRun,omitempty"`
	// To is the revision whose state was written, and Undid has the changes since then, without their objects.
	To    int64      `json:"to"`
	Undid []Revision `json:"undid,omitempty"`
	Notes []string   `json:"notes,omitempty"`
	// Change is the undo's own write. A dry run's has no new revision.
	Change Write `json:"change"`
}

// conflictTries bounds the tries of an undo while others write what it leaves alone, such as the status.
const conflictTries = 10

// Undo writes an earlier state of an object, by an ordinary update or create. all has the types of its owners.
func (c *Client) Undo(ctx context.Context, all Resources, u Undo) (*Undone, error) {
	var first *plan
	for try := 1; ; try++ {
		h, err := c.Fetch(ctx, u.Resource, u.Namespace, u.Name)
		if err != nil {
			return nil, err
		}
		p, err := u.plan(h)
		switch {
		case err != nil:
			return nil, err
		case first == nil:
			first = p
		case !reflect.DeepEqual(p.undid, first.undid):
			return nil, errors.New("someone changed it meanwhile, so nothing was undone: look at its history again")
		}
		undone, err := c.carryOut(ctx, all, u, h, p)
		if !hasCode(err, http.StatusConflict) || try == conflictTries {
			return undone, err
		}
	}
}

func (c *Client) carryOut(ctx context.Context, all Resources, u Undo, h *History, p *plan) (*Undone, error) {
	undone := &Undone{Kind: "Undo", APIVersion: View().GroupVersion().String(), Outcome: p.outcome, DryRun: u.DryRun, To: p.to, Undid: p.undid}
	written := Revision{Type: Modified, Verb: "update", Name: u.Name, Namespace: p.object.GetNamespace()}
	write := Call{Method: http.MethodPut, Accept: "application/json", Query: url.Values{"fieldManager": {"keelson-undo"}}}
	// Fetch has checked the names.
	write.Path, _ = u.Resource.ObjectPath(u.Namespace, u.Name)
	if p.outcome == Recreated {
		write.Method, written.Type, written.Verb = http.MethodPost, Added, "create"
		write.Path, _ = u.Resource.ListPath(u.Namespace)
		undone.Notes = c.dropLostOwners(ctx, all, p.object)
	}
	if u.DryRun {
		write.Query.Set("dryRun", metav1.DryRunAll)
	}
	var err error
	if write.Body, err = json.Marshal(p.object.Object); err != nil {
		return nil, err
	}
	if p.outcome == Unchanged {
		written.Verb, written.Object = "", h.Revisions[len(h.Revisions)-1].Object
	} else if err := c.do(ctx, write, &written.Object); err != nil {
		return nil, err
	}
	var stored struct {
		Metadata struct {
			ResourceVersion int64 `json:",string"`
		}
	}
	_ = json.Unmarshal(written.Object, &stored) // a dry run of a create has none
	written.Revision = stored.Metadata.ResourceVersion

	// Redacted with the whole history, a Secret's values have the numbers that they have there.
	h.Revisions = append(h.Revisions, written)
	if err := u.Shown.Redact(u.Resource, h); err != nil {
		return nil, err
	}
	last := len(h.Revisions) - 1
	undone.Change = Write{ObjectType: u.Resource.objectType(), Revision: h.Revisions[last]}
	if p.outcome != Recreated {
		undone.Change.Previous, undone.Change.PreviousRevision = h.Revisions[last-1].Object, h.Revisions[last-1].Revision
	}
	return undone, nil
}

// dropLostOwners removes the references for which the garbage collector would delete an object again at once, and says so.
// An owner that cannot be read is kept.
func (c *Client) dropLostOwners(ctx context.Context, all Resources, object *unstructured.Unstructured) (notes []string) {
	kept := slices.DeleteFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
		ownerType := ObjectType(kind.Group, kind.Kind)
		i := slices.IndexFunc(all, func(r Resource) bool { return r.objectType() == ownerType })
		if i < 0 {
			return false
		}
		var found metav1.PartialObjectMetadata
		at, err := all[i].ObjectPath(object.GetNamespace(), owner.Name)
		if err == nil {
			err = c.get(ctx, at, "application/json", &found)
		}
		lost := hasCode(err, http.StatusNotFound) || err == nil && found.UID != owner.UID
		if lost {
			notes = append(notes, fmt.Sprintf("Its owner %s is gone, so it comes back without that owner.", Printable(ownerType+"/"+owner.Name)))
		}
		return lost
	})
	if len(notes) > 0 {
		object.SetOwnerReferences(kept)
	}
	return notes
}

// PrintUndone shows what was undone, the diff and the outcome.
func (p Printer) PrintUndone(to io.Writer, u *Undone) error {
	before, after, err := u.Change.Sides()
	if err != nil {
		return err
	}
	out := bufio.NewWriter(to)
	for _, r := range u.Undid {
		p.line(out, heading, "undoing "+p.title(r))
	}
	p.diff(out, before, after)
	for _, note := range u.Notes {
		p.line(out, plain, note)
	}
	outcome := fmt.Sprintf("%s %s: as at revision %d", Printable(u.Change.Subject()), u.Outcome, u.To)
	if u.DryRun {
		outcome += " (dry run)"
	}
	p.line(out, plain, outcome)
	return out.Flush()
}
