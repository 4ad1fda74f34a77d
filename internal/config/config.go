// Package config holds a server's settings, as plain data, and their defaults.
//
// What a server is given that is not data, such as a logger or a dialer, is in controlplane.Environment.
package config

import (
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/keelson/keelson/internal/admission/plugins"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/auth/audit"
	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/controllers/lifecycle"
	"github.com/keelson/keelson/internal/controllers/simulate"
	"github.com/keelson/keelson/internal/flowcontrol"
	"github.com/keelson/keelson/internal/http/filters"
	"github.com/keelson/keelson/internal/http/nodeproxy"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/storage/backup"
)

// The stores.
const (
	MemoryStore   = "memory"
	EmbeddedStore = "embedded"
	EtcdStore     = "etcd3"
)

// TestPodDeletionPause is the PodDeletionPause of servers for tests. It is what kube-apiserver takes on a local etcd.
const TestPodDeletionPause = 11 * time.Millisecond

// Config is all of a server's settings. Package flags documents most of them.
type Config struct {
	// Standalone makes the server its own certificate authority, with an administrator.
	Standalone bool
	// Level chooses the release of Kubernetes and its feature gates.
	Level level.Choice
	// Lifecycle names the lifecycle controllers that run.
	Lifecycle []string
	// SigningCertFile and SigningKeyFile, if set, are the CA of the controller csr-signing.
	SigningCertFile, SigningKeyFile string
	// Simulation says which parts of a cluster are simulated.
	Simulation simulate.Config

	BindAddress, AdvertiseAddress netip.Addr
	Port                          int
	SharePort                     bool
	ExternalHostname              string
	TLSCertFile, TLSKeyFile       string
	TLS                           TLS
	CertDir                       string
	HTTP                          HTTP

	Store      string
	DataDir    string
	Etcd       Etcd
	Encryption Encryption
	Backups    backup.Schedule
	// HistoryAge is 0 for the store's default.
	HistoryAge   time.Duration
	HistoryBytes int
	// QuotaBytes bounds the embedded store's database, unless it is 0.
	QuotaBytes int
	// QuotaObjects bounds the number of objects, unless it is 0. Only a host sets it, for its clusters.
	QuotaObjects int

	RequestTimeout  time.Duration
	MinWatchTimeout time.Duration
	ShutdownDelay   time.Duration
	// WriteLatency holds each write of a client's, and PodDeletionPause the removal of a Pod that has just been
	// marked for it. They give a test's server, whose store takes no time, the pace of one that has etcd.
	WriteLatency, PodDeletionPause time.Duration
	// RuntimeConfig switches parts of the API on and off.
	RuntimeConfig      map[string]string
	EndpointReconciler string
	// ServiceNodePort, unless 0, is the node port of the kubernetes Service.
	ServiceNodePort int

	Profiling       bool
	DisabledMetrics []string
	Process         Process
	// Args are the flags that were given, for /flagz.
	Args []string

	// EgressFile is an EgressSelectorConfiguration, and TracingFile a TracingConfiguration.
	EgressFile, TracingFile string

	ProxyCertFile, ProxyKeyFile string
	RejectRedirects             bool
	RouteToEndpoints            bool
	// ProbeComponents lets componentstatuses ask after this host's scheduler and controller manager.
	ProbeComponents bool
	Kubelet         nodeproxy.Config

	Authentication authn.Config
	Authorization  authz.Config
	Admission      plugins.Config
	Core           core.Config
	Audit          audit.Config
	FlowControl    flowcontrol.Config
}

// TLS holds the settings of the handshake, besides the default certificate.
type TLS struct {
	// MoreNames are further names and addresses for a certificate that the server makes.
	MoreNames []string
	// Named are certificates for clients that ask for certain hosts.
	Named        []cliflag.NamedCertKey
	MinVersion   string
	CipherSuites []string
	Curves       []int32
}

// HTTP holds the settings of the protocol, which apply before a request is read.
type HTTP struct {
	filters.Headers
	// MaxStreams limits an HTTP/2 connection. 0 means 1,000.
	MaxStreams   int
	DisableHTTP2 bool
	// ClientTimeout is how long a client may take over its handshake or its
	// headers, or leave an HTTP/2 connection unread. 0 means 32 seconds.
	ClientTimeout time.Duration
}

// Etcd holds the --etcd-* flags.
type Etcd struct {
	Servers                     []string
	CAFile, CertFile, KeyFile   string
	Prefix                      string
	CompactEvery                time.Duration
	HealthTimeout, ReadyTimeout time.Duration
	Overrides                   []EtcdOverride
}

// An EtcdOverride keeps one resource in an etcd of its own.
type EtcdOverride struct {
	Resource schema.GroupResource
	Servers  []string
}

// Encryption holds the --encryption-provider-config* flags.
type Encryption struct {
	File   string
	Reload bool
}

// Process holds the settings of a whole process. The command applies them, and a server ignores them.
type Process struct {
	LogFormat       string
	Verbosity       uint8
	ProfileBlocking bool
	PrintVersion    string
}

// Backend returns the kind of store that the settings name or imply, or "".
func (c *Config) Backend() string {
	switch {
	case c.Store != "":
		return c.Store
	case len(c.Etcd.Servers) > 0:
		return EtcdStore
	case c.DataDir != "":
		return EmbeddedStore
	case c.Standalone:
		return MemoryStore
	}
	return ""
}

// APIServerDefaults returns kube-apiserver's defaults.
func APIServerDefaults() Config {
	return Config{
		BindAddress:        netip.IPv4Unspecified(),
		Port:               6443,
		CertDir:            "/var/run/kubernetes",
		Etcd:               Etcd{Prefix: "/registry", CompactEvery: 5 * time.Minute, HealthTimeout: 2 * time.Second, ReadyTimeout: 2 * time.Second},
		Backups:            backup.Schedule{Every: 24 * time.Hour, Keep: 7},
		HistoryBytes:       128 << 20,
		RequestTimeout:     time.Minute,
		MinWatchTimeout:    30 * time.Minute,
		EndpointReconciler: "lease",
		Authentication:     authn.Defaults(),
		Profiling:          true,
		Process:            Process{LogFormat: "text"},
		RejectRedirects:    true,
		Kubelet:            nodeproxy.Defaults(),
		Authorization:      authz.Defaults(),
		Audit:              audit.Defaults(),
		FlowControl:        flowcontrol.Config{Fair: true, MaxReading: 400, MaxMutating: 200},
		Admission:          plugins.Config{NotReadySeconds: 300, UnreachableSeconds: 300},
		Core: core.Config{
			ServiceRanges: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")},
			NodePorts:     utilnet.PortRange{Base: 30000, Size: 2768},
			EventTTL:      time.Hour,
		},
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
	c.Core.AllowPrivileged = true
	c.Core.ServiceRanges = []netip.Prefix{netip.MustParsePrefix("10.96.0.0/16")}
	return c
}
