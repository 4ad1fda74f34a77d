// Package apiregistration holds the APIService kind. Package aggregator acts on what it registers.
package apiregistration

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// An APIService says who serves a group version: the Service that it names, or else this server.
type APIService = *registrationv1.APIService

// A Condition is an APIService's.
type Condition = registrationv1.APIServiceCondition

// Resources returns the group's resources.
func Resources() []*resource.Resource {
	return []*resource.Resource{resource.Define(resource.Kind[APIService]{
		Names: resource.Names{
			GroupVersion: registrationv1.SchemeGroupVersion, Kind: "APIService", Plural: "apiservices",
			Categories: []string{"api-extensions"},
		},
		Storage: resource.Storage{Collection: "apiregistration.k8s.io/apiservices"},
		Default: registrationv1.SetObjectDefaults_APIService,
		PrepareCreate: func(req *resource.Request, s APIService) {
			s.Status = registrationv1.APIServiceStatus{}
			if s.Spec.Service == nil {
				SetAvailable(s, req.Registry.Now(), Local())
			}
		},
		PrepareUpdate: func(_ *resource.Request, s, old APIService) { s.Status = old.Status },
		Validate:      validate,
		ValidateUpdate: func(f validation.Field, s, old APIService) {
			f.MetaUpdate(s, old)
			validate(f, s)
		},
		ResetFields:            []string{"status"},
		RequireResourceVersion: true,
		Columns: []resource.Column[APIService]{
			resource.NameColumn[APIService](),
			resource.Text("Service", "The reference to the service that hosts this API endpoint.", serviceCell),
			resource.Text("Available", "Whether this service is available.", availableCell),
			resource.AgeColumn[APIService](),
		},
		Subresources: []resource.Subresource[APIService]{{
			Name: "status",
			Prepare: func(_ *resource.Request, s, old APIService) {
				s.Spec, s.Labels, s.Annotations = old.Spec, old.Labels, old.Annotations
				s.Finalizers, s.OwnerReferences = old.Finalizers, old.OwnerReferences
			},
			Validate:    validateStatus,
			ResetFields: []string{"metadata", "spec"},
		}},
	})}
}

// NameOf returns the name that a group version's APIService must have.
func NameOf(gv schema.GroupVersion) string { return gv.Version + "." + gv.Group }

// GroupVersionOf returns what an APIService registers.
func GroupVersionOf(s APIService) schema.GroupVersion {
	return schema.GroupVersion{Group: s.Spec.Group, Version: s.Spec.Version}
}

// Local returns the Available condition of an APIService that names no Service.
func Local() Condition {
	return Condition{Status: registrationv1.ConditionTrue, Reason: "Local", Message: "Local APIServices are always available"}
}

// SetAvailable sets the Available condition. Its time moves only with its status.
func SetAvailable(s APIService, now time.Time, to Condition) {
	to.Type, to.LastTransitionTime = registrationv1.Available, metav1.NewTime(now)
	helper.SetAPIServiceCondition(s, to)
}

// Available returns the Available condition, which is zero if there is none yet.
func Available(s APIService) Condition {
	if condition := helper.GetAPIServiceConditionByType(s, registrationv1.Available); condition != nil {
		return *condition
	}
	return Condition{}
}

func validate(f validation.Field, s APIService) {
	f.GenericMeta(s, validation.ClusterScoped, func(name string, _ bool) []string {
		problems := content.IsPathSegmentName(name)
		if wanted := NameOf(GroupVersionOf(s)); len(problems) == 0 && name != wanted {
			return []string{fmt.Sprintf("must be `spec.version+\".\"+spec.group`: %q", wanted)}
		}
		return problems
	})
	f, spec := f.Child("spec"), &s.Spec
	if spec.Group != "" {
		f.Child("group").DNSSubdomain(spec.Group)
	} else if spec.Version != "v1" {
		f.Child("group").Required("only v1 may have an empty group and it better be legacy kube")
	}
	f.Child("version").Format(spec.Version, utilvalidation.IsDNS1035Label)
	validatePriority(f.Child("groupPriorityMinimum"), spec.GroupPriorityMinimum, 20000)
	validatePriority(f.Child("versionPriority"), spec.VersionPriority, 1000)

	if spec.Service == nil {
		if len(spec.CABundle) > 0 {
			f.Child("caBundle").Invalid(fmt.Sprintf("%d bytes", len(spec.CABundle)), "local APIServices may not have a caBundle")
		}
		if spec.InsecureSkipTLSVerify {
			f.Child("insecureSkipTLSVerify").Invalid(true, "local APIServices may not have insecureSkipTLSVerify")
		}
		return
	}
	f.Child("service", "namespace").Present(spec.Service.Namespace)
	f.Child("service", "name").Present(spec.Service.Name)
	for _, problem := range utilvalidation.IsValidPortNum(int(*spec.Service.Port)) {
		f.Child("service", "port").Invalid(*spec.Service.Port, "port is not valid: "+problem)
	}
	if spec.InsecureSkipTLSVerify && len(spec.CABundle) > 0 {
		f.Child("insecureSkipTLSVerify").Invalid(true, "may not be true if caBundle is present")
	}
}

func validatePriority(f validation.Field, priority, most int32) {
	if priority <= 0 || priority > most {
		f.Invalid(priority, fmt.Sprintf("must be positive and less than %d", most))
	}
}

func validateStatus(f validation.Field, s, old APIService) {
	f.MetaUpdate(s, old)
	for i, condition := range s.Status.Conditions {
		if status := condition.Status; status != registrationv1.ConditionTrue &&
			status != registrationv1.ConditionFalse && status != registrationv1.ConditionUnknown {
			f.Child("status", "conditions").Index(i).Child("status").NotSupported(status, "True", "False", "Unknown")
		}
	}
}

func serviceCell(s APIService) string {
	if service := s.Spec.Service; service != nil {
		return service.Namespace + "/" + service.Name
	}
	return "Local"
}

func availableCell(s APIService) string {
	switch condition := Available(s); {
	case condition.Type == "":
		return string(registrationv1.ConditionUnknown)
	case condition.Status == registrationv1.ConditionTrue || condition.Reason == "":
		return string(condition.Status)
	default:
		return fmt.Sprintf("%s (%s)", condition.Status, condition.Reason)
	}
}
