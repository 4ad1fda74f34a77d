package main

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson/keelson"
)

// newServingCluster returns a cluster whose clock stands still, and a site there that serves web:1.
func newServingCluster(t *testing.T) (*cluster, *clocktesting.FakeClock, *Website) {
	c := newCluster(t)
	clock := clocktesting.NewFakeClock(time.Now().Truncate(time.Second))
	c.SetClock(clock)
	c.runOperator()
	site := c.createSite("default", "blog")
	c.setImage(site, "web:1")
	c.awaitPhase(site, serving)
	return c, clock, site
}

func (c *cluster) setImage(site *Website, image string) {
	c.t.Helper()
	patch := client.MergeFrom(site.DeepCopyObject().(*Website))
	site.Spec.Image = image
	c.must(c.Patch(c.t.Context(), site, patch))
}

func (c *cluster) awaitPhase(site *Website, phase string) {
	c.t.Helper()
	c.await("the phase "+phase, func() bool {
		return c.refresh(site) && site.Status.PublishedGeneration == site.Generation && site.Status.Phase == phase
	})
}

// readyServers returns the site's Pods that are ready and have an image.
func (c *cluster) readyServers(image string) (ready []corev1.Pod) {
	c.t.Helper()
	c.Settle(c.t)
	var pods corev1.PodList
	c.must(c.List(c.t.Context(), &pods, client.HasLabels{"example.com/website"}))
	for _, pod := range pods.Items {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue && pod.Spec.Containers[0].Image == image {
				ready = append(ready, pod)
			}
		}
	}
	return ready
}

func (c *cluster) expectServers(image string, want int) {
	c.t.Helper()
	if got := len(c.readyServers(image)); got != want {
		c.t.Errorf("%d Pods serve %s, and not %d", got, image, want)
	}
}

func TestRolloutReplacesOneServerAtATime(t *testing.T) {
	c, clock, site := newServingCluster(t)
	c.SetPodRules(t, keelson.PodRule{Image: "web:2", Container: "server", ReadyAfterSeconds: 30})
	c.setImage(site, "web:2")
	c.awaitPhase(site, rollingOut)
	for replaced := range servers {
		c.expectServers("web:1", servers-replaced)
		c.expectServers("web:2", replaced)
		clock.Step(30 * time.Second)
	}
	c.expectServers("web:2", servers)
	c.awaitPhase(site, serving)
}

func TestImageThatFailsItsCheckIsNotRolledOut(t *testing.T) {
	c, _, site := newServingCluster(t)
	c.SetPodRules(t, keelson.PodRule{Container: "check", Outcome: "Exit", ExitCode: 2})
	c.setImage(site, "web:2")
	c.awaitPhase(site, degraded)
	c.expectServers("web:1", servers)
}

func TestCrashLoopLeavesTheOldServers(t *testing.T) {
	c, clock, site := newServingCluster(t)
	c.SetPodRules(t, keelson.PodRule{Image: "web:2", Container: "server", Outcome: "CrashLoop"})
	c.setImage(site, "web:2")
	c.awaitPhase(site, rollingOut)
	c.Settle(t)
	clock.Step(11 * time.Minute) // past the progress deadline
	c.expectServers("web:1", servers)
	c.awaitPhase(site, degraded)
}

func TestSiteRecoversFromALostNode(t *testing.T) {
	c, clock, site := newServingCluster(t)
	c.StopNode(t, c.readyServers("web:1")[0].Spec.NodeName)
	c.expectServers("web:1", servers-1)
	c.awaitPhase(site, degraded)
	clock.Step(5 * time.Minute) // until the Pod is evicted
	c.expectServers("web:1", servers)
	c.awaitPhase(site, serving)
}
