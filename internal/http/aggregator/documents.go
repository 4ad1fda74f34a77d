package aggregator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/http/openapi"
)

const (
	openAPIv2Path, openAPIv3Path = "/openapi/v2", "/openapi/v3"
	// Version v2beta1 of aggregated discovery, which older extension servers speak, has the same structure as v2.
	aggregatedMedia = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList," +
		"application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList"
)

// documents are what an extension server has said of its group version.
type documents struct {
	// discovery is nil while it cannot be had.
	discovery *apidiscoveryv2.APIVersionDiscovery
	// v3URL is where it serves its OpenAPI v3 document, if it does.
	v3URL  string
	v2     *openapi.Swagger
	v2ETag string
}

func (b *backend) documents() *documents { return b.published.Load() }

func (b *backend) setDocuments(said documents) {
	if known := b.documents(); known.v2 != said.v2 || known.v3URL != said.v3URL || !reflect.DeepEqual(known.discovery, said.discovery) {
		defer b.documentChanges.Add(1)
	}
	b.published.Store(&said)
}

func (b *backend) fetch(ctx context.Context, path string, header http.Header) (backendResponse, error) {
	location, err := b.locate(path)
	if err != nil {
		return backendResponse{}, err
	}
	return b.get(ctx, location, header)
}

// decode reads a successful answer in JSON.
func (a backendResponse) decode(into any) error {
	if a.code != http.StatusOK {
		return fmt.Errorf("the answer has status %d", a.code)
	}
	return json.Unmarshal(a.body, into)
}

// discover returns the group version's resources, or nil. It prefers aggregated discovery.
func (b *backend) discover(ctx context.Context) *apidiscoveryv2.APIVersionDiscovery {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var groups apidiscoveryv2.APIGroupDiscoveryList
	got, err := b.fetch(ctx, "/apis", http.Header{"Accept": {aggregatedMedia}})
	if err == nil && got.decode(&groups) == nil {
		for _, group := range groups.Items {
			for _, version := range group.Versions {
				if group.Name == b.groupVersion.Group && version.Version == b.groupVersion.Version {
					version.Freshness = apidiscoveryv2.DiscoveryFreshnessCurrent
					return &version
				}
			}
		}
	}
	var list metav1.APIResourceList
	if got, err = b.fetch(ctx, pathOf(b.groupVersion), http.Header{"Accept": {"application/json"}}); err == nil {
		err = got.decode(&list)
	}
	if err != nil {
		b.Log.Info("an extension server's discovery cannot be used", "name", b.registered.Name, "error", err)
		return nil
	}
	return &apidiscoveryv2.APIVersionDiscovery{
		Version: b.groupVersion.Version, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent, Resources: nest(list.APIResources),
	}
}

// nest puts a list of resources and subresources in the form of aggregated discovery.
// A subresource whose parent is not listed gets one that has no kind.
func nest(flat []metav1.APIResource) []apidiscoveryv2.APIResourceDiscovery {
	var nested []apidiscoveryv2.APIResourceDiscovery
	for _, listed := range flat {
		name, subresource, below := strings.Cut(listed.Name, "/")
		i := slices.IndexFunc(nested, func(r apidiscoveryv2.APIResourceDiscovery) bool { return r.Resource == name })
		if i < 0 {
			i, nested = len(nested), append(nested, apidiscoveryv2.APIResourceDiscovery{
				Resource: name, Scope: apidiscoveryv2.ScopeCluster, ResponseKind: &metav1.GroupVersionKind{},
			})
		}
		resource, kind := &nested[i], &metav1.GroupVersionKind{Group: listed.Group, Version: listed.Version, Kind: listed.Kind}
		if listed.Namespaced {
			resource.Scope = apidiscoveryv2.ScopeNamespace
		}
		if below {
			resource.Subresources = append(resource.Subresources,
				apidiscoveryv2.APISubresourceDiscovery{Subresource: subresource, ResponseKind: kind, Verbs: listed.Verbs})
			continue
		}
		resource.ResponseKind, resource.SingularResource, resource.Verbs = kind, listed.SingularName, listed.Verbs
		resource.ShortNames, resource.Categories = listed.ShortNames, listed.Categories
	}
	return nested
}

// readOpenAPI updates what is known of the extension server's OpenAPI. What cannot be had stays as it was.
func (b *backend) readOpenAPI(ctx context.Context, said *documents) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return errors.Join(b.readV3Index(ctx, said), b.readV2(ctx, said))
}

func (b *backend) readV3Index(ctx context.Context, said *documents) error {
	got, err := b.fetch(ctx, openAPIv3Path, http.Header{"Accept": {"application/json"}})
	if err != nil {
		return err
	}
	var index openapi.Index
	if got.code != http.StatusNotFound {
		if err := got.decode(&index); err != nil {
			return fmt.Errorf("%s: %w", openAPIv3Path, err)
		}
	}
	// Only the query, which holds the hash, is taken: clients are never sent to another path.
	path := pathOf(b.groupVersion)
	entry, listed := index.Paths[path[1:]]
	said.v3URL = ""
	if listed {
		_, query, _ := strings.Cut(entry.URL, "?")
		said.v3URL = (&url.URL{Path: openAPIv3Path + path, RawQuery: query}).String()
	}
	return nil
}

func (b *backend) readV2(ctx context.Context, said *documents) error {
	header := http.Header{"Accept": {"application/json"}}
	if said.v2ETag != "" {
		header.Set("If-None-Match", said.v2ETag)
	}
	got, err := b.fetch(ctx, openAPIv2Path, header)
	switch {
	case err != nil, got.code == http.StatusNotModified:
		return err
	case got.code == http.StatusNotFound:
		said.v2, said.v2ETag = nil, ""
		return nil
	case got.code != http.StatusOK:
		return fmt.Errorf("%s: the answer has status %d", openAPIv2Path, got.code)
	case !said.v2.MadeFrom(got.body):
		read, err := openapi.ReadSwagger(b.groupVersion, got.body)
		if err != nil {
			return fmt.Errorf("%s: %w", openAPIv2Path, err)
		}
		said.v2 = read
	}
	said.v2ETag = got.header.Get("Etag")
	return nil
}
