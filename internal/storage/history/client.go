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
	"slices"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// A Client reads histories from one server, and undoes changes there. It does without client-go's discovery, which links every typed client.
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
	at, err := r.objectPath(namespace, name)
	if err != nil {
		return nil, err
	}
	var h History
	err = c.get(ctx, at, MediaType, &h)
	if hasCode(err, http.StatusForbidden) {
		return nil, fmt.Errorf("%w (a history needs both get and watch)", err)
	} else if errors.Is(err, errNotOffered) {
		return nil, c.errNoHistory(ctx, r)
	}
	return &h, err
}

// errNoHistory says why the server does not offer the history of a resource.
func (c *Client) errNoHistory(ctx context.Context, r Resource) error {
	var info struct{ GitVersion string }
	if c.get(ctx, "/version", "application/json", &info) == nil && strings.HasSuffix(info.GitVersion, "+keelson") {
		return fmt.Errorf("%s has no history of %s: an extension server stores them, or that keelson is older than this one", c.base, r)
	}
	return c.errNotKeelson()
}

func (c *Client) errNotKeelson() error {
	return fmt.Errorf("the server at %s is not keelson, and keeps no history: check --context and --kubeconfig", c.base)
}

var errNotOffered = errors.New("the server does not offer that representation")

// A refusal is an answer that is no success.
type refusal struct {
	code    int
	message string
}

func (r *refusal) Error() string { return Printable(r.message) }

func hasCode(err error, code int) bool {
	var refused *refusal
	return errors.As(err, &refused) && refused.code == code
}

// A call is one request. Its body is JSON.
type call struct {
	method, path, accept string
	query                url.Values
	body                 []byte
}

func (c *Client) get(ctx context.Context, at, accept string, into any) error {
	return c.do(ctx, call{method: http.MethodGet, path: at, accept: accept}, into)
}

// do decodes the response to a call.
func (c *Client) do(ctx context.Context, call call, into any) error {
	body, err := c.open(ctx, call)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(into); err != nil {
		return fmt.Errorf("cannot read the answer of %s to %s: %w", c.base, call.path, err)
	}
	return nil
}

// open returns the body of the response, which must be of the kind that the call accepts, if it names one.
func (c *Client) open(ctx context.Context, call call) (io.ReadCloser, error) {
	target := *c.base
	target.Path, target.RawPath, target.RawQuery = strings.TrimSuffix(target.Path, "/")+call.path, "", call.query.Encode()
	request, err := http.NewRequestWithContext(ctx, call.method, target.String(), bytes.NewReader(call.body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", call.accept)
	if call.body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the server: %w", err)
	}
	if err := c.failureOf(response, call.accept); err != nil {
		_ = response.Body.Close() // it was only read
		return nil, err
	}
	return response.Body, nil
}

func (c *Client) failureOf(response *http.Response, accept string) error {
	code := response.StatusCode
	succeeded := code == http.StatusOK || code == http.StatusCreated
	switch {
	case code == http.StatusNotAcceptable,
		succeeded && strings.Contains(accept, "as=") && !strings.Contains(response.Header.Get("Content-Type"), "as="):
		return errNotOffered
	case succeeded:
		return nil
	case code == http.StatusUnauthorized:
		return fmt.Errorf("the server at %s does not accept the kubeconfig's credentials", c.base)
	}
	data, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status says enough without it
	var status metav1.Status
	if json.Unmarshal(data, &status) != nil || status.Message == "" {
		status.Message = fmt.Sprintf("the server at %s answers %s: %.4096s", c.base, response.Status, bytes.TrimSpace(data))
	}
	return &refusal{code, status.Message}
}
