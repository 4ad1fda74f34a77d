package history

import (
	"bytes"
	"cmp"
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
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

// Server returns the server's URL.
func (c *Client) Server() string { return c.base.String() }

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
	at, err := r.ObjectPath(namespace, name)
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

// Unwrap lets apierrors tell the code.
func (r *refusal) Unwrap() error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: int32(r.code), Message: r.message}}
}

func hasCode(err error, code int) bool {
	var refused *refusal
	return errors.As(err, &refused) && refused.code == code
}

// A Call is one request. Its body is JSON unless ContentType says otherwise.
type Call struct {
	Method, Path, Accept, ContentType string
	Query                             url.Values
	Body                              []byte
}

func (c *Client) get(ctx context.Context, at, accept string, into any) error {
	return c.do(ctx, Call{Method: http.MethodGet, Path: at, Accept: accept}, into)
}

// do decodes the response to a call.
func (c *Client) do(ctx context.Context, call Call, into any) error {
	body, err := c.open(ctx, call)
	if err != nil {
		return err
	}
	defer body.Close()
	return c.Decode(call, body, into)
}

// open returns the body of the response, which must be of the kind that the call accepts, if it names one.
func (c *Client) open(ctx context.Context, call Call) (io.ReadCloser, error) {
	response, err := c.Send(ctx, call)
	if err != nil {
		return nil, err
	}
	err = c.Failure(response)
	otherKind := strings.Contains(call.Accept, "as=") && !strings.Contains(response.Header.Get("Content-Type"), "as=")
	if hasCode(err, http.StatusNotAcceptable) || err == nil && otherKind {
		err = errNotOffered
	}
	if err != nil {
		_ = response.Body.Close() // it was only read
		return nil, err
	}
	return response.Body, nil
}

// Send returns the response to a call, whatever its status. The caller closes its body.
func (c *Client) Send(ctx context.Context, call Call) (*http.Response, error) {
	target := *c.base
	target.Path, target.RawPath, target.RawQuery = strings.TrimSuffix(target.Path, "/")+call.Path, "", call.Query.Encode()
	request, err := http.NewRequestWithContext(ctx, call.Method, target.String(), bytes.NewReader(call.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", call.Accept)
	if call.Body != nil {
		request.Header.Set("Content-Type", cmp.Or(call.ContentType, "application/json"))
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the server: %w", err)
	}
	return response, nil
}

// Failure returns nil for a success, and otherwise what the server says.
func (c *Client) Failure(response *http.Response) error {
	switch response.StatusCode {
	case http.StatusOK, http.StatusCreated:
		return nil
	case http.StatusUnauthorized:
		return fmt.Errorf("the server at %s does not accept the kubeconfig's credentials", c.base)
	}
	data, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status says enough without it
	var status metav1.Status
	if json.Unmarshal(data, &status) != nil || status.Message == "" {
		status.Message = fmt.Sprintf("the server at %s answers %s: %.4096s", c.base, response.Status, bytes.TrimSpace(data))
	}
	return &refusal{response.StatusCode, status.Message}
}

// Decode reads the JSON that answers a call.
func (c *Client) Decode(call Call, body io.Reader, into any) error {
	if err := json.NewDecoder(body).Decode(into); err != nil {
		return fmt.Errorf("cannot read the answer of %s to %s: %w", c.base, call.Path, err)
	}
	return nil
}
