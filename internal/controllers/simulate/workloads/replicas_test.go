package workloads

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/resource"
)

// The hashes are those that kube-controller-manager 1.34 gives.
const web, firstVersion = "deployments a/web", "replicasets a/web-55f8bbd8b7"

func TestReplicaSets(t *testing.T) {
	const rs = "replicasets a/web"
	checkRules(t, map[string]func(*cluster){
		"it adopts what it selects, and releases what it no longer does": func(c *cluster) {
			c.Create("pods a/stray", barePod("web"))
			c.Create("pods b/elsewhere", barePod("web"))
			c.Create(rs, workload("web", `"replicas":2`))
			c.Expect("pods a/stray", `"kind":"ReplicaSet"`, `"controller":true`)
			c.Expect("pods b/elsewhere", "!ownerReferences")
			expectEvent(c, "SuccessfulCreate", "Created pod: "+nameOf(c.ExpectCount(1, "pods a/web-")[0]), `"component":"replicaset-controller"`)
			c.Patch("pods a/stray", `{"metadata":{"labels":{"app":"debug"}}}`)
			c.Expect("pods a/stray", "!ownerReferences")
			c.ExpectCount(2, "pods a/web-")
		},
		"the unready go first, and then the cheap": func(c *cluster) {
			c.Create(rs, workload("web", `"replicas":3`))
			pods := c.Matching("pods a/")
			setReady(c, true, pods[0], pods[2])
			c.Patch(pods[0], `{"metadata":{"annotations":{"controller.kubernetes.io/pod-deletion-cost":"-1"}}}`)
			setSpec(c, rs, `"replicas":2`)
			c.Expect(pods[1], gone)
			setSpec(c, rs, `"replicas":1`)
			c.Expect(pods[0], gone)
		},
		"a Pod is available after minReadySeconds": func(c *cluster) {
			c.Create(rs, workload("web", `"minReadySeconds":60`))
			startAll(c)
			c.Step(59 * time.Second)
			c.Expect(rs, `"readyReplicas":1`, "!availableReplicas")
			c.Step(time.Second)
			c.Expect(rs, `"availableReplicas":1`)
		},
		"a refusal is reported, counted and tried again": func(c *cluster) {
			var attempts atomic.Int32
			c.Admit(func(a *resource.Attributes) error {
				if !isPodCreate(a) {
					return nil
				}
				attempts.Add(1)
				return errors.New("no room")
			})
			c.Create(web, workload("web", `"replicas":400`))
			c.Expect(web, `"type":"ReplicaFailure","status":"True"`, `"reason":"FailedCreate"`, "no room")
			c.ExpectCount(1, "events a/", `"reason":"FailedCreate"`, `!"count":1,`)
			if attempts.Load() > 100 {
				c.Errorf("there were %d attempts", attempts.Load())
			}
			c.Admit(func(*resource.Attributes) error { return nil })
			c.Expect(web, `"updatedReplicas":400`, "!ReplicaFailure")
			// Of a flood, nine Events stand alone, and the rest are combined until 25 have been recorded.
			c.ExpectCount(10, "events a/", "SuccessfulCreate")
			c.ExpectCount(1, "events a/", "(combined from similar events): Created pod: ", `"count":16,`)
		},
		"a ReplicationController replaces a Pod that has failed, and keeps it": func(c *cluster) {
			c.Create("replicationcontrollers a/web", `"spec":{`+template("web")+`}`)
			exit(c, 1, c.ExpectCount(1, "pods a/")...)
			c.ExpectCount(2, "pods a/", `"kind":"ReplicationController"`)
			c.Expect("replicationcontrollers a/web", `"status":{"replicas":1,"fullyLabeledReplicas":1,"observedGeneration":1}`)
		},
	})
}

