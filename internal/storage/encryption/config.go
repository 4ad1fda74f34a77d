package encryption

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"

	"github.com/keelson/keelson/internal/encoding/configfile"
)

// anything is the wildcard, for a resource or for a group.
const anything = "*"

// readConfig returns the rules of a valid EncryptionConfiguration. No error shows a secret.
func readConfig(path string) ([]apiserverv1.ResourceConfiguration, error) {
	var file apiserverv1.EncryptionConfiguration
	if err := configfile.Read(path, &file); err != nil {
		return nil, err
	}
	if file.APIVersion == "v1" && file.Kind == "EncryptionConfig" {
		file.APIVersion, file.Kind = apiserverv1.SchemeGroupVersion.String(), "EncryptionConfiguration" // its former name
	}
	if err := configfile.RequireKind(path, file.TypeMeta, "EncryptionConfiguration", apiserverv1.SchemeGroupVersion.String()); err != nil {
		return nil, err
	}
	var v validation
	root := field.NewPath("resources")
	v.require(root, len(file.Resources) > 0)
	for i, rule := range file.Resources {
		at := root.Index(i)
		v.require(at.Child("resources"), len(rule.Resources) > 0)
		v.require(at.Child("providers"), len(rule.Providers) > 0)
		for j := range rule.Resources {
			v.resource(at.Child("resources").Index(j), rule.Resources, j)
		}
		v.earlier = append(v.earlier, rule.Resources...)
		for j, provider := range rule.Providers {
			v.provider(at.Child("providers").Index(j), provider)
		}
	}
	return file.Resources, configfile.Invalid(path, v.errs)
}

type validation struct {
	errs field.ErrorList
	// earlier are the resources of the rules so far, and plugins the names of their KMS providers.
	earlier, plugins []string
}

func (v *validation) require(at *field.Path, present bool) {
	if !present {
		v.errs = append(v.errs, field.Required(at, ""))
	}
}

func (v *validation) refuse(at *field.Path, value, why string) {
	v.errs = append(v.errs, field.Invalid(at, value, why))
}

// patternsFor returns the names under which a rule can list a resource, the narrowest first.
func patternsFor(resource schema.GroupResource) [3]schema.GroupResource {
	return [...]schema.GroupResource{resource, {Group: resource.Group, Resource: anything}, {Group: anything, Resource: anything}}
}

func (v *validation) resource(at *field.Path, list []string, index int) {
	name := list[index]
	resource := schema.ParseGroupResource(name)
	patterns := patternsFor(resource)
	covers := func(other string) bool { return slices.Contains(patterns[:], schema.ParseGroupResource(other)) }
	masks := func(other string) bool { return strings.HasPrefix(other, anything) && covers(other) }
	switch {
	case name == anything:
		v.refuse(at, name, "use '*.' for the core group, or '*.*' for all resources")
	case resource.Resource == "" || name != strings.ToLower(name) || strings.ContainsAny(name, " \t"):
		v.refuse(at, name, "must be RESOURCE or RESOURCE.GROUP, in lower case")
	case resource.Group == anything && resource.Resource != anything:
		v.refuse(at, name, "one resource cannot be named in all groups")
	case resource.Group == "events.k8s.io":
		v.refuse(at, name, "Events are stored in the core group: use 'events'")
	case resource.Group == "extensions":
		v.refuse(at, name, "the group 'extensions' has been removed")
	case slices.Contains([]string{"apiserveripinfo", "serviceipallocations", "servicenodeportallocations"}, name):
		v.refuse(at, name, "only resources of the API can be encrypted")
	case slices.ContainsFunc(list[:index], covers) || slices.ContainsFunc(list[index+1:], covers):
		v.refuse(at, name, "another entry of this list covers it too")
	case slices.ContainsFunc(v.earlier, masks):
		v.refuse(at, name, fmt.Sprintf("is masked by the earlier rule %q", v.earlier[slices.IndexFunc(v.earlier, masks)]))
	}
}

func (v *validation) provider(at *field.Path, p apiserverv1.ProviderConfiguration) {
	chosen := slices.DeleteFunc([]bool{p.Identity != nil, p.AESCBC != nil, p.AESGCM != nil, p.Secretbox != nil, p.KMS != nil}, func(set bool) bool { return !set })
	switch {
	case len(chosen) != 1:
		v.errs = append(v.errs, field.Required(at, "exactly one of identity: {}, aescbc, aesgcm, secretbox and kms"))
	case p.AESCBC != nil:
		v.keys(at.Child("aescbc", "keys"), p.AESCBC.Keys, 16, 24, 32)
	case p.AESGCM != nil:
		v.keys(at.Child("aesgcm", "keys"), p.AESGCM.Keys, 16, 24, 32)
	case p.Secretbox != nil:
		v.keys(at.Child("secretbox", "keys"), p.Secretbox.Keys, 32)
	case p.KMS != nil:
		v.kms(at.Child("kms"), p.KMS)
	}
}

func (v *validation) keys(at *field.Path, keys []apiserverv1.Key, sizes ...int) {
	v.require(at, len(keys) > 0)
	for i, key := range keys {
		v.require(at.Index(i).Child("name"), key.Name != "")
		if secret, err := base64.StdEncoding.DecodeString(key.Secret); err != nil {
			v.refuse(at.Index(i).Child("secret"), "REDACTED", "must be in base64")
		} else if !slices.Contains(sizes, len(secret)) {
			v.refuse(at.Index(i).Child("secret"), "REDACTED", fmt.Sprintf("has %d bytes, and must have one of %v", len(secret), sizes))
		}
	}
}

func (v *validation) kms(at *field.Path, c *apiserverv1.KMSConfiguration) {
	if c.APIVersion != "v2" {
		v.refuse(at.Child("apiVersion"), c.APIVersion, "must be v2: have kube-apiserver rewrite what a v1 plugin has encrypted")
	} else if c.CacheSize != nil {
		v.errs = append(v.errs, field.Forbidden(at.Child("cachesize"), "is not supported in v2"))
	}
	v.require(at.Child("name"), c.Name != "")
	if strings.Contains(c.Name, ":") || slices.Contains(v.plugins, c.Name) {
		v.refuse(at.Child("name"), c.Name, "must be unique, and have no ':'")
	}
	v.plugins = append(v.plugins, c.Name)
	if endpoint, err := url.Parse(c.Endpoint); err != nil || endpoint.Scheme != "unix" {
		v.refuse(at.Child("endpoint"), c.Endpoint, "must be unix:///PATH")
	}
	if c.Timeout != nil && c.Timeout.Duration <= 0 {
		v.refuse(at.Child("timeout"), c.Timeout.Duration.String(), "must be positive")
	}
}
