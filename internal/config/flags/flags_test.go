package flags

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/config"
)

var rewrite = flag.Bool("rewrite", false, "write docs/flags.md, in place of checking it")

// referenceFlags returns the names that kube-apiserver 1.34.3 takes, hidden ones included.
func referenceFlags(t *testing.T) map[string]bool {
	data, err := os.ReadFile("testdata/kube-apiserver.txt")
	if err != nil {
		t.Fatal(err)
	}
	names := map[string]bool{}
	for name := range strings.FieldsSeq(string(data)) {
		names[name] = true
	}
	return names
}

func TestEveryFlagOfTheReferenceIsKnown(t *testing.T) {
	set := Set(new(config.APIServerDefaults()))
	for name := range referenceFlags(t) {
		if set.Lookup(name) == nil {
			t.Errorf("--%s is missing", name)
		}
	}
}

func TestFlagsOfKubeadmAndEnvtestAreImplemented(t *testing.T) {
	set := Set(new(config.APIServerDefaults()))
	for name := range strings.FieldsSeq(`advertise-address allow-privileged authorization-mode bind-address cert-dir
		client-ca-file disable-admission-plugins enable-admission-plugins enable-bootstrap-token-auth etcd-cafile
		etcd-certfile etcd-keyfile etcd-servers kubelet-client-certificate kubelet-client-key
		kubelet-preferred-address-types proxy-client-cert-file proxy-client-key-file requestheader-allowed-names
		requestheader-client-ca-file requestheader-extra-headers-prefix requestheader-group-headers
		requestheader-username-headers secure-port service-account-issuer service-account-key-file
		service-account-signing-key-file service-cluster-ip-range tls-cert-file tls-private-key-file`) {
		if usage := set.Lookup(name).Usage; strings.HasPrefix(usage, noEffect) || strings.HasPrefix(usage, refused) {
			t.Errorf("--%s: %s", name, usage)
		}
	}
}

// flag: emulated-version feature-gates
func TestValues(t *testing.T) {
	for arg, want := range map[string]string{
		"--watch-cache=false":                                   "",
		"--watch-cache=maybe":                                   "invalid syntax",
		"--enable-garbage-collector":                            "",
		"--enable-garbage-collector=false":                      `"--enable-garbage-collector" flag: a deletion always`,
		"--secure_port=x":                                       `"--secure-port" flag: it must be a number`,
		"--emulated-version=kube=1.34":                          "",
		"--emulated-version=1.33":                               "choose 1.34, 1.35, 1.36, 1.37 or latest",
		"--kubernetes-version=v1.37.2":                          "",
		"--kubernetes-version=1.38":                             "choose 1.34, 1.35, 1.36, 1.37 or latest",
		"--min-compatibility-version=soon":                      "such as 1.35",
		"--feature-gates=kube:WatchList=true, EventedPLEG=true": "",
		"--feature-gates=WatchList":                             "must be true or false",
		"--audit-log-version=audit.k8s.io/v1beta1":              "one of audit.k8s.io/v1",
		"--audit-webhook-version=audit.k8s.io/v1beta1":          "one of audit.k8s.io/v1",
		"--history-age=90m":                                     "",
		"--history-age=0":                                       "above zero",
		"--history-age=-1h":                                     "above zero",
		"--goaway-chance=0.001":                                 "",
		"--goaway-chance=0.5":                                   "from 0 to 0.02",
		"--strict-transport-security-directives=forever":        "max-age=SECONDS",
		`--cors-allowed-origins=^https://example\.com(:|$)`:     "",
		`--cors-allowed-origins=^https://example\.com`:          "pin both ends",
		`--cors-allowed-origins=example\.com$`:                  "pin both ends",
		"--logging-format=xml":                                  "one of text, json",
		"-v=2":                                                  "",
	} {
		err := Parse(new(config.APIServerDefaults()), []string{arg})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", arg, err, want)
		}
	}
}

const introduction = `# Flags

These are the flags of ~keelson apiserver~, with its defaults. ~keelson~ and ~Options.Flags~ take the same ones.
Every flag of kube-apiserver 1.34 is here, and those of later releases are among keelson's own. ~go test ./internal/config/flags -rewrite~ writes this page from the table behind ~--help~.

[Levels](levels.md) explains ~--kubernetes-version~, ~--feature-gates~ and the beta versions of ~--runtime-config~.
`

func TestDocIsCurrent(t *testing.T) {
	sections := []struct{ title, rows string }{
		{title: "Implemented"}, {title: "Keelson's own"}, {title: "Accepted, with no effect"}, {title: "Refused, unless at the default"},
	}
	reference := referenceFlags(t)
	Set(new(config.APIServerDefaults())).VisitAll(func(f *pflag.Flag) {
		section, usage, value := 0, f.Usage, strings.Trim(f.DefValue, "[]")
		if !reference[f.Name] {
			section = 1
		} else if why, found := strings.CutPrefix(usage, noEffect); found {
			section, usage = 2, why
		} else if why, found := strings.CutPrefix(usage, refused); found {
			section, usage = 3, why
		}
		if value != "" {
			value = "`" + value + "`"
		}
		usage = strings.NewReplacer(`\`, `\\`, "|", `\|`, "*", `\*`).Replace(usage)
		sections[section].rows += fmt.Sprintf("| `--%s` | %s | %s |\n", f.Name, value, usage)
	})
	want := strings.ReplaceAll(introduction, "~", "`")
	for _, section := range sections {
		want += "\n## " + section.title + "\n\n| flag | default | notes |\n| --- | --- | --- |\n" + section.rows
	}
	const path = "../../../docs/flags.md"
	if *rewrite {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if have, err := os.ReadFile(path); string(have) != want {
		t.Errorf("docs/flags.md is out of date (%v): run go test ./internal/config/flags -rewrite", err)
	}
}
