// Package lifecycle holds the controllers without which objects never finish
// their lives: those of kube-controller-manager that need no node.
//
// Each writes as the service account that its counterpart has on a real cluster.
// Those writes are not authorized, but admission sees who makes them.
package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// fieldManager is the name under which the controllers' fields are tracked.
const fieldManager = "kube-controller-manager"

// Config says which controllers run, and with what.
type Config struct {
	// Controllers are among those of Names.
	Controllers []string
	// RootCA is what kube-root-ca.crt holds.
	RootCA []byte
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

// Names returns the names of all the controllers.
func Names() (names []string) {
	for _, c := range controllers(Config{}) {
		names = append(names, c.name)
	}
	return names
}

// Select returns the controllers that the terms leave on, in order: "all", "none", a name, or "-" and a name.
func Select(on, terms []string) ([]string, error) {
	for _, term := range terms {
		name, off := strings.CutPrefix(term, "-")
		switch {
		case term == "all":
			on = Names()
		case term == "none":
			on = nil
		case !slices.Contains(Names(), name):
			return nil, fmt.Errorf("there is no controller %q: choose all, none or among %s", name, strings.Join(Names(), ", "))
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
