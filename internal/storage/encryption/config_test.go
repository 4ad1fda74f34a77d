package encryption

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	head   = "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources:\n"
	secret = "MDEyMzQ1Njc4OWFiY2RlZg=="
)

func rule(resources, providers string) string {
	return "- {resources: [" + resources + "], providers: [" + providers + "]}\n"
}

func cbc(name string) string {
	return "{aescbc: {keys: [{name: " + name + ", secret: " + secret + "}]}}"
}

func load(t *testing.T, rules string) (*Keyring, error) {
	path := filepath.Join(t.TempDir(), "keys.yaml")
	if err := os.WriteFile(path, []byte(head+rules), 0o600); err != nil {
		t.Fatal(err)
	}
	k := &Keyring{Resource: func(name string) (schema.GroupResource, bool) {
		return schema.ParseGroupResource(name), name != "ranges"
	}}
	t.Cleanup(k.Close)
	return k, k.Load(t.Context(), path)
}

func TestNarrowestRuleWrites(t *testing.T) {
	k, err := load(t, rule("events", "{identity: {}}")+rule("secrets, jobs.batch", cbc("own"))+rule("secrets", cbc("later"))+
		rule("'*.', '*.batch'", cbc("group"))+rule("'*.*'", cbc("all")))
	if err != nil {
		t.Fatal(err)
	}
	for collection, want := range map[string]string{
		"events": "", "ranges": "", "secrets": "own", "jobs.batch": "own", "pods": "group", "cronjobs.batch": "group", "pandas.example.com": "all",
	} {
		if key := k.writer(collection); (key == nil) != (want == "") || key != nil && key.prefix != "k8s:enc:aescbc:v1:"+want+":" {
			t.Errorf("%s is written with %+v, want %q", collection, key, want)
		}
	}
}

// gate: KMSv1
func TestInvalidFilesNameLineAndCause(t *testing.T) {
	good := cbc("a")
	for rules, want := range map[string]string{
		"":                                    "line 3: resources: Required",
		rule("secrets", ""):                   "line 4: resources[0].providers: Required",
		rule("secrets", "{identity: }"):       "exactly one of",
		rule("Secrets", good):                 "lower case",
		rule("'*'", good):                     "'*.*' for all",
		rule("secrets.*", good):               "in all groups",
		rule("events.events.k8s.io", good):    "use 'events'",
		rule("secrets, '*.'", good):           "covers it too",
		rule("'*.*'", good) + rule("a", good): `line 5: resources[1].resources[0]: Invalid value: "a": is masked by the earlier rule "*.*"`,
		rule("a", "{aesgcm: {keys: [{name: a, secret: '"+secret+"!'}]}}"):      "must be in base64",
		rule("a", "{secretbox: {keys: [{name: a, secret: "+secret+"}]}}"):      "has 16 bytes",
		rule("a", "{kms: {name: a, endpoint: 'unix:///a'}}"):                   "must be v2",
		rule("a", "{kms: {apiVersion: v2, name: a, endpoint: 'tcp://a'}}"):     "must be unix",
		rule("a", "{kms: {apiVersion: v2, name: 'a:b', endpoint: 'tcp://a'}}"): "no ':'",
	} {
		if _, err := load(t, rules); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%q gave %v, want %s", rules, err, want)
		}
	}
}
