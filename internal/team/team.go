// Package team is the client's side of handing a server to others: their kubeconfigs, and the rotation of the server's own keys.
//
// A user's certificate comes from an ordinary CertificateSigningRequest, so the key never leaves the machine of whoever
// adds the user, and the rights to do so are ordinary ones. It is valid only while its record, a Secret, exists: see authn.RevocablePrefix.
package team

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/host"
	"github.com/keelson/keelson/internal/request"
)

// A Client acts on one server.
type Client struct {
	rest *rest.RESTClient
	host string
}

// NewClient returns a client of the server that a configuration leads to.
func NewClient(config *rest.Config) (*Client, error) {
	client, err := egress.NewRESTClient(config)
	return &Client{client, config.Host}, err
}

// exchange sends an object, or nothing if that is nil, and decodes the answer.
func exchange[T any](ctx context.Context, r *rest.Request, sent *T) (*T, error) {
	if sent != nil {
		body, err := json.Marshal(sent)
		if err != nil {
			return nil, err
		}
		r = r.SetHeader("Content-Type", "application/json").Body(body)
	}
	result := r.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	answer := new(T)
	return answer, json.Unmarshal(body, answer)
}

func (c *Client) connection(ctx context.Context, r *rest.Request) (*request.Connection, error) {
	connection, err := exchange[request.Connection](ctx, r, nil)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%s is not keelson, or is an older one", c.host)
	}
	return connection, err
}

// Rotate replaces one of the server's credentials. It returns the administrator's new kubeconfig, if there is one.
func (c *Client) Rotate(ctx context.Context, what string, overlap time.Duration) ([]byte, error) {
	next, err := c.connection(ctx, c.rest.Verb(http.MethodPost).AbsPath(request.RotateRoute).Param("what", what).Param("overlap", overlap.String()))
	if err != nil || next.AdminKey == "" {
		return nil, err
	}
	admin := &pki.Pair{CertPEM: []byte(next.AdminCertificate), KeyPEM: []byte(next.AdminKey)}
	next.Server = c.host
	return host.Kubeconfig("keelson", "keelson-admin", *next, admin)
}

// addressFor returns the URL for someone else's kubeconfig.
func (c *Client) addressFor(given, external string) string {
	own, err := url.Parse(c.host)
	if err != nil {
		return cmp.Or(given, external)
	}
	if address, _ := netip.ParseAddr(own.Hostname()); address.IsLoopback() || own.Hostname() == "localhost" {
		return cmp.Or(given, external)
	}
	return cmp.Or(given, c.host)
}
