package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/team"
	"github.com/keelson/keelson/test/harness"
)

// A teamServer is the keelson command, on a port and a directory that it keeps across restarts.
type teamServer struct {
	*testing.T
	dir, admin string
	args       []string
	running    *exec.Cmd
}

func startTeamServer(t *testing.T, args ...string) *teamServer {
	s := &teamServer{T: t, dir: t.TempDir()}
	s.args = append(args, "--data-dir="+s.dir, fmt.Sprint("--secure-port=", harness.FreePort(t)))
	s.running, s.admin = startCommand(t, s.dir, s.args...)
	return s
}

func (s *teamServer) restart() {
	harness.Must(s, s.running.Process.Kill())
	_ = s.running.Wait()
	s.running, _ = startCommand(s.T, s.dir, s.args...)
}

// kubeconfigFrom runs a command as the administrator, and returns the path of the kubeconfig that it prints.
func (s *teamServer) kubeconfigFrom(args ...string) string {
	s.Helper()
	return harness.File(s, "kubeconfig", []byte(outputOf(s.T, append(args, "--kubeconfig="+s.admin)...)))
}

func (s *teamServer) copyOfAdmin() string {
	content, err := os.ReadFile(s.admin)
	harness.Must(s, err)
	return harness.File(s, "kubeconfig", content)
}

func configFrom(t *testing.T, kubeconfig string) *rest.Config {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	harness.Must(t, err)
	// A dialer keeps client-go from sharing connections between clients.
	config.Dial = (&net.Dialer{}).DialContext
	return config
}

func whoIs(t *testing.T, config *rest.Config) (string, error) {
	review, err := kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews().Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	return review.Status.UserInfo.Username, err
}

func expectKnown(t *testing.T, known bool, config *rest.Config) {
	t.Helper()
	if _, err := whoIs(t, config); (err == nil) != known {
		t.Errorf("known: %t, but got %v", known, err)
	}
}

