package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"github.com/keelson/keelson/internal/auth/pki"
)

// A side is one of the things that are compared.
type side string

const (
	reference side = "kube-apiserver"
	embedded  side = "keelson"
	onEtcd    side = "keelson on etcd"
)

// available returns those of the sides whose programs were given.
func (b *bench) available(sides ...side) []side {
	return slices.DeleteFunc(sides, func(which side) bool {
		return which == onEtcd && b.etcd == "" || which == reference && b.kubeAPIServer == ""
	})
}

// A server is a side's processes, and two clients of them: an administrator, and the ordinary user who is measured.
//
// The first failure sticks, and turns all that follows into nothing, so that a workload reads as its steps.
type server struct {
	*bench
	side        side
	ctx         context.Context
	fail        context.CancelCauseFunc
	home        string
	command     []string
	api, store  *process
	controllers []*process
	admin, user client
	trust       *tls.Config
	// withoutEtcd leaves etcd's CPU time and memory out of the figures.
	withoutEtcd bool
	// profiles, unless it is nil, gets a CPU profile of each load.
	profiles *[]*profile.Profile
	// startup runs from the first exec, which is etcd's if there is one, until the server is ready.
	startup time.Duration
}

// with starts a side in a new directory, runs a workload on it and removes it.
func (b *bench) with(ctx context.Context, which side, workload func(*server)) error {
	home, err := os.MkdirTemp(b.dir, "keelson-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	s := &server{bench: b, side: which, home: home}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	defer func() {
		s.fail(nil)
		for _, p := range s.controllers {
			p.kill()
		}
		s.api.kill()
		s.store.kill()
	}()
	s.check(s.start())
	if s.ctx.Err() == nil {
		workload(s)
	}
	if err := context.Cause(s.ctx); err != nil {
		return fmt.Errorf("%s: %w", which, err)
	}
	return nil
}

func (s *server) check(err error) {
	if err != nil {
		s.fail(err)
	}
}

func (s *server) start() error {
	ports, err := freePorts(2)
	if err != nil {
		return err
	}
	if s.side == asHost || s.side == alone {
		s.startStandalone(ports[0])
		return nil
	}
	s.command = append([]string{s.keelson, "apiserver"}, s.keelsonFlags...)
	if s.side == reference {
		s.command = []string{s.kubeAPIServer}
	}
	if err := s.writeCredentials(fmt.Sprint("https://127.0.0.1:", ports[0])); err != nil {
		return err
	}
	s.command = append(s.command, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprint("--secure-port=", ports[0]),
		"--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--token-auth-file=tokens.csv", "--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key",
		"--service-cluster-ip-range=127.77.0.0/16", "--endpoint-reconciler-type=none", "--request-timeout=10m")
	began := time.Now()
	if s.side == embedded {
		s.command = append(s.command, "--data-dir=data")
	} else {
		url := fmt.Sprint("http://127.0.0.1:", ports[1])
		s.command = append(s.command, "--etcd-servers="+url)
		s.store = s.spawn([]string{s.etcd, "--data-dir=data", "--listen-client-urls=" + url, "--advertise-client-urls=" + url,
			"--listen-peer-urls=http://127.0.0.1:0", "--quota-backend-bytes=8000000000"})
		s.await(client{http: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, url: url}, call{path: "/health"})
	}
	s.launch()
	s.startup = time.Since(began)
	return nil
}

func (s *server) launch() {
	s.api = s.spawn(s.command)
	s.await(s.admin, call{path: "/readyz"})
}

// restart kills the server, but not its etcd, and returns how long it takes to be ready again.
func (s *server) restart() time.Duration {
	s.api.kill()
	s.admin.http.CloseIdleConnections()
	s.user.http.CloseIdleConnections()
	began := time.Now()
	s.launch()
	return time.Since(began)
}

func (s *server) writeCredentials(url string) error {
	ca, err := pki.NewCA("bench")
	if err != nil {
		return err
	}
	serving, err := ca.IssueServer("127.0.0.1")
	if err != nil {
		return err
	}
	_, signingKey, err := pki.NewKey()
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(ca.CertPEM)
	s.trust = &tls.Config{RootCAs: trusted}
	for _, c := range []*client{&s.admin, &s.user} {
		*c = s.newClient(url, rand.Text())
	}
	tokens := fmt.Appendf(nil, "%s,admin,1,system:masters\n%s,user,2\n", s.admin.token, s.user.token)
	for n := range s.kubelets {
		tokens = fmt.Appendf(tokens, "%s,system:node:%s,%[2]s,system:nodes\n", s.kubeletToken(n), nodeName(n))
	}
	for name, content := range map[string][]byte{"ca.crt": ca.CertPEM, "tls.crt": serving.CertPEM, "tls.key": serving.KeyPEM, "sa.key": signingKey, "tokens.csv": tokens} {
		err = errors.Join(err, os.WriteFile(filepath.Join(s.home, name), content, 0o600))
	}
	return err
}

// newClient returns a client with a connection of its own.
func (s *server) newClient(url, token string) client {
	transport := &http.Transport{TLSClientConfig: s.trust.Clone(), ForceAttemptHTTP2: true, DisableCompression: true}
	return client{http: &http.Client{Transport: transport}, url: url, token: token}
}

func freePorts(count int) (ports []int, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // only then, so that they differ
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

type process struct {
	pid   int
	stop  context.CancelFunc
	ended chan struct{}
}

// spawn runs a program in the server's directory. If it ends unasked, the workload fails with the end of its log.
func (s *server) spawn(command []string) *process {
	program, err := exec.LookPath(command[0])
	if err == nil {
		program, err = filepath.Abs(program)
	}
	s.check(err)
	log, err := os.CreateTemp(s.home, "log")
	s.check(err)
	if err != nil {
		return nil
	}
	defer log.Close()
	ctx, stop := context.WithCancel(s.ctx)
	cmd := exec.CommandContext(ctx, program, command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.home, log, log
	s.check(cmd.Start())
	if cmd.Process == nil {
		stop()
		return nil
	}
	p := &process{cmd.Process.Pid, stop, make(chan struct{})}
	go func() {
		defer close(p.ended)
		_ = cmd.Wait()
		if ctx.Err() == nil {
			said, _ := os.ReadFile(log.Name()) // the failure is reported even without it
			s.fail(fmt.Errorf("%s has ended (%s): %s", program, cmd.ProcessState, said[max(0, len(said)-1000):]))
		}
	}()
	return p
}

func (p *process) kill() {
	if p != nil {
		p.stop()
		<-p.ended
	}
}

func (s *server) pids() (pids []int) {
	for _, p := range append([]*process{s.api, s.store}, s.controllers...) {
		if p != nil && (p != s.store || !s.withoutEtcd) {
			pids = append(pids, p.pid)
		}
	}
	return pids
}

func (s *server) cpu() (total time.Duration) {
	for _, pid := range s.pids() {
		used, err := processCPU(pid)
		s.check(err)
		total += used
	}
	return total
}

func (s *server) pause(span time.Duration) {
	select {
	case <-time.After(span):
	case <-s.ctx.Done():
	}
}
