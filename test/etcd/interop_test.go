package etcd_test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/test/harness"
)

var rewrite = flag.Bool("rewrite", false, "record "+recordingFile+" anew from kube-apiserver")

const (
	recordingFile = "testdata/reference.json.gz"
	peerKey       = "/registry/masterleases/192.0.2.1"
	portsKey      = "/registry/ranges/servicenodeports"
)

// announcing makes a server write peerKey. kube-apiserver refuses loopback here, and nothing dials the address.
var announcing = []string{"--endpoint-reconciler-type=lease", "--advertise-address=192.0.2.1"}

// A recording is what kube-apiserver 1.34 made of testdata/objects.yaml.
type recording struct {
	Samples     []sample
	Peer, Ports []byte
}

type sample struct {
	Path, Key string
	// Rewritten is what was stored after the object had been touched.
	Stored, Rewritten []byte
	Served            map[string]any
}

func everyProvider(t *testing.T) []string {
	return []string{
		rule("secrets", provider("aescbc", "one")), rule("configmaps", provider("aesgcm", "one")),
		rule("*.batch", provider("secretbox", "one")), rule("serviceaccounts", startPlugin(t).provider),
	}
}

func (r replica) raw() rest.Interface { return r.Discovery().RESTClient() }

// object leaves out the resourceVersion, which it returns apart.
func (r replica) object(t *testing.T, path string) (map[string]any, string) {
	t.Helper()
	body, err := r.raw().Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(t.Context())
	if err != nil {
		t.Fatalf("%s: %v: %s", path, err, body)
	}
	var object unstructured.Unstructured
	harness.Must(t, json.Unmarshal(body, &object.Object))
	version := object.GetResourceVersion()
	object.SetResourceVersion("")
	return object.Object, version
}

func (r replica) label(t *testing.T, path, value string) {
	t.Helper()
	patch := r.raw().Patch(types.MergePatchType).AbsPath(path).Param("fieldManager", "labeller").Body([]byte(`{"metadata":{"labels":{"touched":` + value + `}}}`))
	if body, err := patch.DoRaw(t.Context()); err != nil {
		t.Fatalf("%s: %v: %s", path, err, body)
	}
}

// touch has an object written twice, and leaves no trace that depends on the time.
func (r replica) touch(t *testing.T, path string) {
	t.Helper()
	r.label(t, path, `"yes"`)
	r.label(t, path, "null")
}

// fill creates the samples and returns their paths.
func (r replica) fill(t *testing.T) (paths []string) {
	source, err := os.ReadFile("testdata/objects.yaml")
	harness.Must(t, err)
	key, _, err := pki.NewKey()
	harness.Must(t, err)
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	harness.Must(t, err)
	request = base64.StdEncoding.AppendEncode(nil, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request}))
	var objects []map[string]any
	harness.Must(t, yaml.Unmarshal(bytes.Replace(source, []byte("REQUEST"), request, 1), &objects))
	for _, fields := range objects {
		object := unstructured.Unstructured{Object: fields}
		if object.GetName() == "" {
			object.SetName("sample")
		}
		var folder string
		harness.Eventually(t, func() error {
			list, err := r.Discovery().ServerResourcesForGroupVersion(object.GetAPIVersion())
			if err == nil {
				found := slices.IndexFunc(list.APIResources, func(a metav1.APIResource) bool { return a.Kind == object.GetKind() && !strings.Contains(a.Name, "/") })
				folder = folderOf(list.GroupVersion, list.APIResources[found])
			}
			return err
		})
		body, _ := object.MarshalJSON()
		if response, err := r.raw().Post().AbsPath(folder).Param("fieldManager", "maker").SetHeader("Content-Type", "application/json").Body(body).DoRaw(t.Context()); err != nil {
			t.Errorf("%s: %v: %s", folder, err, response)
			continue
		}
		paths = append(paths, folder+object.GetName())
	}
	_, lists, _ := r.Discovery().ServerGroupsAndResources() // the sample APIService has no resources to list
	for _, list := range lists {
		for _, resource := range list.APIResources {
			folder := folderOf(list.GroupVersion, resource)
			sampled := slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path, folder) })
			if slices.Contains(resource.Verbs, "watch") && !sampled && resource.Kind != "Panda" {
				t.Errorf("there is no sample in %s", folder)
			}
		}
	}
	return paths
}

func folderOf(groupVersion string, resource metav1.APIResource) string {
	root := "/apis/" + groupVersion
	if groupVersion == "v1" {
		root = "/api/v1"
	}
	if resource.Namespaced {
		root += "/namespaces/default"
	}
	return root + "/" + resource.Name + "/"
}

