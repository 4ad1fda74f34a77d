package controlplane

import (
	"time"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Template returns a fork of the store without what tells one cluster from another: namespaces'
// UIDs, certificates and addresses. A server that starts from it has few bootstrap objects left to make.
func (c *ControlPlane) Template() (*mvcc.Store, error) {
	template, err := c.storage.store.Fork(time.Now)
	if err != nil {
		return nil, err
	}
	for _, res := range c.api.resources {
		group := res.GroupVersion.Group
		if !res.Stored() || group != "" && group != "networking.k8s.io" {
			continue
		}
		for _, entry := range client.Of[resource.Object](c.api.registry, res).Entries("", nil) {
			if _, err := template.Commit(mvcc.Write{Collection: res.Storage.Collection, Key: entry.Key, Expect: entry.Revision}); err != nil {
				return nil, err
			}
		}
	}
	return template, nil
}
