package e2e

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/keelson/keelson/test/harness"
)

func speaking(config *rest.Config, media string) *rest.Config {
	config.ContentType, config.AcceptContentTypes = media, media
	return config
}

func TestTypedClientInEachEncoding(t *testing.T) {
	t.Parallel()
	for _, media := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		t.Run(media, func(t *testing.T) {
			ctx, config := t.Context(), speaking(harness.Start(t).Config("admin"), media)
			configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
			created, err := configMaps.Create(ctx, namedConfigMap("a"), metav1.CreateOptions{})
			harness.Must(t, err)
			watcher, err := configMaps.Watch(ctx, metav1.ListOptions{ResourceVersion: created.ResourceVersion, FieldSelector: "metadata.name=a"})
			harness.Must(t, err)
			defer watcher.Stop()

			created.Data["k"] = "w"
			_, err = configMaps.Update(ctx, created, metav1.UpdateOptions{})
			harness.Must(t, err)
			if _, err := configMaps.Update(ctx, created, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
				t.Errorf("a stale update gave %v", err)
			}
			list, err := configMaps.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=a"})
			if err != nil || len(list.Items) != 1 || list.Items[0].Data["k"] != "w" || list.ResourceVersion == "" {
				t.Errorf("the list is %v (%v)", list, err)
			}
			partial, err := metadata.NewForConfigOrDie(config).Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).
				Namespace("default").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=a"})
			if err != nil || len(partial.Items) != 1 || partial.Items[0].UID != created.UID {
				t.Errorf("the metadata is %v (%v)", partial, err)
			}
			harness.Must(t, configMaps.Delete(ctx, "a", *metav1.NewPreconditionDeleteOptions(string(created.UID))))
			for _, want := range []watch.EventType{watch.Modified, watch.Deleted} {
				if event := <-watcher.ResultChan(); event.Type != want || event.Object.(*corev1.ConfigMap).Data["k"] != "w" {
					t.Errorf("got %v, want %s", event, want)
				}
			}
		})
	}
}

func TestConcurrentPatchesAllLand(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--storage-backend=embedded", "--data-dir="+t.TempDir())
	ctx := t.Context()
	configMaps := dynamic.NewForConfigOrDie(s.Config("admin")).Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace("default")
	_, err := configMaps.Create(ctx, &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "a"}}}, metav1.CreateOptions{})
	harness.Must(t, err)
	var writers sync.WaitGroup
	for i := range 40 {
		writers.Go(func() {
			if _, err := configMaps.Patch(ctx, "a", types.MergePatchType, fmt.Appendf(nil, `{"data":{"k%d":"v"}}`, i), metav1.PatchOptions{}); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	got, err := configMaps.Get(ctx, "a", metav1.GetOptions{})
	harness.Must(t, err)
	if data, _, _ := unstructured.NestedStringMap(got.Object, "data"); len(data) != 40 {
		t.Errorf("%d of 40 patches are in the object", len(data))
	}
}

func TestInformerSeesEveryObject(t *testing.T) {
	t.Parallel()
	client := kubernetes.NewForConfigOrDie(harness.Start(t).Config("admin"))
	create := func(from, to int) {
		for i := from; i < to; i++ {
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("s", i)}}
			_, err := client.CoreV1().Secrets("default").Create(t.Context(), secret, metav1.CreateOptions{})
			harness.Must(t, err)
		}
	}
	create(0, 50)
	factory := informers.NewSharedInformerFactory(client, 0)
	var added atomic.Int32
	_, err := factory.Core().V1().Secrets().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { added.Add(1) }})
	harness.Must(t, err)
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	create(50, 100)
	harness.Eventually(t, func() error {
		if n := added.Load(); n != 100 {
			return fmt.Errorf("the informer has added %d of 100", n)
		}
		return nil
	})
}

func TestLeadershipPassesOn(t *testing.T) {
	t.Parallel()
	client := kubernetes.NewForConfigOrDie(harness.Start(t).Config("admin"))
	leaders := make(chan string, 2)
	resign := map[string]context.CancelFunc{}
	var candidates sync.WaitGroup
	defer candidates.Wait()
	for _, name := range []string{"left", "right"} {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		resign[name] = cancel
		candidates.Go(func() {
			leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
				Lock: &resourcelock.LeaseLock{
					LeaseMeta: metav1.ObjectMeta{Namespace: "default", Name: "lock"}, Client: client.CoordinationV1(),
					LockConfig: resourcelock.ResourceLockConfig{Identity: name},
				},
				LeaseDuration: time.Minute, RenewDeadline: 30 * time.Second, RetryPeriod: 20 * time.Millisecond, ReleaseOnCancel: true,
				Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { leaders <- name }, OnStoppedLeading: func() {}},
			})
		})
	}
	first := <-leaders
	lease, err := client.CoordinationV1().Leases("default").Get(t.Context(), "lock", metav1.GetOptions{})
	if err != nil || *lease.Spec.HolderIdentity != first || len(leaders) > 0 {
		t.Fatalf("%s leads, and the lease is %v (%v)", first, lease, err)
	}
	resign[first]()
	if second := <-leaders; second == first {
		t.Errorf("%s leads again", first)
	}
}
