package dropin

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/config/flags"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/host"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/test/harness"
)

// TestDistributions starts a server with each set of flags in testdata/distributions, and uses it.
// The sets are written from knowledge of the distributions, none of which runs here.
func TestDistributions(t *testing.T) {
	t.Parallel()
	sets, err := filepath.Glob("testdata/distributions/*.txt")
	harness.Must(t, err)
	if len(sets) == 0 {
		t.Fatal("there are no sets of flags")
	}
	a := newAuthority(t)
	values := surroundings(t, a)
	kubelet := startKubelet(t, a)
	for _, path := range sets {
		name := strings.TrimSuffix(filepath.Base(path), ".txt")
		t.Run(name, func(t *testing.T) {
			port := harness.FreePort(t)
			// The last four keep the sets apart, and on this machine.
			args := append(strings.Fields(expand(t, path, values)), "--etcd-prefix=/"+name,
				"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port), "--service-cluster-ip-range=127.77.0.0/16")
			startWith(t, args)
			s := &harness.Server{URL: fmt.Sprint("https://127.0.0.1:", port), CA: a.ca.CertPEM}
			connection := s.Config("")
			connection.CertData, connection.KeyData = a.client.CertPEM, a.client.KeyPEM
			client, err := rest.HTTPClientFor(connection)
			harness.Must(t, err)
			admin := caller{t: t, client: client, url: s.URL}
			admin.await(http.MethodGet, "/readyz", "", http.StatusOK, "ok")

			admin.create("/api/v1/namespaces/default/secrets", `{"metadata":{"name":"a"},"stringData":{"k":"v"}}`)
			admin.expect(http.MethodGet, "/api/v1/namespaces/default/secrets/a", "", http.StatusOK, `"k":"dg=="`)
			admin.create("/api/v1/namespaces/default/events", `{"metadata":{"name":"a"},"involvedObject":{"namespace":"default"}}`)
			admin.expect(http.MethodGet, "/api/v1/events", "", http.StatusOK, `"name":"a"`)
			admin.runPod(kubelet)
			admin.expect(http.MethodGet, podPath+"/log", "", http.StatusOK, "the end")
			as(t, s, admin.robotToken("{}")).expect(http.MethodGet, "/api", "", http.StatusOK, "")
		})
	}
}

func startWith(t *testing.T, args []string) {
	if *onReference {
		harness.RunReference(t, "kube-apiserver", args...)
		return
	}
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	cfg := config.APIServerDefaults()
	harness.Must(t, flags.Parse(&cfg, args))
	l, err := cfg.Level.Resolve(level.Default)
	harness.Must(t, err)
	if obstacles := append(host.Check(t.Context(), cfg, l, log), controlplane.CheckStored(t.Context(), cfg)...); len(obstacles) > 0 {
		t.Errorf("the check finds %v", obstacles)
	}
	server, err := keelson.Start(t.Context(), keelson.Options{DropIn: true, KubernetesVersion: l.Release().String(), Flags: args, Logger: log})
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, server.Close()) })
}

// surroundings starts the servers and writes the files that the sets name. It returns what each $NAME in them stands for.
func surroundings(t *testing.T, a *authority) map[string]string {
	startKonnectivity(t, a, "GRPC", "konnectivity.sock")
	values := map[string]string{
		"DIR": a.dir, "ETCD": startEtcd(t, a, ""), "EVENTS_ETCD": startEtcd(t, a, ""), "SOCKET_ETCD": startEtcd(t, a, "kine.sock"),
		"PROXY": startKonnectivity(t, a, "HTTPConnect", "").url, "COLLECTOR": fmt.Sprint("127.0.0.1:", startCollector(t).port),
	}
	frontProxy, err := pki.NewCA("front-proxy-ca")
	harness.Must(t, err)
	client, err := frontProxy.IssueClient("front-proxy-client")
	harness.Must(t, err)
	_, signingKey, err := pki.NewKey()
	harness.Must(t, err)
	for name, content := range map[string][]byte{
		"front-proxy-ca.crt": frontProxy.CertPEM, "front-proxy.crt": client.CertPEM, "front-proxy.key": client.KeyPEM, "sa.key": signingKey,
	} {
		a.write(t, name, "%s", content)
	}
	files, err := filepath.Glob("testdata/files/*")
	harness.Must(t, err)
	for _, path := range files {
		a.write(t, filepath.Base(path), "%s", expand(t, path, values))
	}
	return values
}

// expand returns a file without its comments, and with its variables replaced. A line "include NAME" stands for testdata/NAME.
func expand(t *testing.T, path string, values map[string]string) string {
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	lines := slices.DeleteFunc(strings.Split(string(content), "\n"), func(line string) bool { return strings.HasPrefix(line, "#") })
	for i, line := range lines {
		if name, found := strings.CutPrefix(line, "include "); found {
			lines[i] = expand(t, filepath.Join("testdata", name), values)
		}
	}
	return os.Expand(strings.Join(lines, "\n"), func(name string) string { return values[name] })
}

// flag: kubernetes-service-node-port
func TestNodePortOfTheKubernetesService(t *testing.T) {
	t.Parallel()
	const services = "/api/v1/namespaces/default/services"
	admin := as(t, start(t, "--kubernetes-service-node-port=30443"), "admin")
	for _, text := range []string{`"nodePort":30443`, `"type":"NodePort"`, `"externalTrafficPolicy":"Cluster"`} {
		admin.await(http.MethodGet, services+"/kubernetes", "", http.StatusOK, text)
	}
	admin.expect(http.MethodPost, services, `{"metadata":{"name":"a"},"spec":{"type":"NodePort","ports":[{"port":1,"nodePort":30443}]}}`,
		http.StatusUnprocessableEntity, "already allocated")
	expectRefusal(t, "must be within --service-node-port-range, 30000-32767", "--kubernetes-service-node-port=443")
}

func TestAllOfTheAPIWarns(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]bool{"api/all=true": true, "api/ga=true": false} {
		log, err := os.Create(filepath.Join(t.TempDir(), "log"))
		harness.Must(t, err)
		server, err := keelson.Start(t.Context(), keelson.Options{
			KubernetesVersion: "1.34", Flags: []string{"--runtime-config=" + setting}, Logger: slog.New(slog.NewTextHandler(log, nil)),
		})
		harness.Must(t, err)
		harness.Must(t, errors.Join(server.Close(), log.Close()))
		text, err := os.ReadFile(log.Name())
		harness.Must(t, err)
		if _, unserved, _ := strings.Cut(string(text), "unserved="); strings.Contains(unserved, "resource.k8s.io/v1alpha3") != want {
			t.Errorf("%s logs %q", setting, text)
		}
	}
}
