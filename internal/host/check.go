package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	cliflag "k8s.io/component-base/cli/flag"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/storage/durable"
)

// Check returns all that Start would refuse in a drop-in's settings and files. It writes nothing, and does not try
// the port, which the server that is to be replaced may hold. log gets the warnings of a start.
func Check(ctx context.Context, cfg config.Config, l level.Level, log *slog.Logger) []error {
	once := configfile.Watcher{Spawn: func(func(context.Context)) {}, Log: log}
	errs := []error{checkServingCertificate(cfg, once)}
	// Each is tried alone, since the first mistake hides the others. An unknown version must not.
	parts := []config.TLS{{MinVersion: cfg.TLS.MinVersion}, {Curves: cfg.TLS.Curves}, {CipherSuites: cfg.TLS.CipherSuites}}
	if _, err := cliflag.TLSVersion(cfg.TLS.MinVersion); err == nil {
		parts[2].MinVersion = cfg.TLS.MinVersion
	}
	for _, named := range cfg.TLS.Named {
		parts = append(parts, config.TLS{Named: []cliflag.NamedCertKey{named}})
	}
	for _, part := range parts {
		_, err := tlsConfig(&config.Config{TLS: part, HTTP: cfg.HTTP}, l, nil, nil, false, once)
		errs = append(errs, err)
	}
	errs = append(errs, controlplane.CheckSettings(ctx, &cfg, l, log)...)
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

func checkServingCertificate(cfg config.Config, files configfile.Watcher) error {
	path := filepath.Join(cfg.CertDir, "apiserver.crt")
	if _, err := os.Stat(path); cfg.TLSCertFile != "" || cfg.TLSKeyFile != "" || !errors.Is(err, fs.ErrNotExist) {
		_, err := loadCertificates(&cfg, endpoint{}, files)
		return err
	}
	// A start would make the certificate.
	if err := durable.MayWrite(path); err != nil {
		return fmt.Errorf("cannot keep a serving certificate (%w): set --cert-dir to a directory that can be written", err)
	}
	return nil
}
