package hosting

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/controllers/simulate"
	"github.com/keelson/keelson/internal/level"
)

// The least that a cluster can be limited to. Its own objects take about half.
const (
	leastBytes   = 2 << 20
	leastObjects = 400
)

func (f *fleet) kind() keelson.Kind[*Cluster] {
	return keelson.Kind[*Cluster]{
		GroupVersion: clusterKind().GroupVersion(), ClusterScoped: true,
		Default: setDefaults, Validate: f.validate, Columns: columns(f.options.Now),
		Subresources: append([]keelson.Subresource[*Cluster]{
			{Name: "kubeconfig", Serve: f.serveKubeconfig},
			{Name: "backup", Change: f.receiveBackup},
		}, f.testSubresources()...),
	}
}

func setDefaults(c *Cluster) {
	if release, err := level.ParseRelease(c.Spec.KubernetesVersion); err == nil {
		c.Spec.KubernetesVersion = release.String() // so that "latest" does not move with the host's
	}
}

func (f *fleet) validate(c, old *Cluster) (errs field.ErrorList) {
	for _, problem := range validation.IsDNS1123Label(c.Name) {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), c.Name, problem))
	}
	spec, at := &c.Spec, field.NewPath("spec")
	release, err := level.ParseRelease(spec.KubernetesVersion)
	if err != nil {
		errs = append(errs, field.Invalid(at.Child("kubernetesVersion"), spec.KubernetesVersion, err.Error()))
	}
	if _, err := simulate.Select(nil, spec.Simulate); err != nil {
		errs = append(errs, field.Invalid(at.Child("simulate"), spec.Simulate, err.Error()))
	}
	if spec.TTL != nil && spec.TTL.Duration <= 0 {
		errs = append(errs, field.Invalid(at.Child("ttl"), spec.TTL.Duration.String(), "must be positive"))
	}
	errs = append(errs, f.validateForTests(c, old)...)
	var before *Cluster
	var formerLimits Limits
	if old == nil {
		before, errs = f.validateOrigin(spec, at, errs)
	} else {
		before, formerLimits = old, old.Spec.Limits
		errs = append(errs, apivalidation.ValidateImmutableField(spec.From, old.Spec.From, at.Child("from"))...)
		errs = append(errs, apivalidation.ValidateImmutableField(spec.FromUID, old.Spec.FromUID, at.Child("fromUID"))...)
		errs = append(errs, apivalidation.ValidateImmutableField(spec.FromBackup, old.Spec.FromBackup, at.Child("fromBackup"))...)
	}
	if before != nil && err == nil {
		if least, _ := level.ParseRelease(before.Spec.KubernetesVersion); release < least {
			errs = append(errs, field.Invalid(at.Child("kubernetesVersion"), spec.KubernetesVersion, "its objects are of "+least.String()+", and cannot go back"))
		}
	}
	return append(errs, f.validateLimits(spec.Limits, formerLimits, at.Child("limits"))...)
}

// validateOrigin also returns the cluster that a new one is forked from, or nil.
func (f *fleet) validateOrigin(spec *ClusterSpec, at *field.Path, errs field.ErrorList) (*Cluster, field.ErrorList) {
	if spec.From == "" {
		return nil, errs
	}
	if spec.FromBackup {
		errs = append(errs, field.Forbidden(at.Child("fromBackup"), "may not be set together with from"))
	}
	origin, _ := f.find(spec.From)
	switch {
	case origin == nil, origin.UID != spec.FromUID:
		return nil, append(errs, field.NotFound(at.Child("from"), spec.From))
	case origin.Status.Phase == Failed:
		errs = append(errs, field.Invalid(at.Child("from"), spec.From, "that cluster has failed"))
	}
	return origin, errs
}

// validateLimits lets a limit stay above the host's, in case that has been lowered. The host's counts then.
func (f *fleet) validateLimits(limits, former Limits, at *field.Path) (errs field.ErrorList) {
	check := func(name string, value, was, least, most int64, format resource.Format) {
		show := func(n int64) *resource.Quantity { return resource.NewQuantity(n, format) }
		if value != was && value != 0 && (value < least || value > most) {
			errs = append(errs, field.Invalid(at.Child(name), show(value).String(), fmt.Sprintf("must be from %s to the host's limit, %s", show(least), show(most))))
		}
	}
	check("bytes", limits.bytes(), former.bytes(), leastBytes, f.options.MaxBytes, resource.BinarySI)
	check("objects", limits.Objects, former.Objects, leastObjects, f.options.MaxObjects, resource.DecimalSI)
	check("seats", limits.Seats, former.Seats, 1, f.options.MaxSeats, resource.DecimalSI)
	return errs
}

func (l Limits) bytes() int64 {
	if l.Bytes == nil {
		return 0
	}
	return l.Bytes.Value()
}

// admit fills in what a Cluster takes from its origin, its former self or the host, and asks for the right to fork.
func (f *fleet) admit(ctx context.Context, w keelson.Write) error {
	c, isCluster := w.Object.(*Cluster)
	if !isCluster || w.Subresource != "" {
		return nil
	}
	source, updating := w.Old.(*Cluster)
	if (!updating || source.DeletionTimestamp == nil) && !slices.Contains(c.Finalizers, finalizer) {
		c.Finalizers = append(c.Finalizers, finalizer)
	}
	if !updating && c.Spec.From != "" {
		source, _ = f.find(c.Spec.From)
		if source != nil && c.Spec.Simulate == nil {
			c.Spec.Simulate = slices.Clone(source.Spec.Simulate)
		}
		if source != nil && c.Spec.Flags == nil {
			c.Spec.Flags = slices.Clone(source.Spec.Flags)
		}
	}
	switch {
	case c.Spec.FromUID != "", source == nil:
	case updating:
		c.Spec.FromUID = source.Spec.FromUID
	default:
		c.Spec.FromUID = source.UID
	}
	if c.Spec.KubernetesVersion == "" {
		c.Spec.KubernetesVersion = f.site.Plane.Level().Release().String()
		if source != nil {
			c.Spec.KubernetesVersion = source.Spec.KubernetesVersion
		}
	}
	return f.authorizeFork(ctx, w)
}

// authorizeFork runs before validation too, so that a refusal does not tell whether the origin exists.
func (f *fleet) authorizeFork(ctx context.Context, w keelson.Write) error {
	c, isCluster := w.Object.(*Cluster)
	if !isCluster || w.Old != nil || c.Spec.From == "" {
		return nil
	}
	return f.site.Plane.Require(ctx, authorizer.AttributesRecord{
		User: w.User, ResourceRequest: true, Verb: "get", APIGroup: Group, APIVersion: Version, Resource: "clusters", Subresource: "kubeconfig", Name: c.Spec.From,
	})
}
