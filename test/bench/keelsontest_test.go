//go:build unix

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/keelson/keelson/keelsontest"
	"github.com/keelson/keelson/test/harness"
)

// cpuTime is that of this process, and of its children that have ended.
func cpuTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // fails only for another who
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

// measure times start and the answer to a get of path, over a new TLS connection. The client's bytes count too.
// cpu-ms/op goes on to the end of stop, so that it has all that the server did in the background.
func measure(b *testing.B, path string, start func() (config *rest.Config, stop func() error)) {
	b.ReportAllocs()
	began := cpuTime()
	var times []float64
	for b.Loop() {
		started := time.Now()
		config, stop := start()
		harness.Must(b, corev1client.NewForConfigOrDie(config).RESTClient().Get().AbsPath(path).Do(b.Context()).Error())
		times = append(times, time.Since(started).Seconds()*1000)
		b.StopTimer()
		harness.Must(b, stop())
		b.StartTimer()
	}
	b.ReportMetric((cpuTime()-began).Seconds()*1000/float64(b.N), "cpu-ms/op")
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2], "median-ms")
	b.ReportMetric(times[0], "fastest-ms")
}

const defaultNamespace = "/api/v1/namespaces/default"

func BenchmarkKeelsontestStart(b *testing.B) {
	keelsontest.Start(b, keelsontest.Options{}) // the process's first
	measure(b, defaultNamespace, func() (*rest.Config, func() error) {
		env := keelsontest.Start(b, keelsontest.Options{})
		return env.Config(), env.Close
	})
}

// definition has a group and a schema of its own.
const definition = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.group%[1]d.example.com}
spec:
  group: group%[1]d.example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer, maximum: 1%[1]d}
            x-kubernetes-validations: [rule: self.size >= 0]
          status: {type: object}
`

func BenchmarkKeelsontestFork(b *testing.B) {
	var manifests strings.Builder
	for group := range 100 {
		fmt.Fprintf(&manifests, definition, group)
		for i := range 10 {
			fmt.Fprintf(&manifests, "---\n{apiVersion: group%d.example.com/v1, kind: Widget, metadata: {name: w%d}, spec: {size: %[2]d}}\n", group, i)
		}
	}
	origin := keelsontest.Start(b, keelsontest.Options{Manifests: []string{harness.File(b, "all.yaml", []byte(manifests.String()))}})
	measure(b, "/apis/group50.example.com/v1/namespaces/default/widgets/w5", func() (*rest.Config, func() error) {
		env := origin.Fork(b)
		return env.Config(), env.Close
	})
}

func BenchmarkEnvtestStart(b *testing.B) {
	assets := os.Getenv("KEELSON_REFERENCE_BIN")
	if assets == "" {
		b.Skip("KEELSON_REFERENCE_BIN is not set")
	}
	ctrllog.SetLogger(logr.Discard())
	b.Setenv("KUBEBUILDER_ASSETS", assets)
	measure(b, defaultNamespace, func() (*rest.Config, func() error) {
		env := &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: 2 * time.Minute}
		// kube-apiserver does not start without this where there is no default route.
		env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").
			Set("endpoint-reconciler-type", "none").Set("service-cluster-ip-range", "127.1.0.0/24")
		config, err := env.Start()
		harness.Must(b, err)
		return config, env.Stop
	})
}
