package history

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// A Client reads histories from one server. It does without client-go's discovery, which links every typed client.
type Client struct {
	http *http.Client
	base *url.URL
}

// NewClient returns a client that has not yet spoken to the server.
func NewClient(config *rest.Config) (*Client, error) {
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(config)
	return &Client{client, base}, err
}

// Resources returns what the server serves, in the order in which kubectl prefers it.
func (c *Client) Resources(ctx context.Context) (Resources, error) {
	var all Resources
	for _, root := range []string{"/api", "/apis"} {
		var list apidiscoveryv2.APIGroupDiscoveryList
		err := c.get(ctx, root, "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList", &list)
		if errors.Is(err, errNotOffered) {
			return nil, c.errNotKeelson()
		} else if err != nil {
			return nil, err
		}
		for _, group := range list.Items {
			for _, version := range group.Versions {
				for _, resource := range version.Resources {
					all = append(all, Resource{group.Name, version.Version, resource})
				}
			}
		}
	}
	return all, nil
}

// Fetch returns an object's history. It ignores the namespace if the resource has none.
func (c *Client) Fetch(ctx context.Context, r Resource, namespace, name string) (*History, error) {
	if !slices.Contains(r.Verbs, "watch") {
		return nil, fmt.Errorf("%s cannot be watched, and so have no history", r)
	}
	at := path.Join("/apis", r.Group, r.Version)
	if r.Group == "" {
		at = "/api/" + r.Version
	}
	segments := []string{r.Resource, name}
	if r.Namespaced() {
		segments = []string{"namespaces", namespace, r.Resource, name}
	}
	for _, segment := range segments {
		if segment == "" || len(rest.IsValidPathSegmentName(segment)) > 0 {
			return nil, fmt.Errorf("%q cannot be a name", segment)
		}
	}
	var h History
	err := c.get(ctx, at+"/"+strings.Join(segments, "/"), MediaType, &h)
	if !errors.Is(err, errNotOffered) {
		return &h, err
	}
	var info struct{ GitVersion string }
	if c.get(ctx, "/version", "application/json", &info) == nil && strings.HasSuffix(info.GitVersion, "+keelson") {
		return nil, fmt.Errorf("%s has no history of %s: an extension server stores them, or that keelson is older than this one", c.base, r)
	}
	return nil, c.errNotKeelson()
}

func (c *Client) errNotKeelson() error {
	return fmt.Errorf("the server at %s is not keelson, and keeps no history: check --context and --kubeconfig", c.base)
}

var errNotOffered = errors.New("the server does not offer that representation")

// get decodes the response, which must be of the kind that accept names, if it names one.
func (c *Client) get(ctx context.Context, at, accept string, into any) error {
	target := *c.base
	target.Path, target.RawPath = strings.TrimSuffix(target.Path, "/")+at, ""
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", accept)
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the server: %w", err)
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code == http.StatusNotAcceptable,
		code == http.StatusOK && strings.Contains(accept, "as=") && !strings.Contains(response.Header.Get("Content-Type"), "as="):
		return errNotOffered
	case code == http.StatusUnauthorized:
		return fmt.Errorf("the server at %s does not accept the kubeconfig's credentials", c.base)
	case code != http.StatusOK:
		data, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // the status says enough without it
		var status metav1.Status
		if json.Unmarshal(data, &status) != nil || status.Message == "" {
			return fmt.Errorf("the server at %s answers %s: %s", c.base, response.Status, bytes.TrimSpace(data))
		}
		if code == http.StatusForbidden && accept == MediaType {
			status.Message += " (a history needs both get and watch)"
		}
		return errors.New(status.Message)
	}
	if err := json.NewDecoder(response.Body).Decode(into); err != nil {
		return fmt.Errorf("cannot read the answer of %s: %w", &target, err)
	}
	return nil
}
