package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const deploymentsPath = "/apis/apps/v1/namespaces/bench/deployments"

// simulation compares keelson's simulated cluster with kube-apiserver, its controller manager and its scheduler.
// Those two are looked for beside kube-apiserver.
func (b *bench) simulation(ctx context.Context) (table, error) {
	simulating := *b
	simulating.keelsonFlags = []string{"--simulate=all", fmt.Sprint("--simulated-nodes=", b.nodes())}
	return sideBySide(measureSimulation)(&simulating, ctx)
}

func (b *bench) nodes() int { return b.count(200) }

func measureSimulation(s *server) []figure {
	s.check(s.admin.do(s.ctx, post("/api/v1/namespaces", `{"metadata":{"name":"bench"}}`)))
	if s.side == reference {
		s.startControllers()
		s.playKubelets(s.nodes())
	}
	s.await(s.admin, call{path: "/api/v1/namespaces/bench/serviceaccounts/default"})
	s.await(s.admin, call{path: "/api/v1/nodes", text: `"reason":"KubeletReady"`, times: s.nodes()})
	s.pause(s.span(2 * time.Second))

	response, err := s.admin.open(s.ctx, call{path: deploymentsPath + "?watch=true"})
	s.check(err)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	changes := json.NewDecoder(response.Body)

	var spans []time.Duration
	for n := range 11 {
		began := time.Now()
		s.deploy(changes, fmt.Sprint("small", n), 1, 3)
		spans = append(spans, time.Since(began))
		s.pause(s.span(200 * time.Millisecond))
	}
	figures := []figure{s.elapsed("time until a Deployment of 3 is available", median(spans))}

	const replicas = 40 // and the small ones fit beside them, even on one node
	deployments := s.count(10_000 / replicas)
	all := fmt.Sprintf("%s Pods on %d nodes", rounded(float64(deployments*replicas)), s.nodes())
	var took time.Duration
	cpu := s.metered("make a Pod ready, among "+all, func() int {
		began := time.Now()
		s.deploy(changes, "large", deployments, replicas)
		took = time.Since(began)
		s.awaitRest(10 * time.Minute) // Events are written after the fact
		return deployments * replicas
	})
	figures = append(figures, s.elapsed("time until "+all+" are ready", took), cpu)
	return append(figures, s.sizes("memory with "+all, s.restingMemory())...)
}

// deploy creates Deployments, and returns once a watch has shown them all available.
func (s *server) deploy(changes *json.Decoder, prefix string, count, replicas int) {
	waiting := map[string]bool{}
	for n := range count {
		waiting[fmt.Sprint(prefix, "-", n)] = true
	}
	go s.parallel(4, 0, upTo(count), func(n int) error {
		return s.admin.do(s.ctx, post(deploymentsPath, `{"metadata":{"name":"%s-%d"},"spec":{"replicas":%d,"selector":{"matchLabels":{"app":"%[1]s-%[2]d"}},`+
			`"template":{"metadata":{"labels":{"app":"%[1]s-%[2]d"}},"spec":{"containers":[{"name":"web","image":"example.com/shop/web:2.14.1",`+
			`"resources":{"requests":{"cpu":"100m","memory":"128Mi"}}}]}}}}`, prefix, n, replicas))
	})
	giveUp := time.AfterFunc(20*time.Minute, func() { s.fail(fmt.Errorf("the Deployments %s-* did not become available", prefix)) })
	defer giveUp.Stop()
	for len(waiting) > 0 && s.ctx.Err() == nil {
		var change struct {
			Object struct {
				Metadata struct{ Name string }
				Status   struct{ AvailableReplicas int }
			}
		}
		s.check(changes.Decode(&change))
		if change.Object.Status.AvailableReplicas == replicas {
			delete(waiting, change.Object.Metadata.Name)
		}
	}
}

// awaitRest returns once the side has used less than a fifth of a core for a moment, or after the longest wait.
func (s *server) awaitRest(longest time.Duration) {
	const moment = 200 * time.Millisecond
	for busy, began := true, time.Now(); busy && time.Since(began) < longest && s.ctx.Err() == nil; {
		before := s.cpu()
		s.pause(moment)
		busy = s.cpu()-before > moment/5
	}
}

