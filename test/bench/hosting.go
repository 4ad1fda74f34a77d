package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/hosting"
)

const (
	// asHost and alone are keelson host and keelson, each with its own CA and administrator.
	asHost side = "keelson host"
	alone  side = "keelson alone"

	configMapsPath = "/api/v1/namespaces/default/configmaps"
)

// startStandalone is start for those two sides.
func (s *server) startStandalone(port int) {
	s.command = []string{s.keelson}
	if s.side == asHost {
		s.command = append(s.command, "host", fmt.Sprint("--max-awake=", max(2, s.count(500))), "--sleep-after=1h")
	}
	s.command = append(s.command, "--data-dir=data", fmt.Sprint("--secure-port=", port), "--service-cluster-ip-range=127.77.0.0/16")
	s.api = s.spawn(s.command)
	for s.admin.http == nil && s.ctx.Err() == nil {
		if kubeconfig, err := os.ReadFile(filepath.Join(s.home, "data", "admin.kubeconfig")); err == nil {
			s.admin = s.clientOf(kubeconfig)
		}
		s.pause(time.Millisecond)
	}
	s.user = s.admin
}

func (s *server) clientOf(kubeconfig []byte) (c client) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err == nil {
		c.url, config.DisableCompression = config.Host, true
		c.http, err = rest.HTTPClientFor(config)
	}
	s.check(err)
	return c
}

func createCluster(n int) call {
	return post(hosting.ClustersPath, `{"metadata":{"name":"cluster-%d"}}`, n)
}

// clusterClient returns a cluster's administrator, who has yet to connect.
func (s *server) clusterClient(n int) client {
	response, err := s.admin.open(s.ctx, call{path: fmt.Sprint(hosting.ClustersPath, "/cluster-", n, "/kubeconfig")})
	s.check(err)
	if err != nil {
		return s.admin
	}
	defer response.Body.Close()
	kubeconfig, err := io.ReadAll(response.Body)
	s.check(err)
	return s.clientOf(kubeconfig)
}

func createConfigMap(n int) call {
	return post(configMapsPath, `{"metadata":{"name":"map-%d"},"data":{"k":%q}}`, n, strings.Repeat("x", 1000))
}

func getConfigMap(n int) call { return call{path: fmt.Sprint(configMapsPath, "/map-", n), text: "xxx"} }

// hosting measures many clusters in one host, beside what one kube-apiserver for each would cost.
func (b *bench) hosting(ctx context.Context) (table, error) {
	objects, all, awake := b.count(1000), max(10, b.count(10_000)), max(2, b.count(500))
	requests := load{call: amongst(objects, objects, getConfigMap), warmUp: objects}
	var own []figure
	var lone figure
	err := b.with(ctx, alone, func(s *server) {
		s.send(0, objects, createConfigMap)
		lone = s.cost("CPU for a get", requests)
	})
	if err == nil {
		err = b.with(ctx, asHost, func(s *server) { own = measureHost(s, objects, all, awake, requests) })
	}
	theirs := make([]string, len(own))
	for i := range theirs {
		theirs[i] = missing
	}
	if err == nil && b.kubeAPIServer != "" {
		err = b.with(ctx, reference, func(s *server) {
			idle := s.restingMemory()
			s.user = s.admin
			s.send(0, objects, createConfigMap)
			theirs[2], theirs[3] = megabytes(idle.resident), megabytes(idle.anonymous)
			theirs[6] = s.cost("CPU for a get", requests).String()
			theirs[0], theirs[1] = seconds(s.startup.Seconds()), seconds(s.restart().Seconds())
		})
	}
	if err != nil {
		return nil, err
	}
	rows := table{{"", "a kube-apiserver for each", string(asHost)}}
	for i, f := range own {
		rows = append(rows, []string{f.label, theirs[i], f.String()})
	}
	return append(rows, []string{"CPU for a get on a lone keelson", missing, lone.String()}), nil
}

func measureHost(s *server, objects, all, awake int, requests load) []figure {
	const samples = 9
	empty := s.restingMemory()
	var creates, wakes []time.Duration
	var filled []client
	for n := range samples {
		began := time.Now()
		s.check(s.admin.do(s.ctx, createCluster(n)))
		cluster := s.clusterClient(n)
		s.check(cluster.do(s.ctx, call{path: configMapsPath}))
		creates, filled = append(creates, time.Since(began)), append(filled, cluster)
	}
	for _, s.user = range filled {
		s.send(0, objects, createConfigMap)
	}
	get := s.cost("CPU for a get", requests)

	s.say("  creating %s clusters", rounded(float64(all)))
	s.parallel(8, samples, upTo(all-samples), func(n int) error {
		if err := s.admin.do(s.ctx, createCluster(n)); err != nil {
			return err
		}
		return s.admin.do(s.ctx, call{path: fmt.Sprint(hosting.ClustersPath, "/cluster-", n, "/kubeconfig")})
	})
	restart := s.elapsed("time to start with "+rounded(float64(all))+" clusters", s.restart())
	s.pause(s.span(2 * time.Second)) // for the host to correct the phases that the kill has left
	asleep := s.restingMemory()
	for _, cluster := range filled {
		began := time.Now()
		s.check(cluster.do(s.ctx, getConfigMap(0)))
		wakes = append(wakes, time.Since(began))
	}
	s.restart()
	s.parallel(4, all-awake, upTo(awake), func(n int) error {
		cluster := s.clusterClient(n)
		defer cluster.http.CloseIdleConnections()
		return cluster.do(s.ctx, call{path: configMapsPath})
	})
	total := s.restingMemory()
	return slices.Concat(
		[]figure{s.elapsed("from a create to the first answer", median(creates)), s.elapsed("wake with "+rounded(float64(objects))+" objects", median(wakes))},
		s.sizesOfEach("memory for each idle cluster that is awake", asleep, total, awake),
		s.sizesOfEach("memory for each that is asleep", empty, asleep, all),
		[]figure{get},
		s.sizes(fmt.Sprintf("memory with %s clusters, %d of them awake", rounded(float64(all)), awake), total),
		[]figure{restart},
	)
}
