package controlplane

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/egress"
)

// withDelegate returns the settings of an extension server: the main server reviews
// its tokens and requests, and it trusts the proxies and client CAs that the main server publishes.
func withDelegate(ctx context.Context, cfg config.Config, main *rest.Config) (config.Config, error) {
	published, err := readTrust(ctx, main)
	if err != nil {
		return cfg, fmt.Errorf("cannot read whom the main server trusts (%w): bind the Role extension-apiserver-authentication-reader in kube-system", err)
	}
	cfg.Authentication.Webhook.Delegate = main
	cfg.Authorization.Webhook.Delegate, cfg.Authorization.Modes = main, []string{"Webhook"}
	proxy := &cfg.Authentication.FrontProxy
	for key, into := range map[string]*[]string{
		"allowed-names": &proxy.AllowedNames, "username-headers": &proxy.UsernameHeaders, "uid-headers": &proxy.UIDHeaders,
		"group-headers": &proxy.GroupHeaders, "extra-headers-prefix": &proxy.ExtraPrefixes,
	} {
		if list := published["requestheader-"+key]; list != "" {
			if err := json.Unmarshal([]byte(list), into); err != nil {
				return cfg, fmt.Errorf("the main server's requestheader-%s: %w", key, err)
			}
		}
	}
	for key, into := range map[string]*[]*x509.Certificate{"client-ca-file": &cfg.Authentication.ClientCAs, "requestheader-client-ca-file": &proxy.CAs} {
		if published[key] == "" {
			continue
		}
		cas, err := cert.ParseCertsPEM([]byte(published[key]))
		if err != nil {
			return cfg, fmt.Errorf("the main server's %s: %w", key, err)
		}
		*into = slices.Concat(*into, cas)
	}
	return cfg, nil
}

// readTrust waits a little for the ConfigMap, which a main server writes soon after it starts.
func readTrust(ctx context.Context, main *rest.Config) (map[string]string, error) {
	reviewer, err := egress.NewReviewer(main, "/api/v1/namespaces/"+metav1.NamespaceSystem+"/configmaps/extension-apiserver-authentication")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for {
		var published corev1.ConfigMap
		if err = reviewer.Fetch(ctx, &published); !apierrors.IsNotFound(err) {
			return published.Data, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(50 * time.Millisecond):
		}
	}
}
