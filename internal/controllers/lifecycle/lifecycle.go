// Package lifecycle holds the controllers without which objects never finish
// their lives: those of kube-controller-manager that need no node.
//
// Each writes as the service account that its counterpart has on a real cluster.
// Those writes are not authorized, but admission sees who makes them.
package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// fieldManager is the name under which the controllers' fields are tracked.
const fieldManager = "kube-controller-manager"

// These two hand out credentials, which a test may want to do itself. So they run only when named, and are no part of "all".
const (
	CSRSigning   = "csr-signing"
	TokenSecrets = "service-account-token"
)

// Issuers returns the names of those two.
func Issuers() []string { return []string{CSRSigning, TokenSecrets} }

// Config says which controllers run, and with what.
type Config struct {
	// Controllers are among those of Names and Issuers.
	Controllers []string
	// RootCA returns what kube-root-ca.crt holds.
	RootCA func() []byte
	// Signer returns the CA of CSRSigning, and SignLegacyToken is for TokenSecrets.
	Signer          func() (*pki.Pair, error)
	SignLegacyToken func(ctx context.Context, account *corev1.ServiceAccount, secret string) (string, error)
}

type controller struct {
	name     string
	register func(*workqueue.Manager)
}

func controllers(config Config) []controller {
	return []controller{
		{"service-account", registerServiceAccounts},
		{"root-ca", func(m *workqueue.Manager) { registerRootCA(m, config.RootCA) }},
		{"clusterrole-aggregation", registerRoleAggregation},
		{"garbage-collector", registerGarbageCollector},
		{"namespace", registerNamespaceDeleter},
		{"volume-protection", registerVolumeProtection},
		{"resource-quota", registerQuotaStatus},
		{CSRSigning, func(m *workqueue.Manager) { registerSigning(m, config.Signer) }},
		{TokenSecrets, func(m *workqueue.Manager) { registerTokenSecrets(m, config) }},
	}
}

// Register adds the chosen controllers to a manager.
func Register(m *workqueue.Manager, config Config) {
	for _, c := range controllers(config) {
		if slices.Contains(config.Controllers, c.name) {
			c.register(m)
		}
	}
}

// Names returns the names of the controllers that "all" stands for.
func Names() (names []string) {
	for _, c := range controllers(Config{}) {
		if !slices.Contains(Issuers(), c.name) {
			names = append(names, c.name)
		}
	}
	return names
}

// Select returns the controllers that the terms leave on, in order: "all", "none", a name, or "-" and a name.
func Select(on, terms []string) ([]string, error) {
	for _, term := range terms {
		name, off := strings.CutPrefix(term, "-")
		switch {
		case term == "all":
			on = append(Names(), slices.DeleteFunc(slices.Clone(on), func(name string) bool { return !slices.Contains(Issuers(), name) })...)
		case term == "none":
			on = nil
		case !slices.Contains(append(Names(), Issuers()...), name):
			return nil, fmt.Errorf("there is no controller %q: choose all, none or among %s", name, strings.Join(append(Names(), Issuers()...), ", "))
		default:
			on = slices.DeleteFunc(slices.Clone(on), func(other string) bool { return other == name })
			if !off {
				on = append(on, name)
			}
		}
	}
	return on, nil
}

// clientAs returns a client of a built-in resource that writes as a service account of kube-system.
func clientAs[T resource.Object](m *workqueue.Manager, account string) client.Client[T] {
	return client.For[T](m.Registry).WithFieldManager(fieldManager).As(account)
}

// dynamicClientAs is clientAs for any resource.
func dynamicClientAs(m *workqueue.Manager, r *resource.Resource, account string) client.Client[resource.Object] {
	return client.Of[resource.Object](m.Registry, r).WithFieldManager(fieldManager).As(account)
}
