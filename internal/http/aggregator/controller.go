package aggregator

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/apis/apiregistration"
	"github.com/keelson/keelson/internal/registry/client"
)

const (
	retryAfter = time.Second
	// roundGap lets a burst of changes, such as a chart's definitions, be dealt with in a few rounds.
	roundGap = 10 * time.Millisecond
)

// Run keeps the local APIServices, and a monitor for each of the others, until ctx ends.
func (a *Aggregator) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	monitors, started := map[*backend]context.CancelFunc{}, false
	definitions := client.For[*apiextensionsv1.CustomResourceDefinition](a.Registry).Resource()
	for ctx.Err() == nil {
		since, e := a.Registry.Revision(), a.snapshot()
		for b, stop := range monitors {
			if e.backends[b.groupVersion] != b {
				stop()
				delete(monitors, b)
			}
		}
		for _, b := range e.backends {
			if monitors[b] == nil {
				lifetime, stop := context.WithCancel(ctx)
				monitors[b] = stop
				running.Go(func() { b.monitor(lifetime) })
			}
		}
		timeout := time.Duration(0)
		if err := a.keepLocal(ctx, e, !started); err == nil {
			started = true
		} else if ctx.Err() == nil {
			a.Log.Warn("the local APIServices are not up to date", "error", err)
			timeout = retryAfter
		}
		a.Registry.AwaitChange(ctx, since, timeout, a.services.Resource(), definitions)
		select {
		case <-ctx.Done():
		case <-time.After(roundGap):
		}
	}
}

// keepLocal gives each group version of custom resources an APIService, and removes those that are left over.
// It leaves alone one that has no ManagedLabel, and puts right those of the built-in resources only when starting.
func (a *Aggregator) keepLocal(ctx context.Context, e *snapshot, starting bool) error {
	set, fixed := a.Registry.Served(), a.Registry.BuiltIn()
	var errs []error
	for _, group := range set.Groups {
		for _, version := range group.Versions {
			if gv := version.GroupVersion; e.services[gv] == nil && fixed.Version(gv) == nil {
				_, err := a.services.Create(ctx, apiregistration.NewLocal(gv, apiregistration.ManagedAlways))
				errs = append(errs, err)
			}
		}
	}
	for gv, s := range e.services {
		managed := s.Labels[apiregistration.ManagedLabel]
		kept := managed == apiregistration.ManagedAlways || managed == apiregistration.ManagedOnStart && starting
		switch {
		case kept && set.Version(gv) == nil:
			errs = append(errs, a.services.Delete(ctx, "", s.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(s.UID))}))
		case kept && (s.Spec.Service != nil || priorityIn(s) != apiregistration.PriorityOf(gv)):
			errs = append(errs, a.restore(ctx, gv, s))
		case s.Spec.Service == nil && !publishes(s, apiregistration.Local()):
			errs = append(errs, a.report(ctx, s, apiregistration.Local()))
		}
	}
	// Losing a race means that there has been a change, which brings another round.
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool {
		return err == nil || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err)
	})...)
}

func (a *Aggregator) restore(ctx context.Context, gv schema.GroupVersion, seen apiregistration.APIService) error {
	_, err := a.services.Update(ctx, "", seen.Name, func(s apiregistration.APIService) error {
		if s.ResourceVersion == seen.ResourceVersion {
			s.Spec = apiregistration.NewLocal(gv, "").Spec
		}
		return nil
	})
	return err
}

func priorityIn(s apiregistration.APIService) apiregistration.Priority {
	return apiregistration.Priority{Group: s.Spec.GroupPriorityMinimum, Version: s.Spec.VersionPriority}
}
