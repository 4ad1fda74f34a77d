package controlplane

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	tracingv1 "k8s.io/component-base/tracing/api/v1"

	"github.com/keelson/keelson/internal/controllers/system"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/observability/tracing"
)

// newTracer returns the tracer that a TracingConfiguration describes, or nil if path is "".
func newTracer(ctx context.Context, path string, network egress.Network, log *slog.Logger) (*tracing.Tracer, error) {
	if path == "" {
		return nil, nil
	}
	var file apiserverv1.TracingConfiguration // the three versions have the same structure
	err := configfile.Read(path, &file)
	if err == nil {
		err = errors.Join(
			configfile.RequireServerKind(path, file.TypeMeta, "TracingConfiguration"),
			configfile.Invalid(path, tracingv1.ValidateTracingConfiguration(&file.TracingConfiguration, nil, nil)),
		)
	}
	if err != nil {
		return nil, fmt.Errorf("--tracing-config-file: %w", err)
	}
	host, _ := os.Hostname() // without one, replicas are only harder to tell apart
	return tracing.New(ctx, &file.TracingConfiguration, tracing.Deps{
		Instance: system.IdentityName(host), Dial: network.Dialer(egress.ControlPlane), Log: log,
	})
}
