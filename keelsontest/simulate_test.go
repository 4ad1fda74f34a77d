package keelsontest_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/keelsontest"
)

// flag: simulate
func TestSimulatedWorkloads(t *testing.T) {
	t.Parallel()
	const web = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web"},"spec":{"replicas":2,"selector":{"matchLabels":{"app":"web"}},
		"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"name":"main","image":"app:1"}]}}}}`
	workloads := []string{"workloads"}
	for name, c := range map[string]struct {
		options keelsontest.Options
		pods    int
	}{
		"by default":   {keelsontest.Options{}, 0},
		"as an option": {keelsontest.Options{Simulate: workloads}, 2},
		"as a flag":    {keelsontest.Options{Flags: []string{"--simulate=workloads"}}, 2},
		"switched off": {keelsontest.Options{Simulate: workloads, Flags: []string{"--simulate=none"}}, 0},
		// A Pod is refused until its namespace has a ServiceAccount.
		"without a lifecycle controller": {keelsontest.Options{Flags: []string{"--lifecycle-controllers=-service-account", "--simulate=workloads"}}, 0},
	} {
		origin := keelsontest.Start(t, c.options)
		var deployment unstructured.Unstructured
		check(t, deployment.UnmarshalJSON([]byte(web)))
		check(t, open(t, origin.Config(), "apps/v1", "deployments", "default").create(&deployment))
		// The fork may find the work at any stage.
		for _, env := range []*keelsontest.Env{origin.Fork(t), origin} {
			env.Settle(t)
			pods, err := open(t, env.Config(), "v1", "pods", "default").List(t.Context(), metav1.ListOptions{})
			check(t, err)
			if len(pods.Items) != c.pods {
				t.Errorf("%s, there are %d Pods", name, len(pods.Items))
			}
		}
	}
}
