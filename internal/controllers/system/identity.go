package system

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"log/slog"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
)

const (
	identityLabel = "apiserver.kubernetes.io/identity"
	component     = "kube-apiserver"
	identityLife  = time.Hour
)

// Identity keeps the Lease that says that a server runs on this host, and deletes those that have lapsed, until ctx ends.
func Identity(ctx context.Context, reg *registry.Registry, host string, log *slog.Logger) {
	leases, name := client.For[*coordinationv1.Lease](reg), IdentityName(host)
	holder := name + "_" + string(uuid.NewUUID())
	renew := func(lease *coordinationv1.Lease) error {
		lease.Namespace, lease.Name = metav1.NamespaceSystem, name
		lease.Labels = labels.Merge(lease.Labels, labels.Set{identityLabel: component, corev1.LabelHostname: host})
		lease.Spec = coordinationv1.LeaseSpec{
			HolderIdentity: &holder, LeaseDurationSeconds: ptr.To(int32(identityLife / time.Second)), RenewTime: ptr.To(metav1.NewMicroTime(reg.Now())),
		}
		return nil
	}
	ticker := time.NewTicker(10 * time.Second)
	defer ticker.Stop()
	for {
		_, err := leases.Update(ctx, metav1.NamespaceSystem, name, renew)
		if lease := new(coordinationv1.Lease); apierrors.IsNotFound(err) && renew(lease) == nil {
			_, err = leases.Create(ctx, lease)
		}
		if err = errors.Join(err, deleteLapsed(ctx, leases, reg.Now())); err != nil && ctx.Err() == nil {
			log.Warn("cannot keep the identity leases", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// IdentityName is kube-apiserver's, so that a server that takes its place on a host takes over its Lease.
func IdentityName(host string) string {
	var text []byte
	for _, part := range []string{host, component} {
		text = append(binary.BigEndian.AppendUint16(text, uint16(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return "apiserver-" + strings.ToLower(base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(sum[:16]))
}

func deleteLapsed(ctx context.Context, leases client.Client[*coordinationv1.Lease], now time.Time) error {
	all, err := leases.List(ctx, metav1.NamespaceSystem, labels.SelectorFromSet(labels.Set{identityLabel: component}))
	errs := []error{err}
	for _, lease := range all {
		life := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
		if renewed := lease.Spec.RenewTime; renewed == nil || renewed.Add(life).Before(now) {
			err := leases.Delete(ctx, lease.Namespace, lease.Name, *metav1.NewRVDeletionPrecondition(lease.ResourceVersion))
			errs = append(errs, client.IgnoreLostRace(err))
		}
	}
	return errors.Join(errs...)
}