func TestDeployments(t *testing.T) {
	start := func(c *cluster, spec ...string) {
		c.Create(web, workload("web", spec...))
		startAll(c)
	}
	expectSizes := func(c *cluster, old, fresh int) {
		c.Helper()
		c.ExpectCount(old, "pods a/", `"app:1"`)
		c.ExpectCount(fresh, "pods a/", `"app:2"`)
	}
	limits := func(surge, unavailable int) string {
		return fmt.Sprintf(`"strategy":{"rollingUpdate":{"maxSurge":%d,"maxUnavailable":%d}}`, surge, unavailable)
	}
	checkRules(t, map[string]func(*cluster){
		"it becomes available": func(c *cluster) {
			start(c, `"replicas":3`)
			c.Expect(firstVersion, `"pod-template-hash":"55f8bbd8b7"`, `/desired-replicas":"3"`, `/max-replicas":"4"`, `/revision":"1"`)
			c.Expect(web, `"generation":1`, `/revision":"1"`, `"availableReplicas":3`, `"reason":"MinimumReplicasAvailable"`,
				`"reason":"NewReplicaSetAvailable","message":"ReplicaSet \"web-55f8bbd8b7\" has successfully progressed."`)
			expectEvent(c, "ScalingReplicaSet", "Scaled up replica set web-55f8bbd8b7 from 0 to 3")
		},
		"a rollout keeps to its limits, and is scaled in proportion": func(c *cluster) {
			start(c, `"replicas":6`, limits(2, 1))
			setImage(c, web, "app:2")
			expectSizes(c, 5, 3)
			setSpec(c, web, `"replicas":11`)
			expectSizes(c, 8, 5)
			startAll(c)
			expectSizes(c, 0, 11)
		},
		"an undo reuses the ReplicaSet, and history is trimmed": func(c *cluster) {
			start(c, `"revisionHistoryLimit":1`)
			for _, image := range []string{"app:2", "app:1"} {
				setImage(c, web, image)
				startAll(c)
			}
			c.Expect(firstVersion, `/revision":"3"`, `/revision-history":"1"`, `"availableReplicas":1`)
			setImage(c, web, "app:3")
			startAll(c)
			c.ExpectCount(2, "replicasets a/", `!"app:2"`)
			c.ExpectCount(2, "replicasets a/")
		},
		"a pause holds a rollout and its deadline, but not scaling": func(c *cluster) {
			start(c)
			setSpec(c, web, `"paused":true`)
			setImage(c, web, "app:2")
			setSpec(c, web, `"replicas":2`)
			c.Step(time.Hour)
			expectSizes(c, 2, 0)
			c.Expect(web, `"reason":"DeploymentPaused"`)
			setSpec(c, web, `"paused":false`)
			c.Step(599 * time.Second)
			c.Expect(web, `"reason":"ReplicaSetUpdated"`)
			c.Step(time.Second)
			c.Expect(web, `"reason":"ProgressDeadlineExceeded"`, "has timed out progressing.")
		},
		"Recreate waits for the old Pods to end": func(c *cluster) {
			c.Create(web, `"spec":{"strategy":{"type":"Recreate"},"selector":{"matchLabels":{"app":"web"}},`+template("web", `"nodeName":"n1"`)+`}`)
			startAll(c)
			setImage(c, web, "app:2")
			expectSizes(c, 1, 0)
			c.Expect(web, `"reason":"NewReplicaSetAvailable"`)
			exit(c, 0, c.ExpectCount(1, "pods a/", "deletionTimestamp")...)
			c.ExpectCount(1, "pods a/", `"app:2"`)
		},
		"a name that is taken is a collision": func(c *cluster) {
			c.Create(firstVersion, workload("other", `"replicas":0`))
			start(c)
			c.Expect(web, `"collisionCount":1`, `"availableReplicas":1`)
		},
		"a successor adopts the ReplicaSet": func(c *cluster) {
			start(c)
			pods := c.List("pods a/")
			c.Delete(web, orphan)
			c.Expect(firstVersion, "!ownerReferences")
			c.Create(web, workload("web"))
			c.Expect(web, `"availableReplicas":1`, "!collisionCount")
			c.ExpectCount(1, pods[0])
		},
	})
}
