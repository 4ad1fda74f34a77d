// Package lifecycle holds the controllers without which objects never finish
// their lives: those of kube-controller-manager that need no node.
//
// They run in turn on one goroutine. Each round hands them the store's events
// since the last, so they keep no copy of the objects, and a round that
// finds nothing new proves that nothing is left to do.
package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/store"
)

// manager is the name under which the controllers' fields are tracked.
const manager = "kube-controller-manager"

// Config is what the controllers are made from.
type Config struct {
	Registry *registry.Registry
	Log      *slog.Logger
	// RootCA is what kube-root-ca.crt holds.
	RootCA []byte
	// Inherited says that other controllers have tended these objects, as in a fork.
	Inherited bool
}

// A controller does what a round calls for. If it fails, its next round is a whole one.
type controller func(ctx context.Context, r *round) error

// A round is what has happened since a controller last ran.
type round struct {
	// whole says that anything may have changed, and events is then empty.
	whole  bool
	events []*store.Event
	// rows has a row for each stored collection that is served.
	rows map[string]*registry.Resource
}

// touches reports whether any of the resources may have changed.
func (r *round) touches(resources ...*registry.Resource) bool {
	return r.whole || slices.ContainsFunc(r.events, func(e *store.Event) bool {
		return slices.ContainsFunc(resources, func(row *registry.Resource) bool { return row.Storage.Collection == e.Collection })
	})
}

type listing struct {
	name string
	make func(Config) controller
}

func listings() []listing {
	return []listing{
		{"service-account", defaultServiceAccounts},
		{"root-ca", rootCAs},
		{"clusterrole-aggregation", aggregatedRoles},
		{"garbage-collector", garbageCollector},
		{"namespace", namespaceDeleter},
		{"volume-protection", volumeProtection},
		{"resource-quota", quotaStatus},
	}
}

// Names returns the names of all the controllers.
func Names() (names []string) {
	for _, l := range listings() {
		names = append(names, l.name)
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
			if on = slices.DeleteFunc(slices.Clone(on), func(other string) bool { return other == name }); !off {
				on = append(on, name)
			}
		}
	}
	return on, nil
}

// A Runner runs some of the controllers.
type Runner struct {
	config  Config
	running []*running
	// settling takes the callers of Settle.
	settling chan chan error

	seen  int64
	table *registry.Table
	rows  map[string]*registry.Resource
}

type running struct {
	name string
	sync controller
	// err is that of the last round. Before the first, it stands for all that has not been seen.
	err error
}

// New returns a runner of the named controllers.
func New(config Config, names []string) *Runner {
	r := &Runner{config: config, settling: make(chan chan error)}
	for _, l := range listings() {
		if slices.Contains(names, l.name) {
			r.running = append(r.running, &running{l.name, l.make(config), errors.New("not run yet")})
		}
	}
	return r
}

// Run works until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	const retryAfter = time.Second
	var callers []chan error
	if store := r.config.Registry.Store(); r.config.Inherited {
		// The first round reads everything and seldom finds work, so it lets the first requests go ahead.
		const giveWay = 20 * time.Millisecond
		select {
		case <-ctx.Done():
		case <-time.After(giveWay):
		case <-store.Advanced(store.Revision()):
		case caller := <-r.settling:
			callers = append(callers, caller)
		}
	}
	var retry <-chan time.Time
	for failedToo := true; ctx.Err() == nil; {
		err := r.round(ctx, failedToo)
		if err != nil && retry == nil && ctx.Err() == nil {
			r.config.Log.Warn("a lifecycle controller will try again", "error", err)
			retry = time.After(retryAfter)
		}
		moved := r.config.Registry.Store().Advanced(r.seen)
		if r.config.Registry.Store().Revision() == r.seen {
			for _, caller := range callers {
				caller <- err
			}
			callers = nil
		}
		select {
		case <-ctx.Done():
		case <-moved:
			failedToo = len(callers) > 0
		case <-retry:
			failedToo, retry = true, nil
		case caller := <-r.settling:
			failedToo, callers = true, append(callers, caller)
		}
	}
	for _, caller := range callers {
		caller <- ctx.Err()
	}
}

// Settle returns once the controllers have nothing left to do, or with what keeps them from doing it.
func (r *Runner) Settle(ctx context.Context) error {
	answer := make(chan error, 1)
	for asking := r.settling; ; asking = nil {
		select {
		case asking <- answer:
		case err := <-answer:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// round runs each controller once. One whose last round failed waits, unless failedToo is set.
func (r *Runner) round(ctx context.Context, failedToo bool) error {
	g := r.config.Registry
	events, revision, complete := g.Store().Since(r.seen)
	if table := g.Table(); table != r.table {
		r.table, r.rows, complete = table, storedRows(table), false
	}
	r.seen = revision
	var errs []error
	for _, c := range r.running {
		if c.err == nil && complete {
			c.err = c.sync(ctx, &round{events: events, rows: r.rows})
		} else if c.err == nil || failedToo {
			c.err = c.sync(ctx, &round{whole: true, rows: r.rows})
		}
		if c.err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", c.name, c.err))
		}
	}
	return errors.Join(errs...)
}

// storedRows prefers, for each collection, the version that needs no conversion.
func storedRows(table *registry.Table) map[string]*registry.Resource {
	rows := map[string]*registry.Resource{}
	for _, row := range table.Rows() {
		if collection := row.Storage.Collection; row.Stored() && (rows[collection] == nil || !row.Storage.Encoding.Converts) {
			rows[collection] = row
		}
	}
	return rows
}

func client[T registry.Object](config Config) registry.Client[T] {
	return registry.For[T](config.Registry).Managing(manager)
}

// raced drops the errors that only say that someone else wrote first. Their write brings another round.
func raced(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
