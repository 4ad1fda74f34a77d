package workloads

import (
	"testing"

	"github.com/keelson/keelson/internal/controllers/controllertest"
	"github.com/keelson/keelson/internal/level"
)

func TestGatesOfLaterReleases(t *testing.T) {
	c := controllertest.StartAt(t, level.At(37), registerAll)
	c.Create("statefulsets a/db", workload("db", `"replicas":5,"updateStrategy":{"rollingUpdate":{"maxUnavailable":2}}`, `"podManagementPolicy":"Parallel"`))
	startAll(c)
	setImage(c, "statefulsets a/db", "app:2")
	c.ExpectCount(2, "pods a/db-", `"app:2"`)
	startAll(c)
	c.ExpectCount(5, "pods a/db-", `"app:2"`)

	c.Create(web, `"spec":{"selector":{"matchLabels":{"app":"web"}},`+template("web", `"nodeName":"n1"`)+`}`)
	c.Delete(c.ExpectCount(1, "pods a/web-")[0], background)
	c.Expect(web, `"terminatingReplicas":1`)

	c.Create("jobs a/work", jobSpec())
	c.Expect("jobs a/work", "startTime")
	setSpec(c, "jobs a/work", `"suspend":true`)
	c.Expect("jobs a/work", "JobSuspended", "!startTime")
}
