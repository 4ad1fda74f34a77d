package main

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keelson/keelson/keelsontest"
)

// inBubble runs the server and the operator on synctest's clock, which jumps ahead whenever all are waiting.
func inBubble(t *testing.T, test func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := clusterOf(t, keelsontest.Start(t, keelsontest.Options{
			CRDs: []string{"config"}, Webhooks: []string{"config"}, Manifests: []string{"config/rbac.yaml"}, InMemory: true,
		}))
		c.runOperator()
		test(t, c)
	})
}

func TestBacksOffThroughAnHourOfErrors(t *testing.T) {
	inBubble(t, func(t *testing.T, c *cluster) {
		broken := keelsontest.Fault{Match: keelsontest.Match{User: operator, Name: "directory"}, Code: http.StatusInternalServerError}
		lift := c.Inject(t, broken)
		site := c.createSite("default", "blog")
		time.Sleep(time.Hour)
		if tries := c.Hits(t, broken); tries < 10 || tries > 40 {
			t.Errorf("it tried %d times in an hour", tries)
		}
		lift()
		time.Sleep(20 * time.Minute) // the longest back-off is 1,000 s
		c.refresh(site)
		if site.Status.PublishedGeneration != 1 {
			t.Errorf("the status is %+v", site.Status)
		}
	})
}

func TestConvergesThroughRandomFaultsAndARestart(t *testing.T) {
	inBubble(t, func(t *testing.T, c *cluster) {
		c.AwaitQuiet(t, 0)
		calm := c.Inject(t, keelsontest.Fault{Match: keelsontest.Match{User: operator}, Probability: 0.3})
		c.Inject(t, keelsontest.Fault{Match: keelsontest.Match{User: operator}, Lag: 2 * time.Second})
		for i := range 10 {
			c.createSite("default", fmt.Sprint("site-", i))
		}
		time.Sleep(3 * time.Second)
		end := c.Outage(t)
		time.Sleep(time.Minute)
		c.Restart()
		end()
		time.Sleep(time.Minute)
		calm()
		time.Sleep(time.Hour)
		if hosts := c.data("websites", "directory"); len(hosts) != 10 {
			t.Errorf("the directory has %v", hosts)
		}
	})
}
