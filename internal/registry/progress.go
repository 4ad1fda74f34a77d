package registry

import (
	"context"
	"sync"

	"github.com/keelson/keelson/internal/resource"
)

// inProgress holds the creates and updates that have not ended, by scope, so
// that one can wait for those of a namespace and for no others.
type inProgress struct {
	mu sync.Mutex
	// newest heads the list of each scope that has a write in progress.
	newest map[writeScope]*pendingWrite
}

// A writeScope is a namespace, or else the collection of a cluster-scoped resource.
type writeScope struct{ namespace, collection string }

func scopeOf(r *resource.Resource, namespace string) writeScope {
	if r.Namespaced {
		return writeScope{namespace: namespace}
	}
	return writeScope{collection: r.Storage.Collection}
}

type pendingWrite struct {
	owner        *inProgress
	scope        writeScope
	older, newer *pendingWrite
	// ended is made only if someone waits.
	ended chan struct{}
}

func (p *inProgress) begin(req *resource.Request) *pendingWrite {
	w := &pendingWrite{owner: p, scope: scopeOf(req.Resource, req.Namespace)}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.newest == nil {
		p.newest = map[writeScope]*pendingWrite{}
	}
	w.older = p.newest[w.scope]
	if w.older != nil {
		w.older.newer = w
	}
	p.newest[w.scope] = w
	return w
}

func (w *pendingWrite) end() {
	p := w.owner
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.older != nil {
		w.older.newer = w.newer
	}
	switch {
	case w.newer != nil:
		w.newer.older = w.older
	case w.older != nil:
		p.newest[w.scope] = w.older
	default:
		delete(p.newest, w.scope)
	}
	if w.ended != nil {
		close(w.ended)
	}
}

func (p *inProgress) await(ctx context.Context, scope writeScope) error {
	var begun []chan struct{}
	p.mu.Lock()
	for w := p.newest[scope]; w != nil; w = w.older {
		if w.ended == nil {
			w.ended = make(chan struct{})
		}
		begun = append(begun, w.ended)
	}
	p.mu.Unlock()
	for _, ended := range begun {
		select {
		case <-ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// AwaitWrites returns once every create and update that this server had begun in a namespace has been
// stored or refused. It delays none of them. A hook or an admission plugin must not call it.
func (reg *Registry) AwaitWrites(ctx context.Context, namespace string) error {
	return reg.writes.await(ctx, writeScope{namespace: namespace})
}

// AwaitClusterWrites is AwaitWrites for the objects of a cluster-scoped resource.
func (reg *Registry) AwaitClusterWrites(ctx context.Context, r *resource.Resource) error {
	return reg.writes.await(ctx, scopeOf(r, ""))
}
