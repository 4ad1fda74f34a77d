package main

import (
	"context"
	"fmt"
	"hash/crc32"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const servers = 2

// The phases of a Website that has an image.
const (
	checking   = "Checking"
	rollingOut = "RollingOut"
	serving    = "Serving"
	degraded   = "Degraded"
)

// serve has a Job check the site's image, and then rolls that out. It returns the site's phase.
func (r reconciler) serve(ctx context.Context, site *Website) (phase string, _ error) {
	if site.Spec.Image == "" {
		return "", nil
	}
	job, err := r.check(ctx, site)
	switch {
	case err != nil:
		return "", err
	case job.Status.Failed > 0:
		return degraded, nil
	case job.Status.Succeeded == 0:
		return checking, nil
	}
	deployment, err := r.deploy(ctx, site)
	return phaseOf(deployment), err
}

// check returns the Job for the site's image, which it creates if there is none.
func (r reconciler) check(ctx context.Context, site *Website) (*batchv1.Job, error) {
	name := fmt.Sprintf("%s-check-%x", site.Name, crc32.ChecksumIEEE([]byte(site.Spec.Image)))
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: name}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, job, func() error {
		if job.UID == "" {
			job.Spec.BackoffLimit = new(int32(0))
			job.Spec.Template.Spec = corev1.PodSpec{
				RestartPolicy: corev1.RestartPolicyNever,
				Containers:    []corev1.Container{{Name: "check", Image: site.Spec.Image, Args: []string{"--check"}}},
			}
		}
		return ctrl.SetControllerReference(site, job, r.Scheme())
	})
	return job, err
}

func (r reconciler) deploy(ctx context.Context, site *Website) (*appsv1.Deployment, error) {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, deployment, func() error {
		spec := &deployment.Spec
		if deployment.UID == "" {
			labels := map[string]string{"example.com/website": site.Name}
			spec.Replicas, spec.Selector, spec.Template.Labels = new(int32(servers)), &metav1.LabelSelector{MatchLabels: labels}, labels
			spec.Template.Spec.Containers = []corev1.Container{{Name: "server"}}
		}
		spec.Template.Spec.Containers[0].Image = site.Spec.Image
		return ctrl.SetControllerReference(site, deployment, r.Scheme())
	})
	return deployment, err
}

func phaseOf(deployment *appsv1.Deployment) string {
	status := deployment.Status
	if status.ObservedGeneration != deployment.Generation {
		return rollingOut
	}
	var progress string
	for _, c := range status.Conditions {
		if c.Type == appsv1.DeploymentProgressing {
			progress = c.Reason
		}
	}
	switch {
	case status.Replicas == servers && status.UpdatedReplicas == servers && status.AvailableReplicas == servers:
		return serving
	case progress == "ProgressDeadlineExceeded" || progress == "NewReplicaSetAvailable":
		return degraded
	}
	return rollingOut
}
