package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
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
	admin := newColleague(t, s.Kubeconfig(t, "admin"))
	kubectl := admin.kubectl
	create(t, s, "/api/v1/namespaces", `{"metadata":{"name":"shop"}}`)
	kubectl.Expect("created", "create", "role", "reader", "-nshop", "--verb=get", "--resource=secrets")
	kubectl.Expect("created", "create", "rolebinding", "readers", "-nshop", "--role=reader", "--group=developers", "--user=\x1b[2J\u009b", "--serviceaccount=shop:ci")
	kubectl.Expect("created", "create", "rolebinding", "stale", "-nshop", "--role=gone", "--user=alice")
	grantTo(t, s, "alice", "default", `{"apiGroups":[""],"resources":["secrets"],"verbs":["list"]}`)
	grantTo(t, s, "bob", "shop", `{"apiGroups":[""],"resources":["secrets"],"resourceNames":["tls"],"verbs":["get"]}`)

	const alice = " --as=alice --as-group=developers"
	admin.expect("why get secret/db -nshop"+alice, `^Yes.*RoleBinding shop/readers gives Role shop/reader to Group developers\n +rule +verbs: \["get"\]`)
	admin.expect("why get secrets -nshop --as=system:serviceaccount:shop:ci", `^Yes.*to ServiceAccount shop/ci`)
	admin.expect("why delete nodes", `^Yes.*system:masters +allow`)
	admin.expect("why get /healthz --as=system:anonymous", `^Yes.*system:public-info-viewer`)
	admin.expect("why get secrets db -nshop --as=bob", `^No.*lacks +the name "db"`)
	for question, want := range map[string]string{
		"list secrets -nshop":     `lacks +the verb "list".*only in the namespace "default".*shop/stale.*"gone" not found`,
		"create pods/exec -A":     `create pods/exec at the cluster scope.*kind: ClusterRoleBinding`,
		"get /metrics":            `nonResourceURLs:\n  - /metrics`,
		"patch deploy/web -nshop": `resourceNames:\n  - web`,
	} {
		_, grant, _ := strings.Cut(admin.expect("why "+question+alice, "^No.*"+want), "that would do:\n")
		kubectl.Expect("created", "apply", "--validate=false", "-f", manifestFile(t, grant))
		admin.expect("why "+question+alice, "^Yes")
	}
	harness.NewKubectl(t, s.Kubeconfig(t, "alice")).Expect("No resources", "get", "secrets", "-nshop")

	admin.expect("who-can get secrets -nshop", `Group +developers +RoleBinding shop/readers +Role shop/reader\n.*\\x1b\[2J.*bob .*every name but tls.*not listed: Node`)
	var everywhere why.WhoCan
	harness.Must(t, json.Unmarshal([]byte(admin.expect("who-can get secrets -A -ojson", "cluster-admin")), &everywhere))
	for _, m := range everywhere.Subjects {
		if m.Binding.Namespace != "" {
			t.Errorf("%+v counts in all namespaces", m.Binding)
		}
	}
	admin.expect("who-can get secrets -nshop -ojson", `\\u001b\[2J\\u009b`)
	admin.expectFailure("why list secrts", `no resource type "secrts"`)
	admin.expectFailure("who-can secrets", `name a verb and a resource`)

	if own := newColleague(t, s.Kubeconfig(t, "bob")).expect("why delete secret/tls -nshop", `^No.*lacks +the verb "delete".*not shown`); strings.Contains(own, "shop/bob") {
		t.Errorf("bob sees a binding:\n%s", own)
	}
}

func TestWhyKnowsTheOtherAuthorizers(t *testing.T) {
	t.Parallel()
	policy := harness.File(t, "abac.jsonl", []byte(`{"apiVersion":"abac.authorization.kubernetes.io/v1beta1","kind":"Policy",`+
		`"spec":{"user":"alice","namespace":"*","resource":"pods"}}`))
	_, kubeconfig := startCommand(t, t.TempDir(), "--secure-port=0", "--storage-backend=memory", "--authorization-mode=ABAC", "--authorization-policy-file="+policy)
	admin := newColleague(t, kubeconfig)
	admin.expect("why list pods --as=alice", `^Yes.*ABAC +allow\n$`)
	admin.expect("why list secrets --as=alice", `^No.*ABAC +no opinion.*RBAC is not asked.\n$`)
	admin.expect("who-can list pods", `^No role.*count for nothing.*ABAC`)
}

