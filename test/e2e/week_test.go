package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keelson/keelson/test/harness"
)

func TestATeamsWeek(t *testing.T) {
	t.Parallel()
	backups := t.TempDir()
	s := startTeamServer(t, "--simulate=all", "--backup-dir="+backups)
	admin := newColleague(t, s.admin)

	// Monday: Ada joins, is refused, and gets the grant that why suggests.
	admin.do("create namespace shop")
	ada := newColleague(t, s.kubeconfigFrom("user", "add", "ada", "--group=dev", "--for=720h"))
	visitor := admin.add("visitor", "", "")
	admin.do("create role deployer -nshop --verb=* --resource=deployments,configmaps")
	admin.do("create rolebinding deployers -nshop --role=deployer --group=dev")
	if out, err := ada.kubectl.Try("get", "secrets", "-nshop"); err == nil || !strings.Contains(out, `User "ada" cannot list resource "secrets"`) {
		t.Errorf("Ada should be refused (%v): %s", err, out)
	}
	const question = "why list secrets -nshop --as=ada --as-group=dev"
	_, grant, _ := strings.Cut(admin.expect(question, `^No.*RoleBinding shop/deployers`), "that would do:\n")
	admin.do("apply -f " + manifestFile(t, grant))
	ada.do("get secrets -nshop")
	admin.expect("who-can list secrets -nshop", `User +ada `)

	// Tuesday: she tries a write, and rolls out.
	settings := manifestFile(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, finalizers: [example.test/hold]}}")
	ada.expect("why -nshop -f "+settings, "would be accepted")
	ada.do("apply -nshop -f " + settings)
	ada.do("create deployment web -nshop --image=web:1 --replicas=2")
	ada.do("rollout status deployment/web -nshop")

	// Wednesday: the server is killed after a wrong change, which is found and taken back all the same.
	admin.do("scale deployment/web -nshop --replicas=0")
	s.restart()
	ada.expect("history deployments -nshop --since=10m", `ada +create +deployment.apps/web.*admin +patch[^\n]*deployment.apps/web +spec.replicas`)
	ada.expect("undo deployment/web -nshop", `\+  replicas: 2`)
	ada.do("wait deployment/web -nshop --for=jsonpath={.status.readyReplicas}=2")
	admin.expect("timeline -nshop -o "+filepath.Join(t.TempDir(), "page.html"), `has \d+ changes`)

	// Thursday: a deletion hangs, and the administrator looks at the load.
	ada.do("delete configmap/settings -nshop --wait=false")
	ada.expect("why-stuck configmap/settings -nshop", "finalizer example.test/hold")
	admin.expect("top", `ada +delete +configmaps`)
	admin.expect("du", `deployments.apps +1 .*shop`)
	for _, command := range []string{
		"user add eve", "user list", "user revoke ada", "rotate admin", "rotate ca", "rotate token-key", question, "who-can list secrets",
		"why -nshop -f " + settings, "why-stuck configmap/settings -nshop", "top", "du", "history -nshop", "undo deployment/web -nshop", "timeline -nshop -o-",
	} {
		visitor.expectFailure(command, `forbidden`)
	}

	// Friday: Ada leaves, and the administrator's credential, which she has seen, is replaced.
	seen := s.copyOfAdmin()
	admin.expect("user revoke ada", "Revoked")
	s.kubeconfigFrom("rotate", "admin")
	s.restart()
	for kubeconfig, known := range map[string]bool{ada.kubeconfig: false, seen: false, visitor.kubeconfig: true, s.admin: true} {
		expectKnown(t, known, configFrom(t, kubeconfig))
	}
	taken, err := os.ReadDir(backups)
	harness.Must(t, err)
	if len(taken) == 0 {
		t.Error("the week has no backup")
	}
}
