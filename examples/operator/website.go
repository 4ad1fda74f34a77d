package main

import (
	"context"
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// A Website is one page, published under a host name.
type Website struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              WebsiteSpec   `json:"spec"`
	Status            WebsiteStatus `json:"status,omitzero"`
}

type WebsiteSpec struct {
	// Host defaults to NAME.NAMESPACE.example.com, and cannot change.
	Host string `json:"host,omitempty"`
	Page string `json:"page"`
	// Image, if it is set, is checked by a Job and then run by a Deployment.
	Image string `json:"image,omitempty"`
}

type WebsiteStatus struct {
	PublishedGeneration int64  `json:"publishedGeneration,omitempty"`
	Phase               string `json:"phase,omitempty"`
}

type WebsiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Website `json:"items"`
}

func (w *Website) DeepCopyObject() runtime.Object {
	copied := *w
	w.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

func (l *WebsiteList) DeepCopyObject() runtime.Object {
	copied := &WebsiteList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for i := range l.Items {
		copied.Items = append(copied.Items, *l.Items[i].DeepCopyObject().(*Website))
	}
	return copied
}

func newScheme() *runtime.Scheme {
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "example.com", Version: "v1"}
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	scheme.AddKnownTypes(version, &Website{}, &WebsiteList{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme
}

// websiteRules is the admission webhook.
type websiteRules struct{}

func (websiteRules) Default(_ context.Context, site *Website) error {
	if site.Spec.Host == "" {
		site.Spec.Host = site.Name + "." + site.Namespace + ".example.com"
	}
	return nil
}

func (websiteRules) ValidateCreate(_ context.Context, site *Website) (admission.Warnings, error) {
	if !strings.HasSuffix(site.Spec.Host, ".example.com") {
		return nil, errors.New("spec.host must be under example.com")
	}
	return nil, nil
}

func (websiteRules) ValidateUpdate(_ context.Context, old, site *Website) (admission.Warnings, error) {
	if site.Spec.Host != old.Spec.Host {
		return nil, errors.New("spec.host cannot change")
	}
	return nil, nil
}

func (websiteRules) ValidateDelete(context.Context, *Website) (admission.Warnings, error) {
	return nil, nil
}
