package main

import (
	"context"
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/testr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/keelson/keelson/keelsontest"
)

// operator is the user that config/rbac.yaml grants rights to, so every test also tests that file.
const operator = "system:serviceaccount:websites:operator"

// installed has the operator's manifests. Each test forks it.
var installed *keelsontest.Env

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	// The second handler sleeps until a millisecond after the last error, which in a synctest bubble is decades away.
	utilruntime.ErrorHandlers = utilruntime.ErrorHandlers[:1]
	var err error
	installed, err = keelsontest.New(keelsontest.Options{
		CRDs: []string{"config"}, Webhooks: []string{"config"}, Manifests: []string{"config/rbac.yaml"}, Simulate: []string{"all"},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer installed.Close()
	m.Run()
	if privileges, err := installed.Privileges(operator); err == nil && testing.Verbose() {
		fmt.Print("The tests' operator needed:\n", privileges)
	}
}

// A cluster is one test's server, and an administrator's client of it.
type cluster struct {
	*keelsontest.Env
	client.Client
	t       *testing.T
	manager ctrl.Manager
}

// newCluster returns a cluster in which the webhooks answer, and the controller does not run yet.
func newCluster(t *testing.T) *cluster {
	t.Parallel()
	return clusterOf(t, installed.Fork(t))
}

func clusterOf(t *testing.T, env *keelsontest.Env) *cluster {
	c := connect(t, env.Config(), env.ConfigFor(t, operator))
	c.Env = env
	c.ServeWebhooks(c.manager.GetWebhookServer().WebhookMux())
	return c
}

// connect makes the test's client, and the operator's manager.
func connect(t *testing.T, asAdmin, asOperator *rest.Config) *cluster {
	c := &cluster{t: t}
	var err error
	c.manager, err = newManager(asOperator, ctrl.Options{
		Logger:        testr.NewWithOptions(t, testr.Options{Verbosity: -1}),
		Metrics:       metrics.Options{BindAddress: "0"},
		WebhookServer: &keelsontest.WebhookServer[healthz.Checker]{},
		Controller:    config.Controller{SkipNameValidation: new(true)},
	})
	c.must(err)
	c.Client, err = client.New(asAdmin, client.Options{Scheme: c.manager.GetScheme()})
	c.must(err)
	return c
}

// runOperator starts the controller, until the test ends.
func (c *cluster) runOperator() {
	stopped := make(chan error)
	go func() { stopped <- c.manager.Start(c.t.Context()) }()
	c.t.Cleanup(func() { c.must(<-stopped) })
}

// reconcile calls the reconciler once, as the operator's user.
func (c *cluster) reconcile(site *Website) error {
	direct, err := client.New(c.ConfigFor(c.t, operator), client.Options{Scheme: c.Scheme()})
	c.must(err)
	_, err = reconciler{direct}.Reconcile(c.t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(site)})
	return err
}

func (c *cluster) createSite(namespace, name string) *Website {
	c.t.Helper()
	site := &Website{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: WebsiteSpec{Page: "hello"}}
	c.must(c.Create(c.t.Context(), site))
	return site
}

// refresh reads an object again, and reports whether it exists.
func (c *cluster) refresh(obj client.Object) bool {
	c.t.Helper()
	err := c.Get(c.t.Context(), client.ObjectKeyFromObject(obj), obj)
	c.must(client.IgnoreNotFound(err))
	return err == nil
}

// data is nil if there is no such ConfigMap.
func (c *cluster) data(namespace, name string) map[string]string {
	found := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	c.refresh(found)
	return found.Data
}

// await polls, for what the operator does in its own time.
func (c *cluster) await(what string, holds func() bool) {
	c.t.Helper()
	err := wait.PollUntilContextTimeout(c.t.Context(), 5*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		c.t.Fatalf("waiting for %s: %v", what, err)
	}
}

func (c *cluster) awaitPublished(site *Website) {
	c.t.Helper()
	c.await("the site to be published", func() bool { return c.refresh(site) && site.Status.PublishedGeneration == site.Generation })
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
