package e2e

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/test/harness"
)

func TestKillLosesNothingAndWatchesResume(t *testing.T) {
	t.Parallel()
	ctx, home := t.Context(), t.TempDir()
	running, kubeconfig := startCommand(t, home, "--secure-port=0")
	configMaps := configMapsOf(configIn(t, kubeconfig))
	fence, err := configMaps.Create(ctx, namedConfigMap("first"), metav1.CreateOptions{})
	harness.Must(t, err)
	// Versions by name: as they were answered, and as one client's watches told them.
	acknowledged, watched := map[string]string{}, map[string]string{}
	options := metav1.ListOptions{ResourceVersion: fence.ResourceVersion, FieldSelector: "metadata.name!=kube-root-ca.crt,metadata.name!=first"}
	follow := func(until func(name string) bool) {
		watcher, err := configMaps.Watch(ctx, options)
		harness.Must(t, err)
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			object, _ := event.Object.(*corev1.ConfigMap)
			if event.Type != watch.Added || watched[object.Name] != "" || versionNumber(object.ResourceVersion) <= versionNumber(options.ResourceVersion) {
				t.Fatalf("after version %s, the watch gave %v", options.ResourceVersion, event)
			}
			watched[object.Name], options.ResourceVersion = object.ResourceVersion, object.ResourceVersion
			if until(object.Name) {
				return
			}
		}
		t.Fatal("the watch ended")
	}

	for round := range 3 {
		var mu sync.Mutex
		var writers sync.WaitGroup
		for writer := range 6 {
			writers.Go(func() {
				for n := 0; ; n++ {
					made, err := configMaps.Create(ctx, namedConfigMap(fmt.Sprint("w", round, "-", writer, "-", n)), metav1.CreateOptions{})
					if err != nil {
						return
					}
					mu.Lock()
					acknowledged[made.Name] = made.ResourceVersion
					mu.Unlock()
				}
			})
		}
		follow(func(name string) bool { return name == fmt.Sprint("w", round, "-0-", 10+7*round) })
		harness.Must(t, running.Process.Kill())
		_ = running.Wait()
		writers.Wait()
		running, kubeconfig = startCommand(t, home, "--secure-port=0")
		configMaps = configMapsOf(configIn(t, kubeconfig))
	}

	_, err = configMaps.Create(ctx, namedConfigMap("last"), metav1.CreateOptions{})
	harness.Must(t, err)
	follow(func(name string) bool { return name == "last" })
	list, err := configMaps.List(ctx, metav1.ListOptions{FieldSelector: options.FieldSelector})
	harness.Must(t, err)
	if len(list.Items) != len(watched) {
		t.Errorf("the watches told of %d objects, and there are %d", len(watched), len(list.Items))
	}
	for _, object := range list.Items {
		if watched[object.Name] != object.ResourceVersion {
			t.Errorf("%s is at %s, and was watched at %q", object.Name, object.ResourceVersion, watched[object.Name])
		}
	}
	for name, version := range acknowledged {
		if watched[name] != version {
			t.Errorf("%s was acknowledged at %s, and is at %q", name, version, watched[name])
		}
	}
}

func TestLostDatabaseIsWarnedOf(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	warns := func() bool {
		var log strings.Builder
		s, err := keelson.Start(t.Context(), keelson.Options{DataDir: dir, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		harness.Must(t, err)
		harness.Must(t, s.Close())
		return strings.Contains(log.String(), "keys but no database")
	}
	if first, second := warns(), warns(); first || second {
		t.Errorf("a first start warned: %t; a restart warned: %t", first, second)
	}
	harness.Must(t, os.Remove(filepath.Join(dir, "keelson.db")))
	if !warns() {
		t.Error("a start without the database gave no warning")
	}
}
