package gotypes

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Serving returns a subresource that answers a GET from the object.
func Serving[T resource.Object](name, kind string, serve func(*resource.Request, http.ResponseWriter, *http.Request, T) error) resource.Connection {
	return resource.Connection{Name: name, Kind: kind, Verbs: []resource.Verb{resource.Get},
		Serve: func(req *resource.Request, w http.ResponseWriter, r *http.Request) error {
			parent := *req
			parent.Resource = req.Resource.Parent
			result, err := req.Registry.Get(&parent, "")
			if err == nil && result.Entry != nil {
				result.Object, err = parent.Resource.Object(req.Context, result.Entry)
			}
			if err != nil {
				return err
			}
			return serve(req, w, r, result.Object.(T))
		},
	}
}

// Changing returns a subresource at which a POST changes the object, which must stay valid and pass admission.
func Changing[T resource.Object](name, kind string, validate func(f validation.Field, obj, old T), change func(*resource.Request, *http.Request, []byte, T) error) resource.Connection {
	return resource.Connection{Name: name, Kind: kind, Verbs: []resource.Verb{resource.Create},
		Serve: func(req *resource.Request, w http.ResponseWriter, r *http.Request) error {
			body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, resource.MaxBodyBytes))
			if err != nil {
				return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", resource.MaxBodyBytes))
			}
			dryRun := r.URL.Query()["dryRun"]
			if errs := metavalidation.ValidateDryRun(field.NewPath("dryRun"), dryRun); len(errs) > 0 {
				return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "UpdateOptions"}, "", errs)
			}
			req.DryRun = len(dryRun) > 0
			objects := client.Of[T](req.Registry, req.Resource.Parent).Within(req)
			changed, err := objects.Overwrite(req.Context, req.Namespace, req.Name, func(obj T) error {
				old := obj.DeepCopyObject().(T)
				if err := change(req, r, body, obj); err != nil {
					return err
				}
				return validateWrite(req, obj, old, validate)
			})
			if err != nil {
				return err
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(changed) // fails only if the client is gone
			return nil
		},
	}
}

func validateWrite[T resource.Object](req *resource.Request, obj, old T, validate func(f validation.Field, obj, old T)) error {
	req.Resource.Parent.Default(obj)
	before, after := content(old), content(obj)
	if status := part(after, "Status"); status.IsValid() {
		status.Set(part(before, "Status"))
	}
	if !validation.Equal(before, after) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
	errs := validation.RunAt(req.Level(), func(f validation.Field) {
		f.GenericMeta(obj, validation.Scope(req.Resource.Namespaced), validation.SubdomainName)
		f.MetaUpdate(obj, old)
		validate(f, obj, old)
	})
	if len(errs) > 0 {
		return apierrors.NewInvalid(req.Resource.Body.GroupKind(), req.Name, errs)
	}
	options := &metav1.UpdateOptions{}
	if req.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	options.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("UpdateOptions"))
	return req.Registry.Admission().Validate(&resource.Attributes{Request: req, Operation: resource.Updating, Object: obj, Old: old, Options: options})
}