func TestUsersAreAddedListedAndRevoked(t *testing.T) {
	t.Parallel()
	s := startTeamServer(t)
	admin := harness.NewKubectl(t, s.admin)
	ada, spare, bob := s.kubeconfigFrom("user", "add", "ada", "--group=dev", "--for=720h"), s.kubeconfigFrom("user", "add", "ada"), s.kubeconfigFrom("user", "add", "bob\x1b[2J", "-o", "json")
	admin.Expect("created", "create", "rolebinding", "dev", "--clusterrole=edit", "--group=dev")
	harness.NewKubectl(t, ada).Expect("created", "create", "configmap", "a")

	var listed []team.Credential
	harness.Must(t, json.Unmarshal([]byte(outputOf(t, "user", "list", "-o", "json", "--kubeconfig="+s.admin)), &listed))
	first := slices.IndexFunc(listed, func(c team.Credential) bool { return slices.Contains(c.Groups, "dev") })
	if len(listed) != 3 || (time.Until(listed[first].Expires)-720*time.Hour).Abs() > time.Hour {
		t.Errorf("the list is %+v", listed)
	}
	expectRun(t, true, `bob\x1b[2J`, "user", "list", "--kubeconfig="+s.admin)
	for _, args := range [][]string{{"user", "add", "eve"}, {"user", "list"}, {"user", "revoke", "ada"}, {"rotate", "admin"}, {"rotate", "ca"}} {
		expectRun(t, false, "forbidden", append(args, "--kubeconfig="+ada)...)
	}
	expectRun(t, false, "system:masters", "user", "add", "root", "--group=system:masters", "--kubeconfig="+s.admin)
	expectRun(t, false, "has no such kubeconfig", "user", "revoke", "eve", "--kubeconfig="+s.admin)

	adas := kubernetes.NewForConfigOrDie(configFrom(t, ada)).CoreV1().Secrets("default")
	watch, err := adas.Watch(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	expectRun(t, true, "Revoked", "user", "revoke", "ada", "--id="+listed[first].ID, "--kubeconfig="+s.admin)
	if _, err := adas.List(t.Context(), metav1.ListOptions{}); !apierrors.IsUnauthorized(err) {
		t.Errorf("on her open connection, the revoked user got %v", err)
	}
	if event, open := <-watch.ResultChan(); open {
		t.Errorf("her watch gave %v", event)
	}
	expectKnown(t, true, configFrom(t, spare))
	expectRun(t, true, "Revoked", "user", "revoke", "ada", "--kubeconfig="+s.admin)
	s.restart()
	for kubeconfig, known := range map[string]bool{ada: false, spare: false, bob: true} {
		expectKnown(t, known, configFrom(t, kubeconfig))
	}
}

func TestTheAdministratorAndTheCAAreRotated(t *testing.T) {
	t.Parallel()
	s := startTeamServer(t)
	leaked, ada := s.copyOfAdmin(), s.kubeconfigFrom("user", "add", "ada")
	printed := s.kubeconfigFrom("rotate", "admin")
	expect := func(want map[string]bool) {
		t.Helper()
		for _, restarted := range []bool{false, true} {
			if restarted {
				s.restart()
			}
			for kubeconfig, known := range want {
				expectKnown(t, known, configFrom(t, kubeconfig))
			}
		}
	}
	expect(map[string]bool{leaked: false, printed: true, s.admin: true, ada: true})

	second := s.kubeconfigFrom("rotate", "ca", "--overlap=1h")
	bob := s.kubeconfigFrom("user", "add", "bob")
	expect(map[string]bool{leaked: false, printed: true, second: true, s.admin: true, ada: true, bob: true})

	s.kubeconfigFrom("rotate", "ca", "--overlap=0")
	current := configFrom(t, s.admin)
	for _, former := range []string{printed, second, ada, bob} {
		config := configFrom(t, former)
		config.CAData = current.CAData
		if _, err := whoIs(t, config); !apierrors.IsUnauthorized(err) {
			t.Errorf("a certificate of a former CA gave %v", err)
		}
	}
	configMaps := kubernetes.NewForConfigOrDie(current).CoreV1().ConfigMaps("kube-system")
	harness.Eventually(t, func() error {
		root, err := configMaps.Get(t.Context(), "kube-root-ca.crt", metav1.GetOptions{})
		if err == nil && root.Data["ca.crt"] != string(current.CAData) {
			return fmt.Errorf("Pods are told to trust %s", root.Data["ca.crt"])
		}
		return err
	})
	s.restart()
	harness.Eventually(t, func() error {
		trust, err := configMaps.Get(t.Context(), "extension-apiserver-authentication", metav1.GetOptions{})
		if err == nil && strings.Contains(trust.Data["client-ca-file"], string(configFrom(t, leaked).CAData)) {
			return fmt.Errorf("extension servers still trust the first CA: %s", trust.Data["client-ca-file"])
		}
		return err
	})
}

func TestTokenSecretsAreFilledAndTheirKeyIsRotated(t *testing.T) {
	t.Parallel()
	s := startTeamServer(t)
	admin, config := harness.NewKubectl(t, s.admin), configFrom(t, s.admin)
	secrets := kubernetes.NewForConfigOrDie(config).CoreV1().Secrets("default")
	admin.Expect("created", "create", "serviceaccount", "robot")
	tokenOf := func(name string) *rest.Config {
		_, err := secrets.Create(t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{corev1.ServiceAccountNameKey: "robot"}}, Type: corev1.SecretTypeServiceAccountToken,
		}, metav1.CreateOptions{})
		harness.Must(t, err)
		admin.Expect("condition met", "wait", "secret/"+name, "--for=jsonpath={.data.token}")
		filled, err := secrets.Get(t.Context(), name, metav1.GetOptions{})
		harness.Must(t, err)
		return &rest.Config{Host: config.Host, BearerToken: string(filled.Data["token"]), TLSClientConfig: rest.TLSClientConfig{CAData: filled.Data["ca.crt"]}}
	}
	first := tokenOf("first")
	if name, err := whoIs(t, first); name != "system:serviceaccount:default:robot" {
		t.Errorf("the token is that of %q: %v", name, err)
	}
	s.kubeconfigFrom("rotate", "token-key", "--overlap=1h")
	second := tokenOf("second")
	s.restart()
	expectKnown(t, true, first)
	expectKnown(t, true, second)
	s.kubeconfigFrom("rotate", "token-key", "--overlap=0")
	expectKnown(t, false, first)
	expectKnown(t, false, second)
	expectKnown(t, true, tokenOf("third"))
	admin.Expect("deleted", "delete", "serviceaccount", "robot")
	admin.Expect("", "wait", "secret/third", "--for=delete")
}

// flag: tls-san
func TestTheCertificateHasTheServersNames(t *testing.T) {
	t.Parallel()
	s := startTeamServer(t, "--external-hostname=cluster.example.com:443", "--tls-san=other.example.com,192.0.2.7")
	config := configFrom(t, s.admin)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(config.CAData)
	machine, err := os.Hostname()
	harness.Must(t, err)
	for _, name := range []string{"cluster.example.com", "other.example.com", "192.0.2.7", machine, "kubernetes.default.svc.cluster.local", "stranger.example.com"} {
		conn, err := tls.Dial("tcp", strings.TrimPrefix(config.Host, "https://"), &tls.Config{ServerName: name, RootCAs: roots})
		if err == nil {
			harness.Must(t, conn.Close())
		}
		if (err == nil) == (name == "stranger.example.com") {
			t.Errorf("%s gave %v", name, err)
		}
	}
	if colleague := configFrom(t, s.kubeconfigFrom("user", "add", "ada")); colleague.Host != "https://cluster.example.com:443" {
		t.Errorf("a colleague is sent to %s", colleague.Host)
	}
	expectRun(t, false, "--tls-san", "--tls-san=https://a.example.com", "--secure-port=0")
}

