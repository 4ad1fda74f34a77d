package etcd_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/storage/history"
	"github.com/keelson/keelson/test/harness"
)

func TestHistoryIsWhatTheReplicaSaw(t *testing.T) {
	t.Parallel()
	etcd := onEtcd(startEtcd(t, 1)[0].url())
	first := start(t, etcd)
	first.create(t, "a")
	second := start(t, etcd)
	harness.Must(t, second.configMaps().Delete(t.Context(), "a", metav1.DeleteOptions{}))

	for want, r := range map[string]replica{`ADDED "admin" DELETED "" 1`: first, `EXISTING "" DELETED "admin" 2`: second} {
		client, err := history.NewClient(r.Config("admin"))
		harness.Must(t, err)
		resources, err := client.Resources(t.Context())
		harness.Must(t, err)
		configMaps, err := resources.Find("cm")
		harness.Must(t, err)
		h, err := client.Fetch(t.Context(), configMaps, "default", "a")
		harness.Must(t, err)
		got, caveats := "", h.Caveats(time.UTC)
		for _, revision := range h.Revisions {
			got += fmt.Sprintf("%s %q ", revision.Type, revision.User)
		}
		got += fmt.Sprint(len(caveats))
		if got != want || !strings.Contains(caveats[0], "what this replica saw") {
			t.Errorf("got %s and %q, want %s", got, caveats, want)
		}
	}
}
