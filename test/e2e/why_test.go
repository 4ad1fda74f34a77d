package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/http/why"
	"github.com/keelson/keelson/test/harness"
)

// An asker runs keelson's commands as one user.
type asker struct {
	t          *testing.T
	kubeconfig string
}

func askerOf(t *testing.T, s *harness.Server, user string) asker {
	return asker{t, s.Kubeconfig(t, user)}
}

// try returns all that a command prints, and an error unless it ends as wanted and that matches a pattern.
func (a asker) try(succeeds bool, pattern, command string) (string, error) {
	out, err := program(a.t, a.t.TempDir(), "keelson", append(strings.Fields(command), "--kubeconfig="+a.kubeconfig)...).CombinedOutput()
	if (err == nil) != succeeds || !regexp.MustCompile("(?s)"+pattern).Match(out) || strings.ContainsAny(string(out), "\x1b\u009b") {
		return string(out), fmt.Errorf("keelson %s (succeeded: %t) does not print %q as plain text:\n%s", command, err == nil, pattern, out)
	}
	return string(out), nil
}

func (a asker) expect(pattern, command string) string {
	a.t.Helper()
	out, err := a.try(true, pattern, command)
	if err != nil {
		a.t.Error(err)
	}
	return out
}

func (a asker) expectFailure(pattern, command string) {
	a.t.Helper()
	if _, err := a.try(false, pattern, command); err != nil {
		a.t.Error(err)
	}
}

func (a asker) await(pattern, command string) {
	a.t.Helper()
	harness.Eventually(a.t, func() error {
		_, err := a.try(true, pattern, command)
		return err
	})
}

func manifestFile(t *testing.T, text string) string {
	return harness.File(t, "manifest.yaml", []byte(text))
}

// grantTo gives a user rules in a namespace, or in the cluster if that is "".
func grantTo(t *testing.T, s *harness.Server, user, namespace, rules string) {
	t.Helper()
	at, kind := "/apis/rbac.authorization.k8s.io/v1/namespaces/"+namespace+"/", "Role"
	if namespace == "" {
		at, kind = "/apis/rbac.authorization.k8s.io/v1/cluster", "ClusterRole"
	}
	create(t, s, at+"roles", `{"metadata":{"name":%q},"rules":[%s]}`, user, rules)
	create(t, s, at+"rolebindings", `{"metadata":{"name":%q},"roleRef":{"kind":%q,"name":%[1]q},"subjects":[{"kind":"User","name":%[1]q}]}`, user, kind)
}

