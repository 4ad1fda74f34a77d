package server

import (
	"log/slog"
	"net/netip"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/auth/audit"
	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/controllers/lifecycle"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/flowcontrol"
	"github.com/keelson/keelson/internal/http/nodeproxy"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// The stores.
const (
	MemoryStore   = "memory"
	EmbeddedStore = "embedded"
	EtcdStore     = "etcd3"
)

// Config is all of a server's settings. Package flags documents most of them.
type Config struct {
	Logger *slog.Logger
	Now    func() time.Time

	// Standalone makes the server its own certificate authority, with an administrator.
	Standalone bool
	// Lifecycle names the lifecycle controllers that run.
	Lifecycle []string
	Extension Extension
	TestHooks TestHooks
	// Template, if set, is forked to be the store. See NewTemplate.
	Template *mvcc.Store
	// origin is the server that this one is a fork of.
	origin *Server

	BindAddress, AdvertiseAddress netip.Addr
	Port                          int
	TLSCertFile, TLSKeyFile       string
	TLS                           TLSConfig
	CertDir                       string

	Store        string
	DataDir      string
	Etcd         EtcdConfig
	Encryption   EncryptionConfig
	HistoryAge   time.Duration
	HistoryBytes int

	RequestTimeout  time.Duration
	MinWatchTimeout time.Duration
	ShutdownDelay   time.Duration
	// RuntimeConfig switches parts of the API on and off.
	RuntimeConfig      map[string]string
	EndpointReconciler string

	ExternalHostname string
	HTTP             HTTPConfig
	Profiling        bool
	DisabledMetrics  []string
	Process          ProcessConfig

	// Dialer, if set, makes every connection to a kubelet, pod, Service, extension server or webhook.
	Dialer                      egress.Dialer
	ProxyCertFile, ProxyKeyFile string
	RejectRedirects             bool
	RouteToEndpoints            bool
	Kubelet                     nodeproxy.Config

	Authentication authn.Config
	Authorization  authz.Config
	Admission      admission.Config
	Kinds          apis.Config
	Audit          audit.Config
	FlowControl    flowcontrol.Config
}

// ProcessConfig holds the settings of a whole process. The command applies them, and a server ignores them.
type ProcessConfig struct {
	LogFormat       string
	Verbosity       uint8
	ProfileBlocking bool
	PrintVersion    string
}

// APIServerDefaults returns kube-apiserver's defaults.
func APIServerDefaults() Config {
	return Config{
		Logger:             slog.New(slog.DiscardHandler),
		Now:                time.Now,
		BindAddress:        netip.IPv4Unspecified(),
		Port:               6443,
		CertDir:            "/var/run/kubernetes",
		Etcd:               EtcdConfig{Prefix: "/registry", CompactEvery: 5 * time.Minute, HealthTimeout: 2 * time.Second, ReadyTimeout: 2 * time.Second},
		HistoryAge:         time.Hour,
		HistoryBytes:       128 << 20,
		RequestTimeout:     time.Minute,
		MinWatchTimeout:    30 * time.Minute,
		EndpointReconciler: "lease",
		Authentication:     authn.Defaults(),
		Profiling:          true,
		Process:            ProcessConfig{LogFormat: "text"},
		RejectRedirects:    true,
		Kubelet:            nodeproxy.Defaults(),
		Authorization:      authz.Defaults(),
		Audit:              audit.Defaults(),
		FlowControl:        flowcontrol.Config{Fair: true, MaxReading: 400, MaxMutating: 200},
		Admission:          admission.Config{NotReadySeconds: 300, UnreachableSeconds: 300},
		Kinds: apis.Config{Core: core.Config{
			ServiceRanges: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")},
			NodePorts:     utilnet.PortRange{Base: 30000, Size: 2768},
			EventTTL:      time.Hour,
		}},
	}
}

// StandaloneDefaults returns the defaults of a server that needs no set-up and is closed to strangers.
func StandaloneDefaults() Config {
	c := APIServerDefaults()
	c.Standalone = true
	c.Lifecycle = lifecycle.Names()
	c.BindAddress = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	c.CertDir = ""
	c.EndpointReconciler = "none"
	c.Authorization.Modes = []string{"Node", "RBAC"}
	c.Admission.RestrictNodes = true
	c.Kinds.Core.AllowPrivileged = true
	c.Kinds.Core.ServiceRanges = []netip.Prefix{netip.MustParsePrefix("10.96.0.0/16")}
	return c
}
