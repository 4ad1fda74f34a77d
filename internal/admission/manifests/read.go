package manifests

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/apis/admissionregistration"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// kindsOf returns the Go types of the kinds that a plugin's directory may have.
func kindsOf(plugin string) []reflect.Type {
	return map[string][]reflect.Type{
		"MutatingAdmissionPolicy":    {reflect.TypeFor[v1.MutatingAdmissionPolicy](), reflect.TypeFor[v1.MutatingAdmissionPolicyBinding]()},
		"ValidatingAdmissionPolicy":  {reflect.TypeFor[v1.ValidatingAdmissionPolicy](), reflect.TypeFor[v1.ValidatingAdmissionPolicyBinding]()},
		"MutatingAdmissionWebhook":   {reflect.TypeFor[v1.MutatingWebhookConfiguration]()},
		"ValidatingAdmissionWebhook": {reflect.TypeFor[v1.ValidatingWebhookConfiguration]()},
	}[plugin]
}

// A reader collects the objects of one directory.
type reader struct {
	registry resource.Registry
	plugin   string
	objects  []resource.Object
	// documents has where each object is.
	documents map[identity]configfile.Document
}

type identity struct{ kind, name string }

func identityOf(obj resource.Object) identity {
	return identity{obj.GetObjectKind().GroupVersionKind().Kind, obj.GetName()}
}

// read returns the files' objects with their defaults, or the first thing that is wrong.
func read(reg resource.Registry, log *slog.Logger, plugin string, files []string) ([]resource.Object, error) {
	r := reader{registry: reg, plugin: plugin, documents: map[identity]configfile.Document{}}
	for _, path := range files {
		documents, err := configfile.ReadDocuments(path)
		if err != nil {
			return nil, err
		}
		if len(documents) == 0 {
			log.Warn("an admission manifest is empty", "plugin", plugin, "file", path)
		}
		for _, document := range documents {
			if err := r.add(document, metav1.TypeMeta{}); err != nil {
				return nil, err
			}
		}
	}
	for _, obj := range r.objects {
		errs := validation.Run(func(f validation.Field) { r.requirePolicy(f, obj) })
		if err := r.documents[identityOf(obj)].Invalid(errs); err != nil {
			return nil, err
		}
	}
	return r.objects, nil
}

// add takes an object or a list. implied is the type of an item that need not give its own.
func (r *reader) add(document configfile.Document, implied metav1.TypeMeta) error {
	given, err := document.TypeMeta()
	if err != nil {
		return err
	}
	given.APIVersion, given.Kind = cmp.Or(given.APIVersion, implied.APIVersion), cmp.Or(given.Kind, implied.Kind)
	if given.APIVersion == "v1" && given.Kind == "List" {
		return r.addItems(document, metav1.TypeMeta{})
	}
	kind, isList := strings.CutSuffix(given.Kind, "List")
	var res *resource.Resource
	var accepted []string
	for _, goType := range kindsOf(r.plugin) {
		accepted = append(accepted, goType.Name())
		if goType.Name() == kind {
			res = r.registry.ResourceOf(goType)
		}
	}
	errs := validation.Run(func(f validation.Field) {
		validation.OneOf(f.Child("apiVersion"), given.APIVersion, v1.SchemeGroupVersion.String())
		if res == nil {
			f.Child("kind").NotSupported(given.Kind, accepted...)
		}
	})
	if len(errs) > 0 {
		return document.Invalid(errs)
	}
	if isList {
		return r.addItems(document, metav1.TypeMeta{APIVersion: given.APIVersion, Kind: kind})
	}
	return r.addObject(document, res)
}

func (r *reader) addItems(document configfile.Document, implied metav1.TypeMeta) error {
	var list struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ListMeta   `json:"metadata"`
		Items           []json.RawMessage `json:"items"`
	}
	if err := document.Decode(&list); err != nil {
		return err
	}
	for i, item := range list.Items {
		if err := r.add(document.Element("items", i, item), implied); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) addObject(document configfile.Document, res *resource.Resource) error {
	obj := res.Empty()
	if err := document.Decode(obj); err != nil {
		return err
	}
	obj.GetObjectKind().SetGroupVersionKind(res.Body)
	res.Default(obj)
	errs := validation.RunAt(r.registry.Level(), func(f validation.Field) {
		r.validateName(f.Child("metadata", "name"), obj)
		res.Rules.Validate(f, obj)
		refuseStoredReferences(f, obj)
	})
	r.objects, r.documents[identityOf(obj)] = append(r.objects, obj), document
	return document.Invalid(errs)
}

func (r *reader) validateName(f validation.Field, obj resource.Object) {
	name := obj.GetName()
	if !strings.HasSuffix(name, admissionregistration.StaticSuffix) {
		f.Invalid(name, fmt.Sprintf("must end with %q", admissionregistration.StaticSuffix))
	}
	if first, taken := r.documents[identityOf(obj)]; taken {
		f.Invalid(name, "is the name of another object, at "+first.Place())
	}
}

// refuseStoredReferences keeps an object from depending on stored ones, which clients could change and which may not exist yet.
func refuseStoredReferences(f validation.Field, obj resource.Object) {
	const unsupported = "is not supported for static manifests"
	var hooks []v1.MutatingWebhook
	var paramKind *v1.ParamKind
	var paramRef *v1.ParamRef
	switch obj := obj.(type) {
	case *v1.MutatingWebhookConfiguration:
		hooks = obj.Webhooks
	case *v1.ValidatingWebhookConfiguration:
		hooks = admissionregistration.Widen(obj)
	case *v1.MutatingAdmissionPolicy:
		paramKind = obj.Spec.ParamKind
	case *v1.ValidatingAdmissionPolicy:
		paramKind = obj.Spec.ParamKind
	case *v1.MutatingAdmissionPolicyBinding:
		paramRef = obj.Spec.ParamRef
	case *v1.ValidatingAdmissionPolicyBinding:
		paramRef = obj.Spec.ParamRef
	}
	if paramKind != nil {
		f.Child("spec", "paramKind").Forbidden(unsupported)
	}
	if paramRef != nil {
		f.Child("spec", "paramRef").Forbidden(unsupported)
	}
	for i, hook := range hooks {
		if hook.ClientConfig.Service != nil {
			f.Child("webhooks").Index(i).Child("clientConfig", "service").Forbidden(unsupported + "; use clientConfig.url instead")
		}
	}
}

// requirePolicy requires the policy of a binding to be in the same directory.
func (r *reader) requirePolicy(f validation.Field, obj resource.Object) {
	var policy identity
	switch obj := obj.(type) {
	case *v1.MutatingAdmissionPolicyBinding:
		policy = identity{"MutatingAdmissionPolicy", obj.Spec.PolicyName}
	case *v1.ValidatingAdmissionPolicyBinding:
		policy = identity{"ValidatingAdmissionPolicy", obj.Spec.PolicyName}
	default:
		return
	}
	if _, found := r.documents[policy]; !found {
		f.Child("spec", "policyName").Invalid(policy.name, "the directory has no policy of this name")
	}
}
