package server

import (
	"context"
	"errors"
	"slices"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// NewTemplate returns a store for Config.Template. It has the bootstrap objects that are the same in every
// standalone server with default settings, as its controllers leave them. Making those is most of a start.
func NewTemplate(ctx context.Context) (*mvcc.Store, error) {
	config := StandaloneDefaults()
	config.Port, config.Lifecycle = 0, []string{"clusterrole-aggregation"}
	s, err := Start(ctx, config)
	if err != nil {
		return nil, err
	}
	err = wait.PollUntilContextCancel(ctx, time.Millisecond, true, func(context.Context) (bool, error) {
		schemas, err := registry.For[*flowcontrolv1.FlowSchema](s.registry).ListCached("")
		return !slices.ContainsFunc(schemas, func(f *flowcontrolv1.FlowSchema) bool { return len(f.Status.Conditions) == 0 }), err
	})
	if err := errors.Join(err, s.Settle(ctx), s.Close()); err != nil {
		return nil, err
	}
	template, err := s.store.Fork(time.Now)
	if err != nil {
		return nil, err
	}
	// These groups hold what tells one cluster from another: namespaces' UIDs, certificates and addresses.
	for _, res := range s.rows {
		if group := res.GroupVersion.Group; !res.Stored() || group != "" && group != "networking.k8s.io" {
			continue
		}
		for _, entry := range registry.Of[registry.Object](s.registry, res).Entries("", nil) {
			if _, err := template.Commit(mvcc.Write{Collection: res.Storage.Collection, Key: entry.Key, Expect: entry.Revision}); err != nil {
				return nil, err
			}
		}
	}
	return template, nil
}
