package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// A scenario is a step whose cost should not depend on how many objects there are.
type scenario struct {
	label string
	// size is the smaller number of objects, and steps how many steps are measured, both at full scale.
	size, steps int
	// prepare fills a new server, and returns the step.
	prepare func(s *server, size int) (step func(n int) error)
}

// proportion measures each scenario on one server with N objects, and on another with 10 N.
func (b *bench) proportion(ctx context.Context) (table, error) {
	figures := table{{"", "N", "among N", "among 10 N", "ratio"}}
	for _, c := range []scenario{
		{"create and delete a RoleBinding, and get a Pod", 2000, 1000, amongBindings},
		{"create and delete a Pod under a quota, among Pods", 1000, 500, underQuota},
		{"create a CRD, and list its objects", 100, 60, amongDefinitions},
		{"create a CRD, and list its objects, among owned Pods", 2000, 150, amongOwnedPods},
		{"delete an owner, until its dependent has gone, among owned Pods", 2000, 500, collectingAmongOwnedPods},
		{"resume a kubelet's watch, after as many writes", 1000, 3000, resumingWatches},
	} {
		size, steps := b.count(c.size), b.count(c.steps)
		var costs [2]figure
		for i, size := range []int{size, 10 * size} {
			err := b.with(ctx, embedded, func(s *server) {
				s.prepareWithControllers()
				step, warmUp := c.prepare(s, size), steps/10+1
				s.parallel(1, 0, upTo(warmUp), step)
				s.pause(s.span(time.Second)) // for the controllers to finish with what filled the server
				costs[i] = s.metered(c.label, func() int { return s.parallel(1, warmUp, upTo(steps), step) })
			})
			if err != nil {
				return nil, err
			}
		}
		ratio := missing
		if costs[0].value > 0 {
			ratio = hundredths(costs[1].value / costs[0].value)
		}
		figures = append(figures, []string{c.label, rounded(float64(size)), costs[0].String(), costs[1].String(), ratio})
	}
	return figures, nil
}

// prepareWithControllers is prepare, and then a restart with the lifecycle controllers.
func (s *server) prepareWithControllers() {
	s.prepare()
	s.command = append(s.command, "--lifecycle-controllers=all")
	s.restart()
}

// inOrder makes calls one after another.
func (s *server) inOrder(calls ...call) error {
	for _, q := range calls {
		if err := s.user.do(s.ctx, q); err != nil {
			return err
		}
	}
	return nil
}

// metadata is what a scenario needs to know of an object or a list.
type metadata struct{ UID, ResourceVersion string }

func (s *server) metadataOf(q call) metadata {
	var object struct{ Metadata metadata }
	response, err := s.user.open(s.ctx, q)
	if err == nil {
		defer response.Body.Close()
		err = json.NewDecoder(response.Body).Decode(&object)
	}
	s.check(err)
	return object.Metadata
}

func remove(path string) call { return call{method: http.MethodDelete, path: path} }

// createSmallPod takes further members of the Pod's metadata.
func createSmallPod(name, more string) call {
	return post(podsPath, `{"metadata":{"name":%q%s},"spec":{"containers":[{"name":"c","image":"i","resources":{"requests":{"cpu":"1"}}}]}}`, name, more)
}

func amongBindings(s *server, size int) func(int) error {
	const path = "/apis/rbac.authorization.k8s.io/v1/namespaces/bench/rolebindings"
	create := func(name string) call {
		return post(path, `{"metadata":{"name":%q},"roleRef":{"kind":"ClusterRole","name":"view"},"subjects":[{"kind":"User","name":%[1]q}]}`, name)
	}
	// The user's right must come from a RoleBinding, or no decision would look at those.
	s.check(s.inOrder(
		post(path, `{"metadata":{"name":"user"},"roleRef":{"kind":"ClusterRole","name":"cluster-admin"},"subjects":[{"kind":"User","name":"user"}]}`),
		remove("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/user"),
		createPod(0)))
	s.send(0, size, func(n int) call { return create(fmt.Sprint("old-", n)) })
	return func(int) error { return s.inOrder(create("new"), remove(path+"/new"), getPod(0)) }
}

func underQuota(s *server, size int) func(int) error {
	const path = "/api/v1/namespaces/bench/resourcequotas"
	s.send(0, size, func(n int) call { return createSmallPod(fmt.Sprint("old-", n), "") })
	s.check(s.inOrder(post(path, `{"metadata":{"name":"quota"},"spec":{"hard":{"pods":"1M","requests.cpu":"1M"}}}`)))
	s.await(s.user, call{path: path + "/quota", text: `"used"`})
	return func(int) error { return s.inOrder(createSmallPod("new", ""), remove(podsPath+"/new")) }
}

// defining returns a step that creates a CRD and uses it.
func defining(s *server) func(int) error {
	return func(n int) error {
		return s.inOrder(
			createDefinition("new.example.com", fmt.Sprint("New", n), widgetSpec),
			call{path: fmt.Sprintf("/apis/new.example.com/v1/new%ds", n), text: `"items"`})
	}
}

func amongDefinitions(s *server, size int) func(int) error {
	s.send(0, size, func(n int) call {
		return createDefinition(fmt.Sprintf("group%d.example.com", n/10), fmt.Sprint("Old", n), widgetSpec)
	})
	return defining(s)
}

const ownersPath = "/api/v1/namespaces/bench/configmaps"

// createOwner returns the member of metadata by which an object belongs to the new owner.
func (s *server) createOwner(name string) string {
	owner := s.metadataOf(post(ownersPath, `{"metadata":{"name":%q}}`, name))
	return fmt.Sprintf(`,"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":%q,"uid":%q}]`, name, owner.UID)
}

func (s *server) createOwnedPods(count int) {
	owned := s.createOwner("old")
	s.send(0, count, func(n int) call { return createSmallPod(fmt.Sprint("old-", n), owned) })
}

func amongOwnedPods(s *server, size int) func(int) error {
	s.createOwnedPods(size)
	return defining(s)
}

func collectingAmongOwnedPods(s *server, size int) func(int) error {
	s.createOwnedPods(size)
	return func(int) error {
		created := s.metadataOf(createSmallPod("new", s.createOwner("new")))
		if err := s.inOrder(remove(ownersPath + "/new")); err != nil {
			return err
		}
		return s.watchUntil("metadata.name%3Dnew", created.ResourceVersion, `"DELETED"`)
	}
}

// resumingWatches has the watched node's only write come last, so that its event shows that the watch has caught up.
func resumingWatches(s *server, size int) func(int) error {
	before := s.metadataOf(call{path: podsPath})
	s.send(podsPerNode, size, createPod)
	s.send(0, 1, createPod)
	return func(int) error { return s.watchUntil("spec.nodeName%3Dnode-0", before.ResourceVersion, mark) }
}

// watchUntil watches the Pods that a field selector picks, from a resource version until an event has a text.
func (s *server) watchUntil(selector, from, text string) error {
	response, err := s.user.open(s.ctx, call{path: "/api/v1/pods?watch=true&timeoutSeconds=60&fieldSelector=" + selector + "&resourceVersion=" + from})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	found, err := countText(response.Body, text, 1)
	if err == nil && found == 0 {
		return fmt.Errorf("the watch of %s ended without %s", selector, text)
	}
	return err
}
