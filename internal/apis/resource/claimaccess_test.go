package resource_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// A questioned authorizer notes what it is asked, and allows one thing.
type questioned struct {
	resource.Authorizer
	allowed string
	asked   []string
}

func (q *questioned) Require(_ context.Context, a authorizer.Attributes) error {
	question := fmt.Sprintf("%s %s/%s %s/%s", a.GetVerb(), a.GetResource(), a.GetSubresource(), a.GetNamespace(), a.GetName())
	q.asked = append(q.asked, question)
	if question == q.allowed {
		return nil
	}
	return errors.New("no")
}

// switched: DRAResourceClaimGranularStatusAuthorization
func TestStatusNeedsPermissions(t *testing.T) {
	const (
		allocated = `{"status": {"allocation": {
			"nodeSelector": {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["here"]}]}]},
			"devices": {"results": [{"request": "r", "driver": "a", "pool": "p", "device": "d"}, {"request": "r", "driver": "b", "pool": "p", "device": "d"}]}},
			"devices": [{"driver": "a", "pool": "p", "device": "d"}]}}`
		reserve    = `{"reservedFor": [{"resource": "pods", "name": "p", "uid": "u"}]}`
		report     = `{"devices": [{"driver": "a", "pool": "p", "device": "d"}, {"driver": "b", "pool": "p", "device": "d"}]}`
		binding    = "patch resourceclaims/binding /"
		anywhere   = "arbitrary-node:patch resourceclaims/driver default/b"
		onItsNode  = "associated-node:patch resourceclaims/driver default/b"
		ofAnother  = "arbitrary-node:patch resourceclaims/driver default/a"
		robot, off = "system:serviceaccount:default:robot", "1.36 DRAResourceClaimGranularStatusAuthorization=false"
	)
	for _, c := range []struct {
		name, level, user, node, status, allowed string
		asked                                    []string
		refused                                  bool
	}{
		{name: "no change", status: `{}`},
		{name: "a reservation", status: reserve, asked: []string{binding}, refused: true},
		{name: "without the gate", level: off, status: reserve},
		{name: "a release takes the devices' status along", status: `{"allocation": null}`, allowed: binding, asked: []string{binding}},
		{name: "only the driver that changes", status: report, allowed: anywhere, asked: []string{anywhere}},
		{
			name: "a removal", status: `{"devices": [{"driver": "b", "pool": "p", "device": "d"}]}`,
			allowed: anywhere, asked: []string{ofAnother, anywhere}, refused: true,
		},
		{name: "on its node", user: robot, node: "here", status: report, allowed: onItsNode, asked: []string{onItsNode}},
		{name: "on its node, as anywhere", user: robot, node: "here", status: report, allowed: anywhere, asked: []string{onItsNode, anywhere}},
		{name: "on another node", user: robot, node: "there", status: report, allowed: onItsNode, asked: []string{anywhere}, refused: true},
		{name: "not a service account", user: "alice", node: "here", status: report, allowed: onItsNode, asked: []string{anywhere}, refused: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			reg := ruletest.RegistryAt(t, ruletest.ParseLevel(t, cmp.Or(c.level, "1.36")), time.Now, validResourceClaim)
			patch := func(reg resource.Registry, body string) error {
				_, err := reg.Patch(&resource.Request{
					Context: t.Context(), Registry: reg, Verb: resource.Patch, Namespace: "default", Name: "a",
					Resource: client.For[*resourcev1.ResourceClaim](reg).Resource().Sub("status"),
					User:     &user.DefaultInfo{Name: c.user, Extra: map[string][]string{serviceaccount.NodeNameKey: {c.node}}},
				}, types.MergePatchType, []byte(body), false)
				return err
			}
			if err := patch(reg, allocated); err != nil {
				t.Fatal(err)
			}
			q := &questioned{allowed: c.allowed}
			err := patch(reg.WithAuthorizer(q), `{"status": `+c.status+`}`)
			if (err != nil) != c.refused || c.refused && !apierrors.IsInvalid(err) || !slices.Equal(q.asked, c.asked) {
				t.Errorf("asked %q and gave %v; want %q, refused: %v", q.asked, err, c.asked, c.refused)
			}
		})
	}
}
