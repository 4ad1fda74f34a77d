package keelson

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/keelson/keelson/internal/apis/extensions/gotypes"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// This file turns what kind.go declares into resources.

type declaration = resource.Resource

func (k Kind[T]) names() resource.Names {
	return gotypes.Names[T](resource.Names{
		GroupVersion: k.GroupVersion, Kind: k.Name, Plural: k.Plural,
		ShortNames: k.ShortNames, Categories: k.Categories, Namespaced: !k.ClusterScoped,
	})
}

func (k Kind[T]) declare() ([]*declaration, error) {
	kind, err := gotypes.Kind(k.names(), k.Default, func(f validation.Field, obj, old T) {
		if k.Validate != nil {
			f.Add(k.Validate(obj, old)...)
		}
	})
	if err != nil {
		return nil, err
	}
	kind.Columns = columns(k.Columns, func(obj T) T { return obj })
	if (k.Get == nil) != (k.List == nil) {
		return nil, fmt.Errorf("the kind %s needs both Get and List, or neither", kind.Kind)
	}
	if k.Get != nil {
		kind.Subresources, kind.Source = nil, &resource.Source[T]{
			Get:  func(req *resource.Request) (T, error) { return k.Get(req.Context, req.Namespace, req.Name) },
			List: func(req *resource.Request) ([]T, error) { return k.List(req.Context, req.Namespace) },
		}
	}
	for _, sub := range k.Subresources {
		if sub.Name == "" || sub.Name == "status" || (sub.Change == nil) == (sub.Serve == nil) || sub.Change != nil && k.Get != nil {
			return nil, fmt.Errorf("the subresource %q of %s needs a name of its own, and Serve or, if the kind is stored, Change", sub.Name, kind.Kind)
		}
		kind.Connections = append(kind.Connections, sub.connection(kind.Kind, kind.ValidateUpdate))
	}
	return []*declaration{resource.Define(kind)}, nil
}

func columns[T, Stored Object](declared []Column[Stored], toStored func(T) Stored) []resource.Column[T] {
	all := []resource.Column[T]{resource.NameColumn[T]()}
	for _, c := range declared {
		all = append(all, resource.Text(c.Name, c.Description, func(obj T) string { return c.Cell(toStored(obj)) }))
	}
	return append(all, resource.AgeColumn[T]())
}

func (s Subresource[T]) connection(kind string, validate func(f validation.Field, obj, old T)) resource.Connection {
	if s.Change != nil {
		return gotypes.Changing(s.Name, kind, validate, func(req *resource.Request, r *http.Request, body []byte, obj T) error {
			return s.Change(Call{r, body, req.User}, obj)
		})
	}
	return gotypes.Serving(s.Name, kind, func(req *resource.Request, w http.ResponseWriter, r *http.Request, obj T) error {
		return s.Serve(w, Call{Request: r, User: req.User}, obj)
	})
}

type versioned[Stored Object] struct {
	kind   Kind[Stored]
	others []OtherVersion[Stored]
}

func (v versioned[Stored]) declare() ([]*declaration, error) {
	versions, err := v.kind.declare()
	if err == nil && v.kind.Get != nil && len(v.others) > 0 {
		err = errors.New("a kind that has Get and List has one version: declare a Kind for each")
	}
	for i := 0; i < len(v.others) && err == nil; i++ {
		var other *declaration
		other, err = v.others[i].declareVersion(v.kind, versions[0])
		versions = append(versions, other)
	}
	return versions, err
}

//nolint:unused // called through OtherVersion, which the linter cannot follow
func (v Version[T, Stored]) declareVersion(stored Kind[Stored], first *declaration) (*declaration, error) {
	names := first.Names
	names.GroupVersion.Version = v.Name
	if v.ToStored == nil || v.FromStored == nil {
		return nil, fmt.Errorf("the version %q of %s needs ToStored and FromStored", v.Name, names.Kind)
	}
	toStored, fromStored := gotypes.KeepingMetadata(v.ToStored), gotypes.KeepingMetadata(v.FromStored)
	kind, err := gotypes.Kind(names, v.Default, func(f validation.Field, obj, old T) {
		now, then := toStored(obj), toStored(old)
		first.Default(now)
		if stored.Validate != nil {
			f.Add(stored.Validate(now, then)...)
		}
	})
	if err != nil {
		return nil, err
	}
	kind.Columns = columns(stored.Columns, toStored)
	return resource.DefineVersion(first, kind, toStored, fromStored), nil
}
