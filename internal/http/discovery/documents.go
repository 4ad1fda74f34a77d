package discovery

import (
	"crypto/sha256"
	"encoding/base64"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
)

// This file derives the discovery documents from the resource set.

func withKind(document runtime.Object, kind string) runtime.Object {
	document.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{Version: "v1", Kind: kind})
	return document
}

func coreVersions(groups []*Group, address string) *metav1.APIVersions {
	document := &metav1.APIVersions{
		TypeMeta:                   metav1.TypeMeta{Kind: "APIVersions"},
		Versions:                   []string{},
		ServerAddressByClientCIDRs: []metav1.ServerAddressByClientCIDR{{ClientCIDR: "0.0.0.0/0", ServerAddress: address}},
	}
	for _, group := range groups {
		for _, version := range group.Versions {
			document.Versions = append(document.Versions, version.GroupVersion.Version)
		}
	}
	return document
}

func apiGroup(group *Group) *metav1.APIGroup {
	document := &metav1.APIGroup{Name: group.Name}
	for _, version := range group.Versions {
		document.Versions = append(document.Versions, metav1.GroupVersionForDiscovery{
			GroupVersion: version.GroupVersion.String(), Version: version.GroupVersion.Version,
		})
	}
	document.PreferredVersion = document.Versions[0]
	return document
}

// resourceList returns nil for a nil version. The core group's list has no apiVersion.
func resourceList(l level.Level, version *resource.Version, named bool) runtime.Object {
	if version == nil {
		return nil
	}
	list := &metav1.APIResourceList{TypeMeta: metav1.TypeMeta{Kind: "APIResourceList"}, GroupVersion: version.GroupVersion.String()}
	if named {
		list.APIVersion = "v1"
	}
	for _, res := range version.Resources {
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: res.Plural, SingularName: res.Singular, Namespaced: res.Namespaced, Kind: res.Kind, Verbs: verbNames(res),
			ShortNames: res.ShortNames, Categories: res.Categories, StorageVersionHash: storageVersionHash(l, res),
		})
		for _, sub := range res.Subresources {
			kind := sub.ResponseKind()
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Name: sub.Path(), Namespaced: res.Namespaced, Group: kind.Group, Version: kind.Version, Kind: kind.Kind,
				Verbs: verbNames(sub),
			})
		}
	}
	return list
}

func groupDiscoveryList(groups []*Group) *apidiscoveryv2.APIGroupDiscoveryList {
	list := &apidiscoveryv2.APIGroupDiscoveryList{Items: []apidiscoveryv2.APIGroupDiscovery{}}
	list.SetGroupVersionKind(aggregatedKind)
	for _, group := range groups {
		item := apidiscoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: group.Name}}
		for _, version := range group.Versions {
			item.Versions = append(item.Versions, versionDiscovery(version))
		}
		list.Items = append(list.Items, item)
	}
	return list
}

func versionDiscovery(version Listing) apidiscoveryv2.APIVersionDiscovery {
	if version.Remote != nil {
		return *version.Remote
	}
	described := apidiscoveryv2.APIVersionDiscovery{Version: version.GroupVersion.Version, Freshness: apidiscoveryv2.DiscoveryFreshnessStale}
	if version.Local != nil {
		described.Freshness = apidiscoveryv2.DiscoveryFreshnessCurrent
		for _, res := range version.Local.Resources {
			described.Resources = append(described.Resources, resourceDiscovery(res))
		}
	}
	return described
}

func resourceDiscovery(res *resource.Resource) apidiscoveryv2.APIResourceDiscovery {
	described := apidiscoveryv2.APIResourceDiscovery{
		Resource: res.Plural, ResponseKind: new(metav1.GroupVersionKind(res.AggregatedResponseKind())), Scope: apidiscoveryv2.ScopeCluster,
		SingularResource: res.Singular, Verbs: verbNames(res), ShortNames: res.ShortNames, Categories: res.Categories,
	}
	if res.Namespaced {
		described.Scope = apidiscoveryv2.ScopeNamespace
	}
	for _, sub := range res.Subresources {
		described.Subresources = append(described.Subresources, apidiscoveryv2.APISubresourceDiscovery{
			Subresource: sub.Subresource, ResponseKind: new(metav1.GroupVersionKind(sub.AggregatedResponseKind())), Verbs: verbNames(sub),
		})
	}
	return described
}

func verbNames(res *resource.Resource) []string {
	verbs := res.DiscoveryVerbs()
	names := make([]string, len(verbs))
	for i, verb := range verbs {
		names[i] = string(verb)
	}
	return names
}

// storageVersionHash lets a migrator see when the stored version of a kind changes.
func storageVersionHash(l level.Level, res *resource.Resource) string {
	if !res.Stored() || !l.Enabled("StorageVersionHash") {
		return ""
	}
	stored := res.Storage.Version
	sum := sha256.Sum256([]byte(stored.Group + "/" + stored.Version + "/" + res.Kind))
	return base64.StdEncoding.EncodeToString(sum[:8])
}
