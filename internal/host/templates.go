package host

import (
	"context"
	"sync"
	"time"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Templates makes each release's template once. A template never changes. The zero value is ready for use.
type Templates struct {
	once sync.Map // of level.Release to func() (*mvcc.Store, error)
}

// Of returns what NewTemplate does.
func (t *Templates) Of(release level.Release) (*mvcc.Store, error) {
	once, _ := t.once.LoadOrStore(release, sync.OnceValues(func() (*mvcc.Store, error) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		return NewTemplate(ctx, release)
	}))
	return once.(func() (*mvcc.Store, error))()
}
