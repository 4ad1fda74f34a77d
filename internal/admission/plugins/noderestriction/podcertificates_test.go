package noderestriction_test

import (
	"context"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/admission/plugins/noderestriction"
	"github.com/keelson/keelson/internal/controlplane/ruletest"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

func uidOf[T resource.Object](t *testing.T, reg resource.Registry, namespace, name string) types.UID {
	obj, err := client.For[T](reg).Get(t.Context(), namespace, name)
	if err != nil {
		t.Fatal(err)
	}
	return obj.GetUID()
}

func TestPodCertificateRequests(t *testing.T) {
	type spec = certificatesv1.PodCertificateRequestSpec
	reg := ruletest.RegistryAt(t, level.At(37), time.Now,
		`{apiVersion: v1, kind: Node, metadata: {name: own}}`,
		`{apiVersion: v1, kind: ServiceAccount, metadata: {name: s}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: own, serviceAccountName: s, containers: [{name: a, image: i}],
			volumes: [{name: v, projected: {sources: [{podCertificate: {signerName: a.test/mounted, keyType: ED25519, credentialBundlePath: b}}]}}]}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: elsewhere}, spec: {nodeName: other, containers: [{name: a, image: i}]}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: mirror, annotations: {kubernetes.io/config.mirror: a}},
			spec: {nodeName: own, containers: [{name: a, image: i}]}}`,
	)
	forPod := func(name string) func(*spec) {
		return func(s *spec) { s.PodName, s.PodUID = name, uidOf[*corev1.Pod](t, reg, "default", name) }
	}
	grants := authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		if a.GetVerb() == "request-podcertificate-signer" && a.GetName() == "a.test/granted" {
			return authorizer.DecisionAllow, "", nil
		}
		return authorizer.DecisionNoOpinion, "", nil
	})
	for name, c := range map[string]struct {
		change func(*spec)
		want   string
	}{
		"a kubelet asks for its pod":   {func(*spec) {}, ""},
		"not as another node":          {func(s *spec) { s.NodeName = "other" }, "is not the requesting node"},
		"not as a former node":         {func(s *spec) { s.NodeUID = "old" }, "inconsistent with the running node"},
		"not for a missing pod":        {func(s *spec) { s.PodName = "absent" }, `pod "absent" not found`},
		"not for a former pod":         {func(s *spec) { s.PodUID = "old" }, "differs from running pod"},
		"not for another node's pod":   {forPod("elsewhere"), "is not running on node"},
		"not for a mirror pod":         {forPod("mirror"), "is a mirror pod"},
		"not as another account":       {func(s *spec) { s.ServiceAccountName = "other" }, "contains serviceAccountName"},
		"not as a former account":      {func(s *spec) { s.ServiceAccountUID = "old" }, "differs from the running service account"},
		"not of a signer not mounted":  {func(s *spec) { s.SignerName = "a.test/other" }, "has no podCertificate volume for signer"},
		"unless that has been granted": {func(s *spec) { s.SignerName = "a.test/granted" }, ""},
	} {
		req := resource.ServerRequest(reg, client.For[*certificatesv1.PodCertificateRequest](reg).Resource())
		req.Context, req.Namespace = t.Context(), metav1.NamespaceDefault
		req.User = &user.DefaultInfo{Name: "system:node:own", Groups: []string{user.NodesGroup}}
		asked := req.Resource.New().(*certificatesv1.PodCertificateRequest)
		asked.Spec = spec{
			SignerName: "a.test/mounted", NodeName: "own", NodeUID: uidOf[*corev1.Node](t, reg, "", "own"),
			ServiceAccountName: "s", ServiceAccountUID: uidOf[*corev1.ServiceAccount](t, reg, "default", "s"),
		}
		forPod("p")(&asked.Spec)
		c.change(&asked.Spec)
		err := noderestriction.Admit(&resource.Attributes{Request: req, Operation: resource.Creating, Object: asked}, grants)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
