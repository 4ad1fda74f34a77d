// Command operator is a controller-runtime operator with a finalizer, owned objects and a webhook.
// It is here for its tests, which show what the packages keelsontest and testcluster do.
package main

import (
	"log"
	"log/slog"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func main() {
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	manager, err := newManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err == nil {
		err = manager.Start(ctrl.SetupSignalHandler())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func newManager(config *rest.Config, options ctrl.Options) (ctrl.Manager, error) {
	options.Scheme = newScheme()
	// A stale directory could seem to lack a host that it still has.
	options.Client.Cache = &client.CacheOptions{DisableFor: []client.Object{&corev1.ConfigMap{}}}
	manager, err := ctrl.NewManager(config, options)
	if err != nil {
		return nil, err
	}
	err = ctrl.NewWebhookManagedBy(manager, &Website{}).WithDefaulter(websiteRules{}).WithValidator(websiteRules{}).Complete()
	if err != nil {
		return nil, err
	}
	builder := ctrl.NewControllerManagedBy(manager).For(&Website{}).Owns(&corev1.ConfigMap{}).Owns(&batchv1.Job{}).Owns(&appsv1.Deployment{})
	return manager, builder.Complete(reconciler{manager.GetClient()})
}