func TestWhyNamesTheRulesAndAGrantThatWorks(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	admin := askerOf(t, s, "admin")
	kubectl := harness.NewKubectl(t, admin.kubeconfig)
	create(t, s, "/api/v1/namespaces", `{"metadata":{"name":"shop"}}`)
	kubectl.Expect("created", "create", "role", "reader", "-nshop", "--verb=get", "--resource=secrets")
	kubectl.Expect("created", "create", "rolebinding", "readers", "-nshop", "--role=reader", "--group=developers", "--user=\x1b[2J\u009b", "--serviceaccount=shop:ci")
	kubectl.Expect("created", "create", "rolebinding", "stale", "-nshop", "--role=gone", "--user=alice")
	grantTo(t, s, "alice", "default", `{"apiGroups":[""],"resources":["secrets"],"verbs":["list"]}`)
	grantTo(t, s, "bob", "shop", `{"apiGroups":[""],"resources":["secrets"],"resourceNames":["tls"],"verbs":["get"]}`)

	const alice = " --as=alice --as-group=developers"
	admin.expect(`^Yes.*RoleBinding shop/readers gives Role shop/reader to Group developers\n +rule +verbs: \["get"\]`, "why get secret/db -nshop"+alice)
	admin.expect(`^Yes.*to ServiceAccount shop/ci`, "why get secrets -nshop --as=system:serviceaccount:shop:ci")
	admin.expect(`^Yes.*system:masters +allow`, "why delete nodes")
	admin.expect(`^Yes.*system:public-info-viewer`, "why get /healthz --as=system:anonymous")
	admin.expect(`^No.*lacks +the name "db"`, "why get secrets db -nshop --as=bob")
	for question, want := range map[string]string{
		"list secrets -nshop":     `lacks +the verb "list".*only in the namespace "default".*shop/stale.*"gone" not found`,
		"create pods/exec -A":     `create pods/exec at the cluster scope.*kind: ClusterRoleBinding`,
		"get /metrics":            `nonResourceURLs:\n  - /metrics`,
		"patch deploy/web -nshop": `resourceNames:\n  - web`,
	} {
		_, grant, _ := strings.Cut(admin.expect("^No.*"+want, "why "+question+alice), "that would do:\n")
		kubectl.Expect("created", "apply", "--validate=false", "-f", manifestFile(t, grant))
		admin.expect("^Yes", "why "+question+alice)
	}
	harness.NewKubectl(t, s.Kubeconfig(t, "alice")).Expect("No resources", "get", "secrets", "-nshop")

	admin.expect(`Group +developers +RoleBinding shop/readers +Role shop/reader\n.*\\x1b\[2J.*bob .*every name but tls.*not listed: Node`, "who-can get secrets -nshop")
	var everywhere why.WhoCan
	harness.Must(t, json.Unmarshal([]byte(admin.expect("cluster-admin", "who-can get secrets -A -ojson")), &everywhere))
	for _, m := range everywhere.Subjects {
		if m.Binding.Namespace != "" {
			t.Errorf("%+v counts in all namespaces", m.Binding)
		}
	}
	admin.expect(`\\u001b\[2J\\u009b`, "who-can get secrets -nshop -ojson")
	admin.expectFailure(`no resource type "secrts"`, "why list secrts")
	admin.expectFailure(`name a verb and a resource`, "who-can secrets")

	if own := askerOf(t, s, "bob").expect(`^No.*lacks +the verb "delete".*not shown`, "why delete secret/tls -nshop"); strings.Contains(own, "shop/bob") {
		t.Errorf("bob sees a binding:\n%s", own)
	}
}

func TestWhyKnowsTheOtherAuthorizers(t *testing.T) {
	t.Parallel()
	policy := harness.File(t, "abac.jsonl", []byte(`{"apiVersion":"abac.authorization.kubernetes.io/v1beta1","kind":"Policy",`+
		`"spec":{"user":"alice","namespace":"*","resource":"pods"}}`))
	_, kubeconfig := startCommand(t, t.TempDir(), "--secure-port=0", "--storage-backend=memory", "--authorization-mode=ABAC", "--authorization-policy-file="+policy)
	admin := asker{t, kubeconfig}
	admin.expect(`^Yes.*ABAC +allow\n$`, "why list pods --as=alice")
	admin.expect(`^No.*ABAC +no opinion.*RBAC is not asked.\n$`, "why list secrets --as=alice")
	admin.expect(`^No role.*count for nothing.*ABAC`, "who-can list pods")
}

