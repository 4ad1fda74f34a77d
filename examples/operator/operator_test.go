package main

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson/keelson/keelsontest"
)

func TestWebhookDefaultsAndValidates(t *testing.T) {
	c := newCluster(t)
	site := c.createSite("default", "blog")
	if site.Spec.Host != "blog.default.example.com" {
		t.Errorf("the host is %q", site.Spec.Host)
	}
	site.Spec.Host = "other.example.com"
	if err := c.Update(t.Context(), site); err == nil || !strings.Contains(err.Error(), "cannot change") {
		t.Errorf("changing the host gives %v", err)
	}
}

func TestSecondReconcileWritesNothing(t *testing.T) {
	c := newCluster(t)
	site := c.createSite("default", "blog")
	for _, want := range []int{4, 0} {
		c.ClearRequests()
		c.must(c.reconcile(site))
		if writes := c.Requests(keelsontest.Match{User: operator, Verbs: keelsontest.Writes()}); len(writes) != want {
			t.Errorf("want %d writes, got %v", want, writes)
		}
	}
}

func TestFinalizerHoldsUntilTheDirectoryIsWritten(t *testing.T) {
	c := newCluster(t)
	site := c.createSite("default", "blog")
	c.must(c.reconcile(site))
	c.must(c.Delete(t.Context(), site))

	lift := c.Inject(t, keelsontest.Fault{Match: keelsontest.Match{User: operator, Name: "directory"}, Code: http.StatusServiceUnavailable})
	if err := c.reconcile(site); !apierrors.IsServiceUnavailable(err) || !c.refresh(site) {
		t.Fatalf("the site was let go with its host in the directory (%v)", err)
	}
	lift()
	c.must(c.reconcile(site))
	c.Settle(t) // for the garbage collector
	if page, hosts := c.data("default", "blog"), c.data("websites", "directory"); c.refresh(site) || page != nil || len(hosts) > 0 {
		t.Errorf("left behind: the site, or the page %v, or the hosts %v", page, hosts)
	}
}

func TestNamespaceFinishesDeleting(t *testing.T) {
	c := newCluster(t)
	c.runOperator()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team"}}
	c.must(c.Create(t.Context(), namespace))
	c.awaitPublished(c.createSite("team", "blog"))
	c.must(c.Delete(t.Context(), namespace))
	c.await("the namespace to go", func() bool { return !c.refresh(namespace) })
	if hosts := c.data("websites", "directory"); len(hosts) > 0 {
		t.Errorf("the directory still has %v", hosts)
	}
}

func TestOutlastsConflictsAndASlowServer(t *testing.T) {
	c := newCluster(t)
	status := keelsontest.Match{Resource: "websites/status"}
	c.Inject(t, keelsontest.Fault{Match: status, Code: http.StatusConflict, Times: 3})
	c.Inject(t, keelsontest.Fault{Match: keelsontest.Match{User: operator, Resource: "configmaps"}, Delay: 10 * time.Millisecond})
	c.runOperator()
	c.awaitPublished(c.createSite("default", "blog"))
	if tries := c.Requests(status); len(tries) < 3 || tries[2].Code != http.StatusConflict {
		t.Errorf("the status was written by %v", tries)
	}
}

func TestCatchesUpAfterLosingItsWatches(t *testing.T) {
	c := newCluster(t)
	c.runOperator()
	c.awaitPublished(c.createSite("default", "first"))
	c.DropWatches()
	c.awaitPublished(c.createSite("default", "second"))

	// The operator is kept from watching while a site is made, and then finds the history gone.
	watches := keelsontest.Match{User: operator, Verbs: []string{"watch"}}
	lift := c.Inject(t, keelsontest.Fault{Match: watches, Delay: time.Hour})
	c.DropWatches()
	site := c.createSite("default", "third")
	c.Compact()
	lift()
	c.awaitPublished(site)
}

func TestDeletionIsStampedByTheClock(t *testing.T) {
	c := newCluster(t)
	clock := clocktesting.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	c.SetClock(clock)
	site := c.createSite("default", "blog")
	c.must(c.reconcile(site))
	clock.Step(48 * time.Hour)
	c.must(c.Delete(t.Context(), site))
	c.refresh(site)
	if site.DeletionTimestamp.Sub(site.CreationTimestamp.Time) != 48*time.Hour {
		t.Errorf("the site lived from %v to %v", site.CreationTimestamp, site.DeletionTimestamp)
	}
}

func TestOperatorCannotReadSecrets(t *testing.T) {
	c := newCluster(t)
	err := c.manager.GetAPIReader().List(t.Context(), &corev1.SecretList{})
	if !apierrors.IsForbidden(err) {
		t.Errorf("listing secrets gives %v", err)
	}
}

// kubectl and helm take the same file.
func TestKubeconfigShowsOnlyThisTestsSites(t *testing.T) {
	c := newCluster(t)
	c.createSite("default", "own")
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig(t))
	c.must(err)
	reader, err := client.New(config, client.Options{Scheme: c.Scheme()})
	c.must(err)
	var sites WebsiteList
	c.must(reader.List(t.Context(), &sites))
	if !slices.EqualFunc(sites.Items, []string{"own"}, func(site Website, name string) bool { return site.Name == name }) {
		t.Errorf("the sites are %v", sites.Items)
	}
}
