// Package explain asks a running server why, and prints the answers for people.
package explain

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
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/http/why"
	"github.com/keelson/keelson/internal/storage/history"
)

// A Client speaks to one server.
type Client struct {
	http      *http.Client
	base      *url.URL
	discovery *history.Client
}

// NewClient returns a client that has not yet spoken to the server.
func NewClient(config *rest.Config) (*Client, error) {
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	discovery, err := history.NewClient(config)
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(config)
	return &Client{client, base, discovery}, err
}

// Resources returns what the server serves.
func (c *Client) Resources(ctx context.Context) (history.Resources, error) {
	return c.discovery.Resources(ctx)
}

// Ask returns the report at one of the server's routes.
func Ask[T any](ctx context.Context, c *Client, route string, query url.Values) (*T, error) {
	report := new(T)
	err := c.do(ctx, call{method: http.MethodGet, path: route, query: query, accept: "application/json"}, report)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the server at %s is not keelson, or is an older one: check --context and --kubeconfig", c.base)
	}
	return report, err
}

type call struct {
	method, path, accept, contentType string
	query                             url.Values
	body                              []byte
}

// do decodes a success, or any response that is a trace. It returns another response as a StatusError.
func (c *Client) do(ctx context.Context, what call, into any) error {
	target := *c.base
	target.Path, target.RawPath, target.RawQuery = strings.TrimSuffix(target.Path, "/")+what.path, "", what.query.Encode()
	request, err := http.NewRequestWithContext(ctx, what.method, target.String(), bytes.NewReader(what.body))
	if err != nil {
		return err
	}
	request.Header.Set("Accept", what.accept)
	if what.contentType != "" {
		request.Header.Set("Content-Type", what.contentType)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the server: %w", err)
	}
	defer response.Body.Close()
	isTrace := response.Header.Get("Content-Type") == why.TraceMediaType
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized && !isTrace:
		return fmt.Errorf("the server at %s does not accept the kubeconfig's credentials", c.base)
	case code >= http.StatusMultipleChoices && !isTrace:
		data, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status says enough without it
		var status metav1.Status
		if json.Unmarshal(data, &status) != nil || status.Message == "" {
			status.Message = fmt.Sprintf("the server at %s answers %s: %.200s", c.base, response.Status, bytes.TrimSpace(data))
		}
		status.Code = int32(code)
		return &apierrors.StatusError{ErrStatus: status}
	case what.accept == why.TraceMediaType && !isTrace:
		return errNoTrace
	}
	if err := json.NewDecoder(response.Body).Decode(into); err != nil {
		return fmt.Errorf("cannot read the answer of %s: %w", c.base, err)
	}
	return nil
}

var errNoTrace = errors.New("the server cannot trace this write: it is not keelson, or an older one, or an extension server stores the kind")

// pathOf returns the path of an object, or of its collection if name is "". A namespace of "" is all of them.
func pathOf(r history.Resource, namespace, name string) (string, error) {
	at := path.Join("/apis", r.Group, r.Version)
	if r.Group == "" {
		at = "/api/" + r.Version
	}
	for _, segment := range []string{namespace, name} {
		if len(rest.IsValidPathSegmentName(segment)) > 0 {
			return "", fmt.Errorf("%q cannot be a name", segment)
		}
	}
	if r.Namespaced() && namespace != "" {
		at = path.Join(at, "namespaces", namespace)
	}
	return path.Join(at, r.Resource, name), nil
}

func (c *Client) get(ctx context.Context, r history.Resource, namespace, name string, into any) error {
	at, err := pathOf(r, namespace, name)
	if err != nil {
		return err
	}
	return c.do(ctx, call{method: http.MethodGet, path: at, accept: "application/json"}, into)
}

const (
	wholeObjects = "application/json"
	onlyMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// list returns a resource's objects, which it reads in pages.
func list[T any](ctx context.Context, c *Client, r history.Resource, namespace, accept string) (items []T, err error) {
	at, err := pathOf(r, namespace, "")
	if err != nil {
		return nil, err
	}
	query := url.Values{"limit": {"2000"}}
	for {
		var page struct {
			Metadata metav1.ListMeta
			Items    []T
		}
		if err := c.do(ctx, call{method: http.MethodGet, path: at, query: query, accept: accept}, &page); err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		if page.Metadata.Continue == "" {
			return items, nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}
