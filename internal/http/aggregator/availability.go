package aggregator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/keelson/keelson/internal/apis/apiregistration"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/observability/panics"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

const (
	// An extension server is looked at this often. After a failure the pause is the shortest, and doubles.
	longestPause, shortestPause = 30 * time.Second, 50 * time.Millisecond
	// It has probeTimeout in all to answer one of probeAttempts.
	probeTimeout, probeAttempts = 5 * time.Second, 5
)

// monitor keeps the backend's condition and documents current, until ctx ends.
func (b *backend) monitor(ctx context.Context) {
	defer b.route.Close()
	retry := shortestPause
	for ctx.Err() == nil {
		since, pause := b.Registry.Revision(), longestPause
		if b.inspect(ctx) {
			retry = shortestPause
		} else {
			pause, retry = retry, min(2*retry, longestPause)
		}
		b.Registry.AwaitMatch(ctx, since, pause, b.dependencies()...)
	}
}

// inspect reports whether all is well.
func (b *backend) inspect(ctx context.Context) bool {
	condition := b.diagnose(ctx)
	said, well := *b.documents(), condition.Status == registrationv1.ConditionTrue
	// Discovery comes first, so that whoever waits for the condition finds the group there.
	said.discovery = nil
	if well {
		said.discovery = b.discover(ctx)
	}
	if ctx.Err() != nil {
		return false
	}
	b.setDocuments(said)
	if err := b.report(ctx, b.registered, condition); err != nil {
		b.Log.Warn("cannot report an APIService's availability", "name", b.registered.Name, "error", err)
		return false
	}
	if !well {
		return false
	}
	if err := b.readOpenAPI(ctx, &said); err != nil && ctx.Err() == nil {
		b.Log.Info("an extension server's OpenAPI cannot be used", "name", b.registered.Name, "error", err)
	}
	b.setDocuments(said)
	return said.discovery != nil
}

// dependencies selects the Service and its endpoints.
func (b *backend) dependencies() []resource.Selection {
	service := b.registered.Spec.Service
	return []resource.Selection{
		{Resource: client.For[*corev1.Service](b.Registry).Resource(), Namespace: service.Namespace, Name: service.Name},
		{Resource: client.For[*discoveryv1.EndpointSlice](b.Registry).Resource(), Namespace: service.Namespace, Labels: egress.SlicesOf(service.Name)},
	}
}

// diagnose returns the Available condition.
func (b *backend) diagnose(ctx context.Context) apiregistration.Condition {
	failed := func(reason, format string, args ...any) apiregistration.Condition {
		return apiregistration.Condition{Status: registrationv1.ConditionFalse, Reason: reason, Message: fmt.Sprintf(format, args...)}
	}
	wanted := b.registered.Spec.Service
	named := fmt.Sprintf("service/%s in %q", wanted.Name, wanted.Namespace)
	service, err := client.For[*corev1.Service](b.Registry).GetCached(wanted.Namespace, wanted.Name)
	switch {
	case err != nil:
		return failed("ServiceAccessError", "%s cannot be checked due to: %v", named, err)
	case service == nil:
		return failed("ServiceNotFound", "%s is not present", named)
	case service.Spec.Type == corev1.ServiceTypeClusterIP:
		portName, listening := egress.PortName(service, *wanted.Port)
		switch slices, err := b.Resolver.Slices(service); {
		case !listening:
			return failed("ServicePortError", "%s is not listening on port %d", named, *wanted.Port)
		case err != nil:
			return failed("EndpointsAccessError", "%s cannot be checked due to: %v", named, err)
		case len(slices) == 0:
			return failed("EndpointsNotFound", "cannot find endpointslices for %s", named)
		case len(egress.ReadyAddresses(service, slices, portName)) == 0:
			return failed("MissingEndpoints", "endpointslices for %s have no addresses with port name %q", named, portName)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// Each attempt may find another endpoint. They go together, so that one which hangs does not use up the time.
	results := make(chan error, probeAttempts)
	for range probeAttempts {
		go func() {
			err := errors.New("the probe has panicked")
			defer func() { results <- err }()
			defer panics.Contain(ctx)
			err = b.probe(ctx)
		}()
	}
	passed := false
	for range probeAttempts {
		if err = <-results; err == nil {
			passed = true
			cancel()
		}
	}
	if !passed {
		return failed("FailedDiscoveryCheck", "%v", err)
	}
	return apiregistration.Condition{Status: registrationv1.ConditionTrue, Reason: "Passed", Message: "all checks passed"}
}

func (b *backend) probe(ctx context.Context) error {
	if b.broken != nil {
		return b.broken
	}
	location, err := b.locate(pathOf(b.groupVersion))
	if err != nil {
		return err
	}
	got, err := b.get(ctx, location, nil)
	if err == nil && (got.code < http.StatusOK || got.code >= http.StatusMultipleChoices) {
		err = fmt.Errorf("bad status from %v: %d", location, got.code)
	}
	if err != nil {
		return fmt.Errorf("failing or missing response from %v: %w", location, err)
	}
	return nil
}

// report sets the Available condition of an APIService, unless it has been replaced or its spec has changed.
func (a *Aggregator) report(ctx context.Context, of apiregistration.APIService, condition apiregistration.Condition) error {
	if current := a.snapshot().service(apiregistration.GroupVersionOf(of)); current == nil || apiregistration.Publishes(current, condition) {
		return nil
	}
	if condition.Status != "True" {
		a.Metrics.Unavailable(of.Name, condition.Reason)
	}
	_, err := a.services.Subresource("status").Update(ctx, "", of.Name, func(s apiregistration.APIService) error {
		if sameRegistration(s, of) {
			apiregistration.SetAvailable(s, a.Registry.Now(), condition)
		}
		return nil
	})
	if apierrors.IsNotFound(err) || ctx.Err() != nil {
		return nil
	}
	return err
}

// Availability says of each APIService, by name, whether it is available.
func (a *Aggregator) Availability() map[string]bool {
	available := map[string]bool{}
	for s := range a.snapshot().services.All() {
		available[s.Name] = apiregistration.Available(s).Status == "True"
	}
	return available
}
