package server

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/http/openapi"
	"github.com/keelson/keelson/internal/registry"
)

// Extension is what a Go program adds to a server, or takes away.
type Extension struct {
	// Kinds has the rows of each kind's versions.
	Kinds [][]*registry.Resource
	// WithoutBuiltIns serves only those. The server still keeps its own roles and flow schemas.
	WithoutBuiltIns bool
	// Delegate is the main server, which then authenticates and authorizes.
	Delegate *rest.Config
	// ReadyChecks are further checks of /readyz, by name.
	ReadyChecks map[string]func(context.Context) error
}

// addOwnRows appends the program's rows, with their versions in order of preference.
func (s *Server) addOwnRows() error {
	var own []*registry.Resource
	for _, versions := range s.config.Extension.Kinds {
		if err := openapi.DescribeGoTypes(versions); err != nil {
			return err
		}
		for _, res := range versions {
			builtIn := slices.ContainsFunc(s.rows, func(other *registry.Resource) bool { return other.GroupVersion.Group == res.GroupVersion.Group })
			if builtIn || slices.ContainsFunc(own, func(other *registry.Resource) bool {
				return other.GroupVersion == res.GroupVersion && (other.Plural == res.Plural || other.Kind == res.Kind)
			}) {
				return fmt.Errorf("the kind %s of %s is declared twice, or in a built-in group", res.Kind, res.GroupVersion)
			}
			own = append(own, res)
		}
	}
	slices.SortStableFunc(own, func(a, b *registry.Resource) int {
		return version.CompareKubeAwareVersionStrings(b.GroupVersion.Version, a.GroupVersion.Version)
	})
	s.rows = append(s.rows, own...)
	if s.config.Extension.WithoutBuiltIns {
		// The namespaces are the main server's.
		s.config.Admission.Disable = append(slices.Clip(s.config.Admission.Disable), "NamespaceLifecycle")
	}
	return nil
}

// delegate has the main server judge tokens and requests, and trusts the proxies and client authorities that it publishes.
func (s *Server) delegate(ctx context.Context) error {
	main := s.config.Extension.Delegate
	if main == nil {
		return nil
	}
	published, err := readTrust(ctx, main)
	if err != nil {
		return fmt.Errorf("cannot read whom the main server trusts (%w): bind the Role extension-apiserver-authentication-reader in kube-system", err)
	}
	who, what := &s.config.Authentication, &s.config.Authorization
	who.Webhook.Delegate, what.Webhook.Delegate, what.Modes = main, main, []string{"Webhook"}
	proxy := &who.FrontProxy
	for key, into := range map[string]*[]string{
		"allowed-names": &proxy.AllowedNames, "username-headers": &proxy.UsernameHeaders, "uid-headers": &proxy.UIDHeaders,
		"group-headers": &proxy.GroupHeaders, "extra-headers-prefix": &proxy.ExtraPrefixes,
	} {
		if list := published["requestheader-"+key]; list != "" {
			if err := json.Unmarshal([]byte(list), into); err != nil {
				return fmt.Errorf("the main server's requestheader-%s: %w", key, err)
			}
		}
	}
	for key, into := range map[string]*[]*x509.Certificate{"client-ca-file": &who.ClientCAs, "requestheader-client-ca-file": &proxy.CAs} {
		if published[key] == "" {
			continue
		}
		cas, err := cert.ParseCertsPEM([]byte(published[key]))
		if err != nil {
			return fmt.Errorf("the main server's %s: %w", key, err)
		}
		*into = slices.Concat(*into, cas)
	}
	return nil
}

// readTrust waits a little for the ConfigMap, which a main server writes soon after it starts.
func readTrust(ctx context.Context, main *rest.Config) (map[string]string, error) {
	client, err := egress.NewReviewer(main, "/api/v1/namespaces/"+metav1.NamespaceSystem+"/configmaps/extension-apiserver-authentication")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for {
		var published corev1.ConfigMap
		if err = client.Fetch(ctx, &published); !apierrors.IsNotFound(err) {
			return published.Data, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// ownReadyChecks returns the program's checks, in the order of their names.
func (s *Server) ownReadyChecks() (checks []healthCheck) {
	for _, name := range slices.Sorted(maps.Keys(s.config.Extension.ReadyChecks)) {
		checks = append(checks, healthCheck{name, func() error {
			ctx, cancel := context.WithTimeout(s.running, 5*time.Second)
			defer cancel()
			return s.config.Extension.ReadyChecks[name](ctx)
		}})
	}
	return checks
}
