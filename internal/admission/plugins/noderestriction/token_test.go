package noderestriction_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/admission/plugins/noderestriction"
	"github.com/keelson/keelson/internal/controlplane/ruletest"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

func TestTokens(t *testing.T) {
	pod := func(name, node, volume string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeName: %s, serviceAccountName: a,
			containers: [{name: a, image: i}], volumes: [{name: v, %s}]}}`, name, node, volume)
	}
	reg := ruletest.Registry(t, time.Now,
		pod("projected", "own", `projected: {sources: [{serviceAccountToken: {path: t, audience: used}}]}`),
		pod("inline", "own", `csi: {driver: a.test}`),
		pod("claimed", "own", `persistentVolumeClaim: {claimName: c}`),
		pod("elsewhere", "other", `emptyDir: {}`),
		`{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: a.test}, spec: {tokenRequests: [{audience: driver}]}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c},
			spec: {volumeName: v, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}`,
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: v},
			spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1}, csi: {driver: a.test, volumeHandle: h}}}`,
	)
	grants := authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		if a.GetVerb() == "request-serviceaccounts-token-audience" && a.GetResource() == "granted" {
			return authorizer.DecisionAllow, "", nil
		}
		return authorizer.DecisionNoOpinion, "", nil
	})
	for _, c := range []struct {
		name, pod, audiences string
		changeUID            func(ref *authenticationv1.BoundObjectReference)
		wantError            string
	}{
		{name: "a projected volume's audience is allowed", pod: "projected", audiences: "used"},
		{name: "so is that of an inline volume's driver", pod: "inline", audiences: "driver"},
		{name: "so is that of a claim's driver", pod: "claimed", audiences: "driver"},
		{name: "so is one that the authorizer grants", pod: "projected", audiences: "granted"},
		{name: "no other is", pod: "projected", audiences: "driver", wantError: `audience "driver" not found in pod spec volume`},
		{name: "there is at most one audience", pod: "projected", audiences: "used granted", wantError: "0 or 1 audiences"},
		{name: "the token is bound to a pod", wantError: "not bound to a pod"},
		{name: "the pod is on the kubelet's node", pod: "elsewhere", wantError: "scheduled on a different node"},
		{
			name: "the binding has a UID", pod: "projected", wantError: "without a uid",
			changeUID: func(ref *authenticationv1.BoundObjectReference) { ref.UID = "" },
		},
		{
			name: "the UID is the pod's", pod: "projected", wantError: "does not match the UID in record",
			changeUID: func(ref *authenticationv1.BoundObjectReference) { ref.UID = "other" },
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			asked := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: strings.Fields(c.audiences)}}
			if c.pod != "" {
				bound, err := client.For[*corev1.Pod](reg).Get(t.Context(), "default", c.pod)
				if err != nil {
					t.Fatal(err)
				}
				asked.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: c.pod, UID: bound.UID}
			}
			if c.changeUID != nil {
				c.changeUID(asked.Spec.BoundObjectRef)
			}
			req := &resource.Request{
				Context: t.Context(), Registry: reg, Resource: reg.ResourceIn("serviceaccounts").Sub("token"), Namespace: "default", Name: "a",
				User: &user.DefaultInfo{Name: "system:node:own", Groups: []string{user.NodesGroup}},
			}
			err := noderestriction.Admit(&resource.Attributes{Request: req, Operation: resource.Creating, Object: asked}, grants)
			if (err == nil) != (c.wantError == "") || err != nil && !strings.Contains(err.Error(), c.wantError) {
				t.Errorf("got %v, want %q", err, c.wantError)
			}
		})
	}
}
