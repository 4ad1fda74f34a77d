package etcd_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/keelson/keelson/test/harness"
)

const (
	identity = "{identity: {}}"
	password = "correct-horse"
	flagName = "--encryption-provider-config="
)

// provider returns one whose secrets derive from their names.
func provider(kind string, names ...string) string {
	var keys []string
	for _, name := range names {
		secret := sha256.Sum256([]byte(name))
		keys = append(keys, fmt.Sprintf("{name: %s, secret: %q}", name, base64.StdEncoding.EncodeToString(secret[:])))
	}
	return fmt.Sprintf("{%s: {keys: [%s]}}", kind, strings.Join(keys, ", "))
}

func rule(resource string, providers ...string) string {
	return fmt.Sprintf("- {resources: [%q], providers: [%s]}\n", resource, strings.Join(providers, ", "))
}

func keysFile(rules ...string) []byte {
	return []byte("apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources:\n" + strings.Join(rules, ""))
}

func keysFlag(t *testing.T, rules ...string) string {
	return flagName + harness.File(t, "keys.yaml", keysFile(rules...))
}

func (r replica) secrets() typedcorev1.SecretInterface { return r.CoreV1().Secrets("default") }

func (r replica) createSecret(t *testing.T, name string) {
	t.Helper()
	secret := &corev1.Secret{ObjectMeta: named(name), Data: map[string][]byte{"password": []byte(password)}}
	secret.Labels = map[string]string{"hint": password}
	_, err := r.secrets().Create(t.Context(), secret, metav1.CreateOptions{})
	harness.Must(t, err)
}

// expectSecret finds it by its label and its type, which the index must have too.
func (r replica) expectSecret(t *testing.T, name string) *corev1.Secret {
	t.Helper()
	list, err := r.secrets().List(t.Context(), metav1.ListOptions{LabelSelector: "hint=" + password, FieldSelector: "type=Opaque,metadata.name=" + name})
	if err != nil || len(list.Items) != 1 || string(list.Items[0].Data["password"]) != password {
		t.Fatalf("the Secret %s gives %v, %v", name, list, err)
	}
	return &list.Items[0]
}

// replace puts a Secret back as it is, and reports whether that wrote anything.
func (r replica) replace(t *testing.T, name string) bool {
	t.Helper()
	before := r.expectSecret(t, name)
	after, err := r.secrets().Update(t.Context(), before, metav1.UpdateOptions{})
	harness.Must(t, err)
	return after.ResourceVersion != before.ResourceVersion
}

func (r replica) expectOneRewrite(t *testing.T, name string) {
	t.Helper()
	if first, second := r.replace(t, name), r.replace(t, name); !first || second {
		t.Fatalf("of two idle updates, the first wrote: %t, and the second: %t", first, second)
	}
}

func onDisk(t *testing.T) (flags []string, content func() []byte) {
	folder := t.TempDir()
	return []string{"--storage-backend=embedded", "--data-dir=" + folder}, func() []byte {
		data, err := os.ReadFile(filepath.Join(folder, "keelson.db"))
		harness.Must(t, err)
		return data
	}
}

// rotate takes a Secret from the clear through every provider, with a restart for each.
func rotate(t *testing.T, store []string, stored func() string) {
	r := start(t, store)
	r.createSecret(t, "s")
	providers := []string{identity}
	for _, step := range [][2]string{
		{provider("aescbc", "one"), "aescbc:v1:one:"}, {provider("aescbc", "two", "one"), "aescbc:v1:two:"},
		{provider("aesgcm", "one"), "aesgcm:v1:one:"}, {provider("secretbox", "one"), "secretbox:v1:one:"},
		{startPlugin(t).provider, "kms:v2:vault:"},
	} {
		harness.Must(t, r.Stop())
		providers = append([]string{step[0]}, providers...)
		r = start(t, store, keysFlag(t, rule("secrets", providers...)))
		r.expectOneRewrite(t, "s")
		if !strings.Contains(stored(), "k8s:enc:"+step[1]) {
			t.Fatalf("nothing is stored under %s", step[1])
		}
	}
	harness.Must(t, r.Stop())
	if start(t, store, keysFlag(t, rule("secrets", providers...))).replace(t, "s") {
		t.Error("after a restart, an idle update rewrote a Secret that has the current key")
	}
}