func TestEachExplanationNeedsTheRightsToWhatItShows(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	grantTo(t, s, "alice", "", `{"nonResourceURLs":["*"],"verbs":["*"]}`)
	alice, bob := askerOf(t, s, "alice"), askerOf(t, s, "bob")
	file := manifestFile(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
	for _, command := range []string{
		"why list secrets --as=bob", "why list secrets --as-group=auditors", "who-can list secrets", "why -f " + file, "why --as=admin -f " + file,
		"why-stuck ns/default", "top", "du", "du -ndefault",
	} {
		alice.expectFailure(`^keelson: .*forbidden: User "(alice|admin)" cannot [^\n]*\n$`, command)
	}
	for path, want := range map[string]int{
		why.AccessRoute + "?verb=get&resource=pods": http.StatusForbidden,
		why.TopRoute + "/../../../../metrics":       http.StatusNotFound,
		why.TopRoute + "/../../../../apis":          http.StatusNotFound,
	} {
		answer, err := s.Client(t, "").Get(s.URL + path)
		harness.Must(t, err)
		harness.Must(t, answer.Body.Close())
		if answer.StatusCode != want {
			t.Errorf("a stranger gets %s for %s", answer.Status, path)
		}
	}

	// The rights to what is shown are enough, without that to a path.
	grantTo(t, s, "bob", "", `{"apiGroups":["rbac.authorization.k8s.io"],"resources":["*"],"verbs":["list"]}`)
	bob.expect("cluster-admin", "who-can list secrets")
	bob.expectFailure(`cannot create resource "subjectaccessreviews"`, "why list secrets --as=alice")
	grantTo(t, s, "bob", "default", `{"apiGroups":["","authorization.k8s.io"],"resources":["configmaps","localsubjectaccessreviews"],"verbs":["list","create","patch"]}`)
	bob.expect("^No", "why list secrets --as=alice")
	bob.expectFailure("forbidden", "why list secrets -nkube-system --as=alice")
	create(t, s, configMapsPath, `{"metadata":{"name":"a"}}`)
	create(t, s, "/api/v1/namespaces/default/secrets", `{"metadata":{"name":"hidden"}}`)
	if out := bob.expect(`configmaps +1 .*only what you may list`, "du -ndefault"); strings.Contains(out, "secrets") {
		t.Errorf("bob sees Secrets:\n%s", out)
	}
	patch, err := http.NewRequest(http.MethodPatch, s.URL+configMapsPath+"/a?dryRun=All", strings.NewReader("{}"))
	harness.Must(t, err)
	patch.Header = http.Header{"Accept": {why.TraceMediaType}, "Content-Type": {"application/merge-patch+json"}}
	answer, err := s.Client(t, "bob").Do(patch)
	harness.Must(t, err)
	harness.Must(t, answer.Body.Close())
	if answer.StatusCode != http.StatusForbidden {
		t.Errorf("the trace of a patch, without the right to get, gets %s", answer.Status)
	}
}

const tracedPolicies = `---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: no-debug}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps, secrets]}]},
  validations: [{expression: "!('debug' in object.data)", messageExpression: "'debug is ' + object.data.debug"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: all}, spec: {policyName: no-debug, validationActions: [Deny]}}
---
{apiVersion: admissionregistration.k8s.io/v1beta1, kind: MutatingAdmissionPolicy, metadata: {name: team}, spec: {reinvocationPolicy: Never,
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]},
  mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{metadata: Object.metadata{labels: {'team': 'red'}}}"}}]}}
---
{apiVersion: admissionregistration.k8s.io/v1beta1, kind: MutatingAdmissionPolicyBinding, metadata: {name: all}, spec: {policyName: team}}
`

func TestWhyTracesAWrite(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true", "--lifecycle-controllers=all")
	admin := askerOf(t, s, "admin")
	kubectl := harness.NewKubectl(t, admin.kubeconfig)
	kubectl.Expect("created", "create", "--validate=false", "-f", manifestFile(t, tracedPolicies))
	slow := admissionHook(t, "slow", func() admissionv1.AdmissionResponse {
		time.Sleep(20 * time.Millisecond)
		return admissionv1.AdmissionResponse{
			Allowed: true, Patch: []byte(`[{"op":"add","path":"/data/k","value":"\u001b[2J"}]`), PatchType: ptr.To(admissionv1.PatchTypeJSONPatch),
		}
	})
	broken := admissionHook(t, "broken", func() admissionv1.AdmissionResponse { panic(http.ErrAbortHandler) })
	broken.FailurePolicy = ptr.To(v1.Ignore)
	picky := *slow.DeepCopy()
	picky.Name, picky.ObjectSelector = "picky.example.test", &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}
	configurations := kubernetes.NewForConfigOrDie(s.Config("admin")).AdmissionregistrationV1()
	_, err := configurations.MutatingWebhookConfigurations().Create(t.Context(),
		&v1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "m"}, Webhooks: []v1.MutatingWebhook{broken, picky, slow}}, metav1.CreateOptions{})
	harness.Must(t, err)

	plain := manifestFile(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: v}}")
	admin.expect(`^create configmaps/a -n default would be accepted.*mutating policy team \(all\): changed\n +\+ metadata.labels.team: "red"\n`+
		`.*broken.example.test \(m\): failed, ignored\n +failed calling.*picky.example.test \(m\): skipped`+
		`.*ms +mutating webhook slow.example.test \(m\): changed\n +~ data.k: "v" -> "\\u001b\[2J"\n.*validating policy no-debug \(all\): passed`, "why -f "+plain)
	expectAnswer(t, s, http.MethodGet, configMapsPath+"/a", nil, http.StatusNotFound, "")
	admin.expect(`would be refused \(422\).*no-debug \(all\): refused\n +debug is yes\n`,
		"why -f "+manifestFile(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {debug: "yes"}}`))
	admin.expect(`rules validation: refused\n.*metadata.name: Invalid`, "why -f "+manifestFile(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: A}, data: {k: v}}"))
	admin.expect(`defaults: refused\n.*unknown field "dta"`, "why -f "+manifestFile(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {}}"))
	admin.expect(`NamespaceLifecycle: refused`, "why -nnowhere -f "+plain)
	admin.expectFailure(`has no kind Gizmo`, "why -f "+manifestFile(t, "{apiVersion: v1, kind: Gizmo, metadata: {name: a}}"))
	admin.await(`defaults: changed\n.*\+ spec.containers\[name=c\].imagePullPolicy: "Always".*ServiceAccount: changed.*DefaultTolerationSeconds: changed.*status.qosClass`,
		"why -f "+manifestFile(t, "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}"))

	kubectl.Expect("created", "create", "service", "clusterip", "web", "--tcp=80:80")
	admin.expect(`^patch services/web.*request: changed\n.*port: 443\n.*defaults: changed\n.*protocol: "TCP"`,
		"why -f "+manifestFile(t, "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: tls, port: 443}]}}"))

	create(t, s, "/api/v1/namespaces/default/secrets", `{"metadata":{"name":"old"},"stringData":{"k":"hunter1"}}`)
	secrets := manifestFile(t, "apiVersion: v1\nkind: Secret\nmetadata: {name: old}\nstringData: {k: hunter2}\n---\n"+
		"apiVersion: v1\nkind: Secret\nmetadata: {name: new}\nstringData: {debug: hunter3}\n")
	for _, format := range []string{"", " -ojson"} {
		if out := admin.expect(`request[^\n]*\n[^+]*data.k.*\(masked\).*defaults.*refused.*debug is \(masked\)`, "why -f "+secrets+format); strings.Contains(out, "hunter") || strings.Contains(out, "aHVudGVy") {
			t.Errorf("a Secret's value shows:\n%s", out)
		}
	}

	grantTo(t, s, "alice", "default", `{"apiGroups":[""],"resources":["configmaps"],"verbs":["create"]}`)
	out := askerOf(t, s, "alice").expect(`MutatingAdmissionWebhook: changed\n +~ data.k.*right to list mutatingwebhookconfigurations`, "why -f "+plain)
	if strings.Contains(out, "example.test") || strings.Contains(out, "no-debug") {
		t.Errorf("alice sees what she may not list:\n%s", out)
	}
	admin.expect("slow.example.test", "why --as=alice -f "+plain)

	_, err = configurations.ValidatingWebhookConfigurations().Create(t.Context(), &v1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "v"}, Webhooks: []v1.ValidatingWebhook{{
			Name: broken.Name, ClientConfig: broken.ClientConfig, Rules: broken.Rules, SideEffects: broken.SideEffects, AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	harness.Must(t, err)
	admin.expect(`refused \(500\).*validating webhook broken.example.test \(v\): refused\n[^\n]*failed calling webhook`, "why -f "+plain)
}

func TestWhyStuckFollowsADeletion(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--lifecycle-controllers=all", "--disable-admission-plugins=ServiceAccount")
	admin := askerOf(t, s, "admin")
	kubectl := harness.NewKubectl(t, admin.kubeconfig)
	const shop = "/api/v1/namespaces/shop/"
	create(t, s, "/api/v1/namespaces", `{"metadata":{"name":"shop"}}`)
	create(t, s, shop+"configmaps", `{"metadata":{"name":"owner"}}`)
	uid, err := kubectl.Try("get", "cm/owner", "-nshop", "-ojsonpath={.metadata.uid}")
	harness.Must(t, err)
	for i := range 10 {
		create(t, s, shop+"secrets?fieldManager=vault", `{"metadata":{"name":"s%d","finalizers":["example.test/hold"],
			"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"owner","uid":%q,"blockOwnerDeletion":%t}]}}`, i, uid, i == 7)
	}
	admin.expect(`^configmaps/owner -n shop is not being deleted\n$`, "why-stuck cm/owner -nshop")
	kubectl.Expect("deleted", "delete", "cm/owner", "-nshop", "--cascade=foreground", "--wait=false")
	admin.await(`foregroundDeletion.*\(1\)\n    secrets/s7 -n shop has been due.*finalizer example.test/hold, set by vault: its controller`, "why-stuck cm owner -nshop")
	kubectl.Expect("deleted", "delete", "ns/shop", "--wait=false")
	admin.await(`^namespaces/shop has been due.*finalizer kubernetes: .*\(11\).*configmaps/owner.*and 7 more secrets like it`, "why-stuck ns/shop")
	grantTo(t, s, "alice", "", `{"apiGroups":[""],"resources":["namespaces","configmaps"],"verbs":["get","list"]}`)
	if out := askerOf(t, s, "alice").expect(`configmaps/owner.*you may not read: .*secrets`, "why-stuck ns/shop"); strings.Contains(out, "s7") {
		t.Errorf("alice sees a Secret:\n%s", out)
	}

	create(t, s, "/api/v1/namespaces/default/persistentvolumeclaims",
		`{"metadata":{"name":"data"},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}}`)
	create(t, s, "/api/v1/namespaces/default/pods", `{"metadata":{"name":"db"},"spec":{"nodeName":"lost","containers":[{"name":"c","image":"i"}],
		"volumes":[{"name":"v","persistentVolumeClaim":{"claimName":"data"}}]}}`)
	kubectl.Expect("deleted", "delete", "pvc/data", "pod/db", "--wait=false")
	admin.expect(`pvc-protection.*pods/db -n default.*node "lost".*does not exist`, "why-stuck pvc/data")

	create(t, s, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", "%s", widgetDefinition(`{"strategy":"None"}`))
	const widgets = "/apis/example.test/v1/namespaces/default/widgets"
	awaitAnswer(t, s, widgets, "WidgetList")
	create(t, s, widgets, "%s", widgetJSON("v1", `"name":"w","finalizers":["example.test/hold"]`, `"size":1`))
	kubectl.Expect("deleted", "delete", "crd/widgets.example.test", "--wait=false")
	admin.await(`customresourcecleanup.*widgets.example.test/w -n default has been due`, "why-stuck crd/widgets.example.test")
	admin.expectFailure(`"gone" not found`, "why-stuck cm/gone")
}

func TestWhyStuckWithoutControllers(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	admin := askerOf(t, s, "admin")
	kubectl := harness.NewKubectl(t, admin.kubeconfig)
	uidOf := func(object string) string {
		uid, err := kubectl.Try("get", object, "-ojsonpath={.metadata.uid}")
		harness.Must(t, err)
		return uid
	}
	for _, name := range []string{"a", "b", "alone"} {
		create(t, s, configMapsPath, `{"metadata":{"name":%q}}`, name)
	}
	for name, owner := range map[string]string{"a": "b", "b": "a"} {
		mergePatch(t, s, configMapsPath+"/"+name,
			`{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":%q,"uid":%q,"blockOwnerDeletion":true}]}}`, owner, uidOf("cm/"+owner))
	}
	kubectl.Expect("deleted", "delete", "cm", "a", "b", "alone", "--cascade=foreground", "--wait=false")
	admin.expect(`configmaps/b.*configmaps/a -n default is above: they wait for each other`, "why-stuck cm/a")
	admin.expect(`garbage collector should let go. Check that it runs`, "why-stuck cm/alone")

	create(t, s, "/api/v1/namespaces/default/persistentvolumeclaims",
		`{"metadata":{"name":"data"},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}}`)
	create(t, s, "/api/v1/persistentvolumes", `{"metadata":{"name":"disk"},"spec":{"accessModes":["ReadWriteOnce"],"capacity":{"storage":"1Gi"},
		"hostPath":{"path":"/d"},"claimRef":{"namespace":"default","name":"data"}}}`)
	kubectl.Expect("deleted", "delete", "pv/disk", "--wait=false")
	admin.expect(`pv-protection.*persistentvolumeclaims/data -n default is not being deleted`, "why-stuck pv/disk")
}

func TestTopAndDu(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--storage-backend=embedded", "--data-dir="+t.TempDir())
	admin := askerOf(t, s, "admin")
	for _, name := range []string{"contested", "restless", "shared"} {
		create(t, s, configMapsPath, `{"metadata":{"name":%q},"data":{"a":"b"}}`, name)
	}
	for i := range 10 {
		mergePatch(t, s, configMapsPath+"/contested?fieldManager=scaler", `{"data":{"replicas":"%d"}}`, i+2)
		mergePatch(t, s, configMapsPath+"/contested?fieldManager=gitops", `{"data":{"replicas":"1"}}`)
		mergePatch(t, s, configMapsPath+"/restless?fieldManager=clock", `{"data":{"seen":"%d"}}`, i%2)
		mergePatch(t, s, configMapsPath+fmt.Sprint("/shared?fieldManager=m", i%2), `{"data":{"k%d":"%d"}}`, i%2, i/2%2)
	}
	create(t, s, "/api/v1/namespaces/kube-public/secrets", `{"metadata":{"name":"big"},"stringData":{"k":%q}}`, strings.Repeat("x", 300<<10))
	for range 3 {
		if _, err := kubernetes.NewForConfigOrDie(s.Config("alice")).CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{}); err == nil {
			t.Fatal("alice may list Secrets")
		}
	}
	watch, err := kubernetes.NewForConfigOrDie(s.Config("admin")).AppsV1().Deployments("").Watch(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	admin.expect(`Open watches: 1\..*admin +patch +configmaps +40 +0 .*Fight: configmaps/contested -n default, 21 writes\n`+
		` +by +admin \(scaler\), admin \(gitops\)\n +fields +data.replicas\nLoop: configmaps/shared.*Loop: configmaps/restless[^\n]*\n +by +admin \(clock\)\n +fields +data.seen\n$`, "top --since=5m")
	watch.Stop()
	admin.await(`Open watches: 0\..*alice +list +secrets +3 +3 refused`, "top --since=5m")
	admin.expectFailure("at most 5m", "top --since=1h")

	admin.expect(`The data file has \d.*RESOURCE[^\n]*\nsecrets +1 +300\.\d KiB +1 .*NAMESPACE.*kube-public .*LARGEST[^\n]*\nsecrets/big -n kube-public`, "du")
	var usage why.Usage
	harness.Must(t, json.Unmarshal([]byte(admin.expect("", "du -ndefault -ojson")), &usage))
	if got := usage.Resources[0]; got.Name != "configmaps" || got.Objects != 3 || got.Revisions != 43 || len(usage.Namespaces) != 1 {
		t.Errorf("got %+v", usage)
	}
}