// startControllers lifts their limits on requests, which would otherwise be all that is measured.
func (s *server) startControllers() {
	config := fmt.Sprintf(`{"apiVersion":"v1","kind":"Config","current-context":"c","contexts":[{"name":"c","context":{"cluster":"c","user":"u"}}],
		"clusters":[{"name":"c","cluster":{"server":%q,"certificate-authority":"ca.crt"}}],"users":[{"name":"u","user":{"token":%q}}]}`, s.admin.url, s.admin.token)
	s.check(os.WriteFile(filepath.Join(s.home, "kubeconfig"), []byte(config), 0o600))
	for name, flags := range map[string][]string{
		"kube-scheduler":          nil,
		"kube-controller-manager": {"--root-ca-file=ca.crt", "--flex-volume-plugin-dir=flex", "--node-monitor-grace-period=2h"},
	} {
		command := []string{filepath.Join(filepath.Dir(s.kubeAPIServer), name),
			"--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false", "--kube-api-qps=5000", "--kube-api-burst=5000"}
		s.controllers = append(s.controllers, s.spawn(append(command, flags...)))
	}
}

// playKubelets registers nodes, and writes for each Pod that they are given what a simulated kubelet does: one status and three Events.
// Its own CPU time is not counted.
func (s *server) playKubelets(nodes int) {
	s.parallel(0, 1, upTo(nodes), func(n int) error {
		return s.admin.do(s.ctx, post("/api/v1/nodes", `{"metadata":{"name":"node-%d","labels":{"kubernetes.io/hostname":"node-%[1]d"}},`+
			`"status":{"capacity":{"cpu":"32","memory":"128Gi","pods":"110"},"conditions":[{"type":"Ready","status":"True","reason":"KubeletReady"}]}}`, n))
	})
	pending := make(chan podMeta, 20_000)
	go func() {
		defer close(pending)
		s.check(s.watchPending(pending))
	}()
	for range usualClients {
		go func() {
			for pod := range pending {
				s.startPod(pod)
			}
		}()
	}
}

type podMeta struct{ Name, UID string }

func (s *server) watchPending(pending chan<- podMeta) error {
	seen := map[podMeta]bool{}
	// kube-apiserver cuts off a watch that falls behind. The next begins with the Pods that are still pending.
	for {
		response, err := s.admin.open(s.ctx, call{path: podsPath + "?watch=true&fieldSelector=spec.nodeName!%3D,status.phase%3DPending"})
		if err != nil {
			return err
		}
		for changes := json.NewDecoder(response.Body); err == nil; {
			var change struct{ Object struct{ Metadata podMeta } }
			err = changes.Decode(&change)
			if pod := change.Object.Metadata; pod.Name != "" && !seen[pod] {
				seen[pod] = true
				pending <- pod
			}
		}
		_ = response.Body.Close() // it has ended
		if !errors.Is(err, io.EOF) {
			return err
		}
	}
}

func (s *server) startPod(pod podMeta) {
	now := timestamp(time.Now())
	var conditions []string
	for _, name := range []string{"PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady"} {
		conditions = append(conditions, fmt.Sprintf(`{"type":%q,"status":"True","lastTransitionTime":%q}`, name, now))
	}
	s.check(s.admin.do(s.ctx, call{
		method: http.MethodPatch, path: podsPath + "/" + pod.Name + "/status", contentType: "application/strategic-merge-patch+json",
		body: fmt.Sprintf(`{"status":{"phase":"Running","startTime":%q,"hostIP":"192.0.2.1","podIP":"192.0.2.2","conditions":[%s],"containerStatuses":[`+
			`{"name":"web","image":"example.com/shop/web:2.14.1","ready":true,"started":true,"state":{"running":{"startedAt":%[1]q}}}]}}`, now, strings.Join(conditions, ",")),
	}))
	for _, reason := range []string{"Pulled", "Created", "Started"} {
		s.check(s.admin.do(s.ctx, post("/api/v1/namespaces/bench/events", `{"metadata":{"name":"%s.%s"},"type":"Normal","reason":%q,"message":"%[3]s container web",`+
			`"involvedObject":{"kind":"Pod","namespace":"bench","name":%[1]q,"uid":%[4]q},"source":{"component":"kubelet"}}`, pod.Name, strings.ToLower(reason), reason, pod.UID)))
	}
}
