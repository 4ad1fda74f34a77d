package rbac

import (
	"bytes"
	"errors"
	"flag"
	"maps"
	"os"
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
)

var rewrite = flag.Bool("rewrite", false, "Write bootstrap_generated.jsonl from bootstrap.yaml.")

func TestGeneratedPolicyIsCurrent(t *testing.T) {
	source, err := os.ReadFile("bootstrap.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var want []byte
	for document := range bytes.SplitSeq(source, []byte("\n---\n")) {
		line, err := yaml.YAMLToJSONStrict(document)
		if err != nil {
			t.Fatalf("%s: %v", document, err)
		}
		want = append(append(want, line...), '\n')
	}
	if *rewrite {
		if err := os.WriteFile("bootstrap_generated.jsonl", want, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !bytes.Equal(bootstrapPolicy, want) {
		t.Error("bootstrap_generated.jsonl is out of date: run make generate")
	}
}

func TestBootstrapHasAsManyObjectsAsKubeAPIServer(t *testing.T) {
	got := map[string]int{}
	for _, obj := range Bootstrap(level.Level{}) {
		got[obj.GetObjectKind().GroupVersionKind().Kind]++
	}
	if want := map[string]int{"ClusterRole": 68, "ClusterRoleBinding": 49, "Role": 7, "RoleBinding": 7}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// switched: KubeletFineGrainedAuthz
func TestBootstrapFollowsTheLevel(t *testing.T) {
	for _, c := range []struct {
		release        level.Release
		gates          string
		role, resource string
		want           bool
	}{
		{35, "", "system:kube-scheduler", "resourceclaims/binding", false},
		{36, "", "system:kube-scheduler", "resourceclaims/binding", true},
		{35, "", "system:controller:expand-controller", "services", true},
		{36, "", "system:controller:expand-controller", "services", false},
		{36, "", "system:cluster-trust-bundle-discovery", "clustertrustbundles", false},
		{34, "ClusterTrustBundle=true", "system:cluster-trust-bundle-discovery", "clustertrustbundles", true},
		{37, "", "system:node", "podcertificaterequests", true},
		{34, "", "system:kubelet-api-admin", "nodes/configz", true},
		{34, "KubeletFineGrainedAuthz=false", "system:kubelet-api-admin", "nodes/configz", false},
	} {
		var choice level.Choice
		gatesErr := choice.SetGates(c.gates)
		l, err := choice.Resolve(c.release)
		if err := errors.Join(gatesErr, err); err != nil {
			t.Fatal(err)
		}
		got := slices.ContainsFunc(Bootstrap(l), func(obj resource.Object) bool {
			role, is := obj.(*rbacv1.ClusterRole)
			return is && role.Name == c.role &&
				slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, c.resource) })
		})
		if got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
