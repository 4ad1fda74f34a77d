package workloads

import (
	"strings"
	"testing"
	"time"
)

func TestStatefulSets(t *testing.T) {
	const db, claims = "statefulsets a/db", `"volumeClaimTemplates":[{"metadata":{"name":"data"},` + claimSpec + `}]`
	const first, second = `"db-578dd95df8"`, `"db-8485cf6d8c"`
	checkRules(t, map[string]func(*cluster){
		"Pods come in order, from the first ordinal": func(c *cluster) {
			c.Create(db, workload("db", `"replicas":2,"serviceName":"peers","ordinals":{"start":5}`))
			c.Expect("pods a/db-5", `"hostname":"db-5","subdomain":"peers"`, `pod-index":"5"`, `pod-name":"db-5"`, `"controller-revision-hash":`+first)
			setReady(c, true, c.ExpectCount(1, "pods a/")...)
			expectEvent(c, "SuccessfulCreate", "create Pod db-6 in StatefulSet db successful")
			setSpec(c, db, `"replicas":1`)
			c.Expect("pods a/db-6", gone)
		},
		"an update stops at the partition": func(c *cluster) {
			c.Create(db, workload("db", `"replicas":3,"updateStrategy":{"rollingUpdate":{"partition":2}}`))
			startAll(c)
			setImage(c, db, "app:2")
			c.Delete("pods a/db-0", background)
			startAll(c)
			c.ExpectCount(2, "pods a/", `"app:1"`, first)
			c.Expect(db, `"currentReplicas":2,"updatedReplicas":1,"currentRevision":`+first+`,"updateRevision":`+second)
			setSpec(c, db, `"revisionHistoryLimit":0,"updateStrategy":{"rollingUpdate":{"partition":0}}`)
			c.Expect("pods a/db-0", first)
			startAll(c)
			c.Expect(db, `"currentReplicas":3,"updatedReplicas":3,"currentRevision":`+second)
			c.ExpectCount(1, "controllerrevisions a/")
		},
		"under OnDelete nothing is replaced": func(c *cluster) {
			c.Create(db, workload("db", `"replicas":2,"podManagementPolicy":"Parallel","updateStrategy":{"type":"OnDelete"}`))
			setReady(c, true, c.ExpectCount(2, "pods a/")...)
			setImage(c, db, "app:2")
			exit(c, 1, c.ExpectCount(2, "pods a/", first)...)
			startAll(c)
			c.Expect(db, `"updatedReplicas":2,"currentRevision":`+first)
		},
		"a revision that is spelled otherwise starts no update": func(c *cluster) {
			c.Create("controllerrevisions a/db-old", `"metadata":{"labels":{"app":"db"}},"revision":4,"data":{"spec":{"template":{"$patch":"replace",
				"metadata":{"creationTimestamp":null,"labels":{"app":"db"}},"spec":{"automountServiceAccountToken":false,"nodeSelector":{"pool":"shared"},
				"containers":[{"name":"main","image":"app:1","imagePullPolicy":"IfNotPresent","terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File"}],
				"dnsPolicy":"ClusterFirst","restartPolicy":"Always","schedulerName":"default-scheduler","securityContext":{},"terminationGracePeriodSeconds":30}}}}`)
			c.Create(db, workload("db"))
			c.Expect(db, `"updateRevision":"db-old"`)
		},
		"claims follow the retention policy": func(c *cluster) {
			c.Create(db, workload("db", `"replicas":3`, claims))
			startAll(c)
			c.Expect("pods a/db-2", `"claimName":"data-db-2"`)
			setSpec(c, db, `"replicas":2`)
			c.ExpectCount(3, "persistentvolumeclaims a/data-db-", `"app":"db"`, "!ownerReferences")
			setSpec(c, db, `"replicas":1,"persistentVolumeClaimRetentionPolicy":{"whenScaled":"Delete","whenDeleted":"Delete"}`)
			c.Expect("persistentvolumeclaims a/data-db-1", gone)
			c.Delete(db, background)
			c.Expect("persistentvolumeclaims a/data-db-0", gone)
			c.ExpectCount(1, "persistentvolumeclaims a/")
		},
	})
}

func TestDaemonSets(t *testing.T) {
	const agent = "daemonsets a/agent"
	start := func(c *cluster, spec ...string) {
		c.Fill(3, "nodes d", `"metadata":{"labels":{"pool":"shared"}}`)
		c.Create(agent, workload("agent", spec...))
		startAll(c)
	}
	on := func(node string) string { return `"key":"metadata.name","operator":"In","values":["` + node + `"]` }
	checkRules(t, map[string]func(*cluster){
		"it follows the nodes": func(c *cluster) {
			start(c)
			c.ExpectCount(1, "pods a/", on("d0"), `"pod-template-generation":"1"`, "node.kubernetes.io/unschedulable")
			c.Patch("nodes d0", `{"metadata":{"labels":null}}`)
			setSpec(c, "nodes d1", `"taints":[{"key":"k","effect":"NoSchedule"}]`)
			c.Create("nodes d3", `"metadata":{"labels":{"pool":"shared"}}`)
			c.ExpectCount(0, "pods a/", on("d0"))
			c.Expect(agent, `"currentNumberScheduled":2,"numberMisscheduled":1,"desiredNumberScheduled":2,"numberReady":1`)
			setSpec(c, "nodes d1", `"taints":[{"key":"k","effect":"NoExecute"}]`)
			c.ExpectCount(0, "pods a/", on("d1"))
		},
		"its hash is kube-controller-manager's": func(c *cluster) {
			c.Create(agent, strings.Replace(workload("agent"), "shared", "daemonset-update", 1))
			c.Expect("controllerrevisions a/agent-67fd995487", `"controller-revision-hash":"67fd995487"`, `"$patch":"replace"`, `"revision":1`)
		},
		"an update takes one node at a time, the unready first": func(c *cluster) {
			start(c)
			setReady(c, false, c.Matching("pods a/", on("d2"))...)
			setImage(c, agent, "app:2")
			c.ExpectCount(1, "pods a/", `"app:2"`, on("d2"))
			c.ExpectCount(2, "pods a/", `"app:1"`)
			startAll(c)
			c.Expect(agent, `"updatedNumberScheduled":3,"numberAvailable":3`)
		},
		"a surge keeps the old Pod until the new one is available": func(c *cluster) {
			start(c, `"updateStrategy":{"rollingUpdate":{"maxSurge":2,"maxUnavailable":0}}`)
			setSpec(c, agent, `"minReadySeconds":10`)
			c.Step(time.Minute)
			setImage(c, agent, "app:2")
			setReady(c, true, c.ExpectCount(2, "pods a/", `"app:2"`)...)
			c.Expect(agent, `"numberAvailable":3`, "!updatedNumberScheduled")
			c.Step(10 * time.Second)
			c.ExpectCount(1, "pods a/", `"app:1"`)
			c.ExpectCount(3, "pods a/", `"app:2"`)
		},
		"a Pod that fails again is replaced after a wait": func(c *cluster) {
			start(c)
			for range 2 {
				exit(c, 1, c.ExpectCount(1, "pods a/", on("d0"), `!"Failed"`)...)
			}
			c.ExpectCount(1, "pods a/", `"Failed"`)
			c.Step(time.Second)
			c.ExpectCount(1, "pods a/", on("d0"), `"Pending"`)
		},
	})
}