func TestSharesEtcdWithTheReference(t *testing.T) {
	if os.Getenv(harness.ReferenceVariable) == "" {
		t.Skip("needs " + harness.ReferenceVariable)
	}
	t.Parallel()
	for name, more := range map[string]string{"some encrypted": "", "all encrypted": rule("*.*", provider("aesgcm", "rest"))} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := startEtcd(t, 1)[0]
			flags := append(slices.Clip(announcing), keysFlag(t, append(everyProvider(t), more)...))
			reference := clientOf(harness.StartReferenceOn(t, m.url(), flags...))
			paths := reference.fill(t)
			if *rewrite && more == "" {
				record(t, m, reference, paths)
			}
			own := start(t, onEtcd(m.url()), flags...)
			for _, path := range paths {
				expectAgreement(t, reference, own, path)
				own.label(t, path, `"keelson"`)
				expectAgreement(t, reference, own, path)
				reference.label(t, path, `"reference"`)
				expectAgreement(t, reference, own, path)
			}
			for _, key := range []string{peerKey, portsKey} {
				if value := m.value(t, key); !strings.HasPrefix(value, "k8s\x00") {
					t.Errorf("%s holds %q", key, value)
				}
			}
			apart := start(t, onEtcd(m.url()), "--etcd-prefix=/apart")
			if want, got := reference.identities(t), apart.identities(t); want != got {
				t.Errorf("the identity Lease is %s, and the reference's %s", got, want)
			}
		})
	}
}

func expectAgreement(t *testing.T, reference, own replica, path string) {
	t.Helper()
	// A controller of either may write between the two reads.
	harness.Eventually(t, func() error {
		want, wantVersion := reference.object(t, path)
		got, version := own.object(t, path)
		if version != wantVersion {
			return fmt.Errorf("%s is at %s, and at %s in the reference", path, version, wantVersion)
		}
		if difference := cmp.Diff(want, got); difference != "" {
			t.Errorf("%s (-reference +keelson):\n%s", path, difference)
		}
		return nil
	})
}

func (r replica) identities(t *testing.T) (found string) {
	harness.Eventually(t, func() error {
		leases, err := r.CoordinationV1().Leases("kube-system").List(t.Context(), metav1.ListOptions{})
		if err != nil || len(leases.Items) != 1 {
			return fmt.Errorf("the Leases are %v, %w", leases, err)
		}
		found = fmt.Sprint(leases.Items[0].Name, leases.Items[0].Labels, *leases.Items[0].Spec.LeaseDurationSeconds)
		return nil
	})
	return found
}

func record(t *testing.T, m *member, reference replica, paths []string) {
	made := recording{Peer: []byte(m.value(t, peerKey)), Ports: []byte(m.value(t, portsKey))}
	for _, path := range paths {
		served, version := reference.object(t, path)
		all, err := m.direct.Get(t.Context(), "/registry/", clientv3.WithPrefix())
		harness.Must(t, err)
		for _, kv := range all.Kvs {
			if fmt.Sprint(kv.ModRevision) == version {
				reference.touch(t, path)
				made.Samples = append(made.Samples, sample{path, string(kv.Key), kv.Value, []byte(m.value(t, string(kv.Key))), served})
			}
		}
	}
	if len(made.Samples) != len(paths) {
		t.Fatal("an object changed while it was recorded: try again")
	}
	var file bytes.Buffer
	packer := gzip.NewWriter(&file)
	harness.Must(t, json.NewEncoder(packer).Encode(made))
	harness.Must(t, packer.Close())
	harness.Must(t, os.WriteFile(recordingFile, file.Bytes(), 0o644))
}

func TestReadsAndWritesAsTheReferenceDid(t *testing.T) {
	t.Parallel()
	file, err := os.ReadFile(recordingFile)
	harness.Must(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(file))
	harness.Must(t, err)
	var recorded recording
	harness.Must(t, json.NewDecoder(unpacker).Decode(&recorded))
	m := startEtcd(t, 1)[0]
	m.put(t, portsKey, string(recorded.Ports))
	for _, s := range recorded.Samples {
		m.put(t, s.Key, string(s.Stored))
	}
	own := start(t, onEtcd(m.url()), append(slices.Clip(announcing), keysFlag(t, everyProvider(t)...))...)
	for _, s := range recorded.Samples {
		served, _ := own.object(t, s.Path)
		if difference := cmp.Diff(s.Served, served); difference != "" {
			t.Errorf("%s (-reference +keelson):\n%s", s.Path, difference)
		}
		own.touch(t, s.Path)
		want, got := string(s.Rewritten), m.value(t, s.Key)
		parts := strings.SplitAfterN(want, ":", 6)
		if strings.HasPrefix(want, "k8s:enc:") {
			want = strings.Join(parts[:5], "")
			got = got[:len(want)]
		}
		if got != want {
			t.Errorf("%s holds\n%q, and the reference wrote\n%q", s.Key, got, want)
		}
	}
	harness.Eventually(t, func() error {
		if m.value(t, peerKey) == "" {
			return fmt.Errorf("there is no %s", peerKey)
		}
		return nil
	})
	if difference := cmp.Diff(peerRecord(t, recorded.Peer), peerRecord(t, []byte(m.value(t, peerKey)))); difference != "" {
		t.Errorf("%s (-reference +keelson):\n%s", peerKey, difference)
	}
}

// peerRecord leaves out the generation, which counts a server's renewals.
func peerRecord(t *testing.T, value []byte) *corev1.Endpoints {
	record := &corev1.Endpoints{}
	_, _, err := scheme.Codecs.UniversalDeserializer().Decode(value, nil, record)
	harness.Must(t, err)
	record.Generation = 0
	return record
}
