package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// finalizer holds a Website until its host has left the directory, which it cannot own.
const finalizer = "example.com/directory"

// A reconciler keeps each Website's page in a ConfigMap that it owns, and its host in the ConfigMap websites/directory.
// It also owns the Job and the Deployment of a Website that has an image.
type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	site := &Website{}
	if err := r.Get(ctx, req.NamespacedName, site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if site.DeletionTimestamp != nil {
		return ctrl.Result{}, r.withdraw(ctx, site)
	}
	return ctrl.Result{}, r.publish(ctx, site)
}

func (r reconciler) publish(ctx context.Context, site *Website) error {
	if controllerutil.AddFinalizer(site, finalizer) {
		if err := r.Update(ctx, site); err != nil {
			return err
		}
	}
	page := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, page, func() error {
		page.Data = map[string]string{"index.html": site.Spec.Page}
		return ctrl.SetControllerReference(site, page, r.Scheme())
	})
	if err != nil {
		return err
	}
	err = r.editDirectory(ctx, func(hosts map[string]string) { hosts[site.Spec.Host] = client.ObjectKeyFromObject(site).String() })
	if err != nil {
		return err
	}
	phase, err := r.serve(ctx, site)
	status := WebsiteStatus{PublishedGeneration: site.Generation, Phase: phase}
	if err != nil || site.Status == status {
		return err
	}
	site.Status = status
	return r.Status().Update(ctx, site)
}

func (r reconciler) withdraw(ctx context.Context, site *Website) error {
	if !controllerutil.RemoveFinalizer(site, finalizer) {
		return nil
	}
	if err := r.editDirectory(ctx, func(hosts map[string]string) { delete(hosts, site.Spec.Host) }); err != nil {
		return err
	}
	return client.IgnoreNotFound(r.Update(ctx, site))
}

func (r reconciler) editDirectory(ctx context.Context, edit func(hosts map[string]string)) error {
	directory := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "websites", Name: "directory"}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, directory, func() error {
		if directory.Data == nil {
			directory.Data = map[string]string{}
		}
		edit(directory.Data)
		return nil
	})
	return err
}