func TestEachExplanationNeedsTheRightsToWhatItShows(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	grantTo(t, s, "alice", "", `{"nonResourceURLs":["*"],"verbs":["*"]}`)
	alice, bob := newColleague(t, s.Kubeconfig(t, "alice")), newColleague(t, s.Kubeconfig(t, "bob"))
	file := manifestFile(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
	for _, command := range []string{
		"why list secrets --as=bob", "why list secrets --as-group=auditors", "who-can list secrets", "why -f " + file, "why --as=admin -f " + file,
		"why-stuck ns/default", "top", "du", "du -ndefault",
	} {
		alice.expectFailure(command, `^keelson: .*forbidden: User "(alice|admin)" cannot [^\n]*\n$`)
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
	bob.expect("who-can list secrets", "cluster-admin")
	bob.expectFailure("why list secrets --as=alice", `cannot create resource "subjectaccessreviews"`)
	grantTo(t, s, "bob", "default", `{"apiGroups":["","authorization.k8s.io"],"resources":["configmaps","localsubjectaccessreviews"],"verbs":["list","create","patch"]}`)
	bob.expect("why list secrets --as=alice", "^No")
	bob.expectFailure("why list secrets -nkube-system --as=alice", "forbidden")
	create(t, s, configMapsPath, `{"metadata":{"name":"a"}}`)
	create(t, s, "/api/v1/namespaces/default/secrets", `{"metadata":{"name":"hidden"}}`)
	if out := bob.expect("du -ndefault", `configmaps +1 .*only what you may list`); strings.Contains(out, "secrets") {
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
	admin := newColleague(t, s.Kubeconfig(t, "admin"))
	kubectl := admin.kubectl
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
	admin.expect("why -f "+plain, `^create configmaps/a -n default would be accepted.*mutating policy team \(all\): changed\n +\+ metadata.labels.team: "red"\n`+
		`.*broken.example.test \(m\): failed, ignored\n +failed calling.*picky.example.test \(m\): skipped`+
		`.*ms +mutating webhook slow.example.test \(m\): changed\n +~ data.k: "v" -> "\\u001b\[2J"\n.*validating policy no-debug \(all\): passed`)
	expectAnswer(t, s, http.MethodGet, configMapsPath+"/a", nil, http.StatusNotFound, "")
	admin.expect("why -f "+manifestFile(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {debug: "yes"}}`), `would be refused \(422\).*no-debug \(all\): refused\n +debug is yes\n`)
	admin.expect("why -f "+manifestFile(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: A}, data: {k: v}}"), `rules validation: refused\n.*metadata.name: Invalid`)
	admin.expect("why -f "+manifestFile(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {}}"), `defaults: refused\n.*unknown field "dta"`)
	admin.expect("why -nnowhere -f "+plain, `NamespaceLifecycle: refused`)
	admin.expectFailure("why -f "+manifestFile(t, "{apiVersion: v1, kind: Gizmo, metadata: {name: a}}"), `has no kind Gizmo`)
	admin.await("why -f "+manifestFile(t, "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}"), `defaults: changed\n.*\+ spec.containers\[name=c\].imagePullPolicy: "Always".*ServiceAccount: changed.*DefaultTolerationSeconds: changed.*status.qosClass`)

	kubectl.Expect("created", "create", "service", "clusterip", "web", "--tcp=80:80")
	admin.expect("why -f "+manifestFile(t, "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: tls, port: 443}]}}"), `^patch services/web.*request: changed\n.*port: 443\n.*defaults: changed\n.*protocol: "TCP"`)

	create(t, s, "/api/v1/namespaces/default/secrets", `{"metadata":{"name":"old"},"stringData":{"k":"hunter1"}}`)
	secrets := manifestFile(t, "apiVersion: v1\nkind: Secret\nmetadata: {name: old}\nstringData: {k: hunter2}\n---\n"+
		"apiVersion: v1\nkind: Secret\nmetadata: {name: new}\nstringData: {debug: hunter3}\n")
	for _, format := range []string{"", " -ojson"} {
		if out := admin.expect("why -f "+secrets+format, `request[^\n]*\n[^+]*data.k.*\(masked\).*defaults.*refused.*debug is \(masked\)`); strings.Contains(out, "hunter") || strings.Contains(out, "aHVudGVy") {
			t.Errorf("a Secret's value shows:\n%s", out)
		}
	}

	grantTo(t, s, "alice", "default", `{"apiGroups":[""],"resources":["configmaps"],"verbs":["create"]}`)
	out := newColleague(t, s.Kubeconfig(t, "alice")).expect("why -f "+plain, `MutatingAdmissionWebhook: changed\n +~ data.k.*right to list mutatingwebhookconfigurations`)
	if strings.Contains(out, "example.test") || strings.Contains(out, "no-debug") {
		t.Errorf("alice sees what she may not list:\n%s", out)
	}
	admin.expect("why --as=alice -f "+plain, "slow.example.test")

	_, err = configurations.ValidatingWebhookConfigurations().Create(t.Context(), &v1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "v"}, Webhooks: []v1.ValidatingWebhook{{
			Name: broken.Name, ClientConfig: broken.ClientConfig, Rules: broken.Rules, SideEffects: broken.SideEffects, AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	harness.Must(t, err)
	admin.expect("why -f "+plain, `refused \(500\).*validating webhook broken.example.test \(v\): refused\n[^\n]*failed calling webhook`)
}

func TestWhyStuckFollowsADeletion(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--lifecycle-controllers=all", "--disable-admission-plugins=ServiceAccount")
	admin := newColleague(t, s.Kubeconfig(t, "admin"))
	kubectl := admin.kubectl
	const shop = "/api/v1/namespaces/shop/"
	create(t, s, "/api/v1/namespaces", `{"metadata":{"name":"shop"}}`)
	create(t, s, shop+"configmaps", `{"metadata":{"name":"owner"}}`)
	uid, err := kubectl.Try("get", "cm/owner", "-nshop", "-ojsonpath={.metadata.uid}")
	harness.Must(t, err)
	for i := range 10 {
		create(t, s, shop+"secrets?fieldManager=vault", `{"metadata":{"name":"s%d","finalizers":["example.test/hold"],
			"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"owner","uid":%q,"blockOwnerDeletion":%t}]}}`, i, uid, i == 7)
	}
	admin.expect("why-stuck cm/owner -nshop", `^configmaps/owner -n shop is not being deleted\n$`)
	kubectl.Expect("deleted", "delete", "cm/owner", "-nshop", "--cascade=foreground", "--wait=false")
	admin.await("why-stuck cm owner -nshop", `foregroundDeletion.*\(1\)\n    secrets/s7 -n shop has been due.*finalizer example.test/hold, set by vault: its controller`)
	kubectl.Expect("deleted", "delete", "ns/shop", "--wait=false")
	admin.await("why-stuck ns/shop", `^namespaces/shop has been due.*finalizer kubernetes: .*\(11\).*configmaps/owner.*and 7 more secrets like it`)
	grantTo(t, s, "alice", "", `{"apiGroups":[""],"resources":["namespaces","configmaps"],"verbs":["get","list"]}`)
	if out := newColleague(t, s.Kubeconfig(t, "alice")).expect("why-stuck ns/shop", `configmaps/owner.*you may not read: .*secrets`); strings.Contains(out, "s7") {
		t.Errorf("alice sees a Secret:\n%s", out)
	}

	create(t, s, "/api/v1/namespaces/default/persistentvolumeclaims",
		`{"metadata":{"name":"data"},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}}`)
	create(t, s, "/api/v1/namespaces/default/pods", `{"metadata":{"name":"db"},"spec":{"nodeName":"lost","containers":[{"name":"c","image":"i"}],
		"volumes":[{"name":"v","persistentVolumeClaim":{"claimName":"data"}}]}}`)
	kubectl.Expect("deleted", "delete", "pvc/data", "pod/db", "--wait=false")
	admin.expect("why-stuck pvc/data", `pvc-protection.*pods/db -n default.*node "lost".*does not exist`)

	create(t, s, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", "%s", widgetDefinition(`{"strategy":"None"}`))
	const widgets = "/apis/example.test/v1/namespaces/default/widgets"
	awaitAnswer(t, s, widgets, "WidgetList")
	create(t, s, widgets, "%s", widgetJSON("v1", `"name":"w","finalizers":["example.test/hold"]`, `"size":1`))
	kubectl.Expect("deleted", "delete", "crd/widgets.example.test", "--wait=false")
	admin.await("why-stuck crd/widgets.example.test", `customresourcecleanup.*widgets.example.test/w -n default has been due`)
	admin.expectFailure("why-stuck cm/gone", `"gone" not found`)
}

func TestWhyStuckWithoutControllers(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	admin := newColleague(t, s.Kubeconfig(t, "admin"))
	kubectl := admin.kubectl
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
	admin.expect("why-stuck cm/a", `configmaps/b.*configmaps/a -n default is above: they wait for each other`)
	admin.expect("why-stuck cm/alone", `garbage collector should let go. Check that it runs`)

	create(t, s, "/api/v1/namespaces/default/persistentvolumeclaims",
		`{"metadata":{"name":"data"},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}}`)
	create(t, s, "/api/v1/persistentvolumes", `{"metadata":{"name":"disk"},"spec":{"accessModes":["ReadWriteOnce"],"capacity":{"storage":"1Gi"},
		"hostPath":{"path":"/d"},"claimRef":{"namespace":"default","name":"data"}}}`)
	kubectl.Expect("deleted", "delete", "pv/disk", "--wait=false")
	admin.expect("why-stuck pv/disk", `pv-protection.*persistentvolumeclaims/data -n default is not being deleted`)
}

// A Deployment's controller drops unavailableReplicas as it raises availableReplicas, many times in a second.
func TestTopSeesNoFightInOneWriterThatRemovesItsOwnField(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	create(t, s, configMapsPath, `{"metadata":{"name":"status"},"data":{"a":"b"}}`)
	for range 10 {
		mergePatch(t, s, configMapsPath+"/status?fieldManager=controller", `{"data":{"ready":"0","unready":"1"}}`)
		mergePatch(t, s, configMapsPath+"/status?fieldManager=controller", `{"data":{"ready":"1","unready":null}}`)
	}
	newColleague(t, s.Kubeconfig(t, "admin")).expect("top --since=5m", `Loop: configmaps/status[^\n]*\n +by +admin \(controller\)\n`)
}

func TestTopNamesTheManagerThatScales(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	const path = "/apis/apps/v1/namespaces/default/deployments"
	create(t, s, path, `{"metadata":{"name":"web"},"spec":{"selector":{"matchLabels":{"app":"web"}},`+
		`"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"name":"web","image":"web"}]}}}}`)
	for i := range 20 {
		mergePatch(t, s, path+"/web/scale?fieldManager=scaler", `{"spec":{"replicas":%d}}`, i%2+2)
	}
	newColleague(t, s.Kubeconfig(t, "admin")).expect("top --since=5m", `Loop: deployments[^\n]*/web[^\n]*\n +by +admin \(scaler\)\n`)
}

func TestTopAndDu(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--storage-backend=embedded", "--data-dir="+t.TempDir())
	admin := newColleague(t, s.Kubeconfig(t, "admin"))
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
	admin.expect("top --since=5m", `Open watches: 1\..*admin +patch +configmaps +40 +0 .*Fight: configmaps/contested -n default, 21 writes\n`+
		` +by +admin \(scaler\), admin \(gitops\)\n +fields +data.replicas\nLoop: configmaps/shared.*Loop: configmaps/restless[^\n]*\n +by +admin \(clock\)\n +fields +data.seen\n$`)
	watch.Stop()
	admin.await("top --since=5m", `Open watches: 0\..*alice +list +secrets +3 +3 refused`)
	admin.expectFailure("top --since=1h", "at most 5m")

	admin.expect("du", `The data file has \d.*RESOURCE[^\n]*\nsecrets +1 +300\.\d KiB +1 .*NAMESPACE.*kube-public .*LARGEST[^\n]*\nsecrets/big -n kube-public`)
	var usage why.Usage
	harness.Must(t, json.Unmarshal([]byte(admin.expect("du -ndefault -ojson", "")), &usage))
	if got := usage.Resources[0]; got.Name != "configmaps" || got.Objects != 3 || got.Revisions != 43 || len(usage.Namespaces) != 1 {
		t.Errorf("got %+v", usage)
	}
}
