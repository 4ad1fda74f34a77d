package config

import (
	"reflect"
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/encoding/structwalk"
)

func TestBackend(t *testing.T) {
	servers := Etcd{Servers: []string{"http://127.0.0.1:2379"}}
	for name, c := range map[string]struct {
		config Config
		want   string
	}{
		"a named store comes first":      {Config{Store: MemoryStore, Etcd: servers, DataDir: "d"}, MemoryStore},
		"etcd comes before a directory":  {Config{Etcd: servers, DataDir: "d"}, EtcdStore},
		"a directory is embedded":        {Config{DataDir: "d", Standalone: true}, EmbeddedStore},
		"a standalone server needs none": {StandaloneDefaults(), MemoryStore},
		"a drop-in never loses writes":   {APIServerDefaults(), ""},
	} {
		if got := c.config.Backend(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestConfigIsPlainData(t *testing.T) {
	structwalk.AnyType(reflect.TypeFor[Config](), func(part reflect.Type) structwalk.Verdict {
		switch {
		case part.Kind() == reflect.Func, part.Kind() == reflect.Chan, part.Kind() == reflect.Interface:
			t.Errorf("the settings hold a %v, which belongs in controlplane.Environment", part)
		case part.PkgPath() != "" && !strings.Contains(part.PkgPath(), "/keelson/"):
			return structwalk.Skip // a library's type, such as a certificate
		}
		return structwalk.Descend
	})
}
