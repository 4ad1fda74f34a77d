// Package explain asks a running server why, and prints the answers for people.
package explain

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/http/why"
	"github.com/keelson/keelson/internal/storage/history"
)

// A Client speaks to one server, over the connection that the commands of the history use.
type Client struct{ *history.Client }

// NewClient returns a client that has not yet spoken to the server.
func NewClient(config *rest.Config) (*Client, error) {
	client, err := history.NewClient(config)
	return &Client{client}, err
}

// Ask returns the report at one of the server's routes.
func Ask[T any](ctx context.Context, c *Client, route string, query url.Values) (*T, error) {
	report := new(T)
	err := c.do(ctx, history.Call{Method: http.MethodGet, Path: route, Query: query, Accept: wholeObjects}, report)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the server at %s is not keelson, or is an older one: check --context and --kubeconfig", c.Server())
	}
	return report, err
}

// do decodes a success, or any response that is a trace.
func (c *Client) do(ctx context.Context, call history.Call, into any) error {
	response, err := c.Send(ctx, call)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.Header.Get("Content-Type") != why.TraceMediaType {
		if err := c.Failure(response); err != nil {
			return err
		}
		if call.Accept == why.TraceMediaType {
			return errNoTrace
		}
	}
	return c.Decode(call, response.Body, into)
}

var errNoTrace = errors.New("the server cannot trace this write: it is not keelson, or an older one, or an extension server stores the kind")

func (c *Client) get(ctx context.Context, r history.Resource, namespace, name string, into any) error {
	at, err := r.ObjectPath(namespace, name)
	if err != nil {
		return err
	}
	return c.do(ctx, history.Call{Method: http.MethodGet, Path: at, Accept: wholeObjects}, into)
}

const (
	wholeObjects = "application/json"
	onlyMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// list returns a resource's objects, which it reads in pages.
func list[T any](ctx context.Context, c *Client, r history.Resource, namespace, accept string) (items []T, err error) {
	at, err := r.ListPath(namespace)
	if err != nil {
		return nil, err
	}
	query := url.Values{"limit": {"2000"}}
	for {
		var page struct {
			Metadata metav1.ListMeta
			Items    []T
		}
		if err := c.do(ctx, history.Call{Method: http.MethodGet, Path: at, Query: query, Accept: accept}, &page); err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		if page.Metadata.Continue == "" {
			return items, nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}
