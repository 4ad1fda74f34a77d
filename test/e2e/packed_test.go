package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"

	"github.com/keelson/keelson/internal/http/why"
	"github.com/keelson/keelson/test/harness"
)

// A Job without labels of its own is decoded at each read, and the others are served from their bytes.
func TestListsOfPackedAndDecodedObjectsEqualTheirGets(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	for n := range 100 {
		labels := []string{`{"own":"yes"}`, "null"}[n%7%2]
		create(t, s, "/apis/batch/v1/namespaces/default/jobs", `{"metadata":{"name":"j%03d","labels":%s},"spec":{"template":{"spec":{
			"restartPolicy":"Never","containers":[{"name":"c","image":"image-%d"}]}}}}`, n, labels, n%3)
	}
	metadataClient := metadata.NewForConfigOrDie(s.Config("admin")).Resource(batchv1.SchemeGroupVersion.WithResource("jobs"))
	// The second list in JSON comes from the cache.
	for _, format := range []string{"application/json", "application/json", "application/vnd.kubernetes.protobuf"} {
		config := s.Config("admin")
		config.ContentType = format
		jobs := kubernetes.NewForConfigOrDie(config).BatchV1().Jobs("default")
		list, err := jobs.List(t.Context(), metav1.ListOptions{})
		harness.Must(t, err)
		partial, err := metadataClient.List(t.Context(), metav1.ListOptions{})
		harness.Must(t, err)
		if len(list.Items) != 100 || len(partial.Items) != 100 {
			t.Fatalf("%s: the lists have %d and %d items", format, len(list.Items), len(partial.Items))
		}
		for n := range list.Items {
			want, err := kubernetes.NewForConfigOrDie(s.Config("admin")).BatchV1().Jobs("default").Get(t.Context(), fmt.Sprintf("j%03d", n), metav1.GetOptions{})
			harness.Must(t, err)
			if diff := cmp.Diff(want, &list.Items[n]) + cmp.Diff(want.ObjectMeta, partial.Items[n].ObjectMeta); diff != "" {
				t.Fatalf("%s: item %d (-get +list):\n%s", format, n, diff)
			}
		}
	}
}

// A watch that is hundreds of changes behind renders them as a list does.
func TestAWatchThatCatchesUpSeesWhatOneThatKeptUpSaw(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"application/json", "application/vnd.kubernetes.protobuf"} {
		s := harness.Start(t)
		config := s.Config("admin")
		config.ContentType, config.QPS = format, -1
		jobs := kubernetes.NewForConfigOrDie(config).BatchV1().Jobs("default")
		before, err := jobs.List(t.Context(), metav1.ListOptions{})
		harness.Must(t, err)
		open := func() <-chan watch.Event {
			w, err := jobs.Watch(t.Context(), metav1.ListOptions{ResourceVersion: before.ResourceVersion, TimeoutSeconds: new(int64(120))})
			harness.Must(t, err)
			t.Cleanup(w.Stop)
			return w.ResultChan()
		}
		live := open()
		var saw []watch.Event
		for n := range 100 {
			name, labels := fmt.Sprintf("j%03d", n), []string{`{"own":"yes"}`, "null"}[n%7%2]
			create(t, s, "/apis/batch/v1/namespaces/default/jobs", `{"metadata":{"name":%q,"labels":%s},"spec":{"template":{"spec":{
				"restartPolicy":"Never","containers":[{"name":"c","image":"image-%d"}]}}}}`, name, labels, n%3)
			_, err := jobs.Patch(t.Context(), name, types.MergePatchType, []byte(`{"spec":{"parallelism":2}}`), metav1.PatchOptions{})
			harness.Must(t, err)
			harness.Must(t, jobs.Delete(t.Context(), name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
			for _, want := range []watch.EventType{watch.Added, watch.Modified, watch.Deleted} {
				if saw = append(saw, <-live); saw[len(saw)-1].Type != want {
					t.Fatalf("%s: %s has the event %v, want one of type %s", format, name, saw[len(saw)-1], want)
				}
			}
		}
		late := open()
		for n, want := range saw {
			if diff := cmp.Diff(want, <-late); diff != "" {
				t.Fatalf("%s: event %d (-kept up +caught up):\n%s", format, n, diff)
			}
		}
	}
}

func TestHistoryLastsADayOnlyOnTheEmbeddedStore(t *testing.T) {
	t.Parallel()
	embedded := func(more ...string) []string {
		return append(more, "--storage-backend=embedded", "--data-dir="+t.TempDir())
	}
	for want, flags := range map[time.Duration][]string{24 * time.Hour: embedded(), time.Minute: embedded("--history-age=1m"), time.Hour: nil} {
		_, body := exchange(t, harness.Start(t, flags...), http.MethodGet, why.UsageRoute, nil)
		var usage why.Usage
		if err := json.Unmarshal(body, &usage); err != nil || usage.Store == nil || usage.Store.HistoryAge != want {
			t.Errorf("with %v, the history should last %v: %s", flags, want, body)
		}
	}
}
