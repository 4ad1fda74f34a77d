package harness

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/config/flags"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/hosting"
)

// hosted reports whether each server is to be a cluster of a host, reached through its prefix.
func hosted() bool { return os.Getenv("KEELSON_TEST_HOSTED") != "" }

// startHosted gives s a cluster that has the flags, on a host that has those of TLS.
func startHosted(ctx context.Context, t testing.TB, s *Server, args []string, own controlplane.Environment) error {
	options := hosting.Defaults()
	options.MaxSeats = 1000
	options.Server = keelson.Options{
		DataDir: t.TempDir(), Logger: own.Logger,
		Flags: slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !strings.HasPrefix(arg, "--tls-") }),
	}
	options.Adjust = func(_ *hosting.Cluster, cfg *config.Config, env *controlplane.Environment) (err error) {
		*cfg, env.Dialer = config.APIServerDefaults(), own.Dialer
		if err := flags.Parse(cfg, args); err != nil {
			return err
		}
		cfg.Level, err = cfg.Level.OrEnvironment()
		return err
	}
	running, err := hosting.Start(ctx, options)
	if err != nil {
		return err
	}
	t.Cleanup(func() { Must(t, running.Close()) })
	client, err := hosting.NewClient(running.Config())
	if err != nil {
		return err
	}
	cluster := &hosting.Cluster{}
	cluster.Name = "red"
	s.URL, s.Stop = running.URL()+hosting.Prefix+cluster.Name, running.Close
	return client.Create(ctx, cluster, nil)
}
