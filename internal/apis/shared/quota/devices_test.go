package quota_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/apis/shared/quota"
	"github.com/keelson/keelson/internal/controlplane/ruletest"
	"github.com/keelson/keelson/internal/registry/client"
)

func TestClaimsUseExtendedResources(t *testing.T) {
	names := [...]corev1.ResourceName{"gpu.deviceclass.resource.k8s.io/devices", "requests.deviceclass.resource.kubernetes.io/gpu", "requests.a.test/gpu"}
	for _, c := range []struct {
		name, level      string
		forPod, namesake bool
		want             [3]int64
	}{
		{name: "not in 1.34", level: "DRAExtendedResource=true", want: [3]int64{3, 0, 0}},
		{name: "not without the gate", level: "1.35", want: [3]int64{3, 0, 0}},
		{name: "under both names", level: "1.36", want: [3]int64{3, 3, 3}},
		{name: "less what its pod was charged", level: "1.36", forPod: true, want: [3]int64{3, 3, 1}},
		{name: "but not a namesake", level: "1.36", forPod: true, namesake: true, want: [3]int64{3, 3, 3}},
	} {
		t.Run(c.name, func(t *testing.T) {
			reg := ruletest.RegistryAt(t, ruletest.ParseLevel(t, c.level), time.Now,
				`{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {extendedResourceName: a.test/gpu}}`,
				`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i, resources: {limits: {a.test/gpu: "2"}}}]}}`)
			pod, err := client.For[*corev1.Pod](reg).Get(t.Context(), "default", "p")
			if err != nil {
				t.Fatal(err)
			}
			claims := client.For[*resourcev1.ResourceClaim](reg).Resource()
			claim := claims.New().(*resourcev1.ResourceClaim)
			claim.Namespace = "default"
			claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu", Count: 3}}}
			if c.namesake {
				pod.UID = "other"
			}
			if c.forPod {
				claim.Annotations = map[string]string{resourcev1.ExtendedResourceClaimAnnotation: "true"}
				claim.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))}
			}
			usage, err := quota.Usage(t.Context(), reg, claims, claim)
			var got [3]int64
			for i, name := range names {
				if quota.Measures(reg.Level(), claims.GroupResource(), name) {
					got[i] = new(usage[name]).Value()
				}
			}
			if err != nil || got != c.want {
				t.Errorf("got %v, %v; want %v", got, err, c.want)
			}
		})
	}
}
