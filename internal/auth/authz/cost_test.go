package authz_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/controllers/controllertest"
)

func TestDecisionsCostNoMoreAmongManyObjects(t *testing.T) {
	type prepare = func(c *controllertest.Cluster, size int) (step func(n int))
	start := func(c *controllertest.Cluster) *authz.Chain {
		chain, err := authz.New(authz.Config{Modes: []string{"Node", "RBAC"}}, authz.Deps{Registry: c.Manager.Registry})
		c.Must(err)
		return chain
	}
	expect := func(c *controllertest.Cluster, chain *authz.Chain, who user.Info, secret string, allowed bool) {
		decision, _, err := chain.Authorize(c.Context(), authorizer.AttributesRecord{
			User: who, ResourceRequest: true, Verb: "get", Resource: "secrets", Namespace: "a", Name: secret,
		})
		if err != nil || (decision == authorizer.DecisionAllow) != allowed {
			c.Errorf("%s may get %s: %v (%v), want %t", who.GetName(), secret, decision, err, allowed)
		}
	}
	bindings := func(prefix string) prepare {
		return func(c *controllertest.Cluster, size int) func(int) {
			const binding = `"roleRef":{"kind":"ClusterRole","name":"reader"},"subjects":[{"kind":"User","name":%q}]`
			chain, alice := start(c), &user.DefaultInfo{Name: "alice"}
			c.Create("clusterroles reader", `"rules":[{"verbs":["get"],"apiGroups":[""],"resources":["secrets"]}]`)
			c.Fill(size, prefix, fmt.Sprintf(binding, "user-#"))
			return func(int) {
				c.Create(prefix, fmt.Sprintf(binding, "alice"))
				expect(c, chain, alice, "s", true)
				if held, _ := chain.Held(alice, "a"); len(held) != 1 || len(chain.Rules(alice, "a").ResourceRules) != 1 {
					c.Errorf("alice holds %v", held)
				}
				c.Delete(prefix, metav1.DeletePropagationBackground)
				expect(c, chain, alice, "s", false)
			}
		}
	}
	for name, prepare := range map[string]prepare{
		"role bindings":         bindings("rolebindings a/b"),
		"cluster role bindings": bindings("clusterrolebindings b"),
		"volumes that share a secret, and other nodes' pods": func(c *controllertest.Cluster, size int) func(int) {
			const volume = `"spec":{"capacity":{"storage":"1Gi"},"accessModes":["ReadWriteOnce"],"claimRef":{"namespace":"a","name":%q},
				"csi":{"driver":"a.test","volumeHandle":"h","nodePublishSecretRef":{"namespace":"a","name":"shared"}}}`
			const pod = `"spec":{"nodeName":%q,"containers":[{"name":"c","image":"i"}],"volumes":[{"name":"v","persistentVolumeClaim":{"claimName":%[1]q}}]}`
			chain, kubelet := start(c), &user.DefaultInfo{Name: "system:node:mine", Groups: []string{user.NodesGroup}}
			c.Fill(size, "persistentvolumes v", fmt.Sprintf(volume, "other-#"))
			c.Fill(size, "pods a/p", fmt.Sprintf(pod, "other-#"))
			c.Create("pods a/mine", fmt.Sprintf(pod, "mine"))
			return func(int) {
				c.Create("persistentvolumes mine", fmt.Sprintf(volume, "mine"))
				expect(c, chain, kubelet, "shared", true)
				c.Delete("persistentvolumes mine", metav1.DeletePropagationBackground)
				expect(c, chain, kubelet, "shared", false)
			}
		},
	} {
		t.Run(name, func(t *testing.T) { controllertest.ExpectFlat(t, func(*controllertest.Cluster) {}, prepare) })
	}
}