func TestTheAdministratorGetsInBesideTheUsersOwnCertificate(t *testing.T) {
	t.Parallel()
	ca, err := pki.NewCA("theirs")
	harness.Must(t, err)
	theirs, err := ca.IssueServer("cluster.example.com")
	harness.Must(t, err)
	s := startTeamServer(t, "--tls-cert-file="+harness.File(t, "crt", theirs.CertPEM), "--tls-private-key-file="+harness.File(t, "key", theirs.KeyPEM))
	harness.NewKubectl(t, s.admin).Expect("kube-system", "get", "namespaces")
	public := configFrom(t, s.kubeconfigFrom("user", "add", "ada"))
	expectKnown(t, true, public)
	public.ServerName, public.CAData = "cluster.example.com", ca.CertPEM
	expectKnown(t, true, public)
}

// flag: backup-dir backup-every backup-keep
func TestScheduledBackups(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	other := filepath.Join(folder, "mine.backup")
	harness.Must(t, os.WriteFile(other, nil, 0o600))
	s := startTeamServer(t, "--backup-dir="+folder, "--backup-every=100ms", "--backup-keep=2")
	seen := map[string]bool{}
	harness.Eventually(t, func() error {
		files, _ := filepath.Glob(filepath.Join(folder, "keelson-2*.backup"))
		for _, file := range files {
			seen[file] = true
		}
		if len(seen) < 5 || len(files) != 2 {
			return fmt.Errorf("there have been %d backups, and are %d", len(seen), len(files))
		}
		return nil
	})
	s.args = append(s.args, "--backup-every=24h")
	s.restart()
	files, _ := filepath.Glob(filepath.Join(folder, "keelson-2*.backup"))
	expectRun(t, true, "files of pki", "restore", "--dry-run", files[len(files)-1])
	scraped, _ := harness.NewKubectl(t, s.admin).Try("get", "--raw=/metrics")
	if _, err := os.Stat(other); err != nil || !regexp.MustCompile(`keelson_backup_last_success_timestamp_seconds \d\.\d+e\+09`).MatchString(scraped) {
		t.Errorf("the user's own file: %v; the metrics have %q", err, regexp.MustCompile(`keelson_backup.*`).FindAllString(scraped, -1))
	}
	expectRun(t, false, "--backup-dir", "--backup-dir="+other, "--secure-port=0")
}

func TestTheWatchdogIsFed(t *testing.T) {
	t.Parallel()
	home, err := os.MkdirTemp("", "notify") // a test's own has too long a name for a socket
	harness.Must(t, err)
	defer os.RemoveAll(home)
	systemd, err := net.ListenPacket("unixgram", filepath.Join(home, "socket"))
	harness.Must(t, err)
	defer systemd.Close()
	cmd := program(t, t.TempDir(), "keelson", "--secure-port=0")
	cmd.Env = append(cmd.Env, "NOTIFY_SOCKET="+systemd.LocalAddr().String(), "WATCHDOG_USEC=1500000")
	awaitCommand(t, cmd)
	harness.Must(t, systemd.SetReadDeadline(time.Now().Add(time.Minute)))
	for _, want := range []string{"READY=1", "WATCHDOG=1", "WATCHDOG=1"} {
		said := make([]byte, 100)
		if n, _, err := systemd.ReadFrom(said); err != nil || string(said[:n]) != want {
			t.Fatalf("systemd was told %q (%v), want %s", said[:n], err, want)
		}
	}
}

func TestTheFirstHelpFitsOnAScreen(t *testing.T) {
	t.Parallel()
	help, all := outputOf(t, "--help"), outputOf(t, "help", "flags")
	usual := regexp.MustCompile(`(?m)^  (--[a-z-]+)`).FindAllStringSubmatch(help, -1)
	if lines := strings.Count(help, "\n"); lines > 50 || len(usual) != 10 || help != outputOf(t, "help") {
		t.Errorf("the help has %d lines and %d flags:\n%s", lines, len(usual), help)
	}
	for _, flag := range append(usual, []string{1: "--oidc-issuer-url"}) {
		if !strings.Contains(all, flag[1]+" ") {
			t.Errorf("keelson help flags lacks %s", flag[1])
		}
	}
}