// flag: encryption-provider-config
func TestRotationOnEtcd(t *testing.T) {
	t.Parallel()
	m := startEtcd(t, 1)[0]
	rotate(t, onEtcd(m.url()), func() string {
		value := m.value(t, "/registry/secrets/default/s")
		if strings.Contains(value, password) {
			t.Errorf("etcd holds %q", value)
		}
		return value
	})
}

func TestRotationOnDisk(t *testing.T) {
	t.Parallel()
	store, content := onDisk(t)
	rotate(t, store, func() string { return string(content()) })
}

func TestDataDirectoryNeedsItsKeys(t *testing.T) {
	t.Parallel()
	store, content := onDisk(t)
	right := keysFlag(t, rule("secrets", provider("aescbc", "one")))
	r := start(t, store, right)
	r.createSecret(t, "s")
	harness.Must(t, r.Stop())
	before := content()
	if bytes.Contains(before, []byte(password)) {
		t.Error("the file holds the Secret's data or labels in the clear")
	}
	misnamed := strings.Replace(provider("aescbc", "two"), "two", "one", 1)
	for _, flags := range [][]string{nil, {keysFlag(t, rule("secrets", provider("aescbc", "two"), identity))}, {keysFlag(t, rule("secrets", misnamed))}} {
		if _, err := harness.TryStart(t.Context(), t, append(flags, store...)...); !mentions(err, `aescbc key "one"`, "secrets/default/s") || mentions(err, "damaged") {
			t.Errorf("a start with %v gave %v", flags, err)
		}
		if !bytes.Equal(before, content()) {
			t.Fatalf("a start with %v changed the file", flags)
		}
	}
	start(t, store, right).expectSecret(t, "s")
}

// flag: history-age
func TestOldKeyCanGoOnceTheHistoryHas(t *testing.T) {
	t.Parallel()
	store, _ := onDisk(t)
	r := start(t, store, keysFlag(t, rule("secrets", provider("aesgcm", "one"))))
	r.createSecret(t, "s")
	old := r.expectSecret(t, "s").ResourceVersion
	harness.Must(t, r.Stop())
	r = start(t, store, keysFlag(t, rule("secrets", provider("aesgcm", "two", "one"))), "--history-age=1ms")
	r.expectOneRewrite(t, "s")
	harness.Eventually(t, func() error {
		if _, err := r.secrets().List(t.Context(), metav1.ListOptions{ResourceVersion: old, ResourceVersionMatch: "Exact"}); err == nil {
			return errors.New("the history still has the old revision")
		}
		return nil
	})
	harness.Must(t, r.Stop())
	start(t, store, keysFlag(t, rule("secrets", provider("aesgcm", "two")))).expectSecret(t, "s")
}

// flag: encryption-provider-config-automatic-reload
func TestReloadBringsAMissingKey(t *testing.T) {
	t.Parallel()
	m := startEtcd(t, 1)[0]
	path := harness.File(t, "keys.yaml", keysFile(rule("secrets", provider("aesgcm", "two"))))
	lacking := start(t, onEtcd(m.url()), flagName+path, "--encryption-provider-config-automatic-reload")
	start(t, onEtcd(m.url()), keysFlag(t, rule("secrets", provider("aesgcm", "one")))).createSecret(t, "s")
	read := func(name string) error {
		_, err := lacking.secrets().Get(t.Context(), name, metav1.GetOptions{})
		return err
	}
	if err := read("s"); !mentions(err, "/registry/secrets/default/s", `aesgcm key "one"`) {
		t.Errorf("without the key, a read gave %v", err)
	}
	harness.Must(t, os.WriteFile(path, keysFile(rule("secrets", provider("aesgcm", "two", "one"))), 0o600))
	harness.Eventually(t, func() error { return read("s") })
	lacking.expectOneRewrite(t, "s")

	m.put(t, "/registry/secrets/default/copy", m.value(t, "/registry/secrets/default/s"))
	if err := read("copy"); !mentions(err, "does not decrypt") {
		t.Errorf("a value copied to another key gave %v", err)
	}
}
