package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/test/harness"
)

func TestAlwaysAdmitAndAlwaysDeny(t *testing.T) {
	t.Parallel()
	for plugin, refuses := range map[string]bool{"AlwaysAdmit": false, "AlwaysDeny": true} {
		s := harness.Start(t, "--enable-admission-plugins="+plugin)
		_, err := kubernetes.NewForConfigOrDie(s.Config("admin")).CoreV1().ConfigMaps("default").
			Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{})
		if apierrors.IsForbidden(err) != refuses || !refuses && err != nil {
			t.Errorf("%s: %v", plugin, err)
		}
	}
}
