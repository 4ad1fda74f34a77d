package keelsontest

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/config/files"
)

const (
	definitionKind = "CustomResourceDefinition"
	mutatingKind   = "MutatingWebhookConfiguration"
	validatingKind = "ValidatingWebhookConfiguration"
)

// Apply applies the objects in files and folders as the administrator, and then settles.
// Their order does not matter: definitions and namespaces go first, and webhook configurations last.
func (e *Env) Apply(t testing.TB, paths ...string) {
	t.Helper()
	objects, err := files.Read(paths)
	must(t, err)
	must(t, e.apply(objects))
}

func (e *Env) apply(objects []files.Object) error {
	for _, obj := range objects {
		redirectWebhooks(obj, e.server.Credentials().CA.CertPEM)
	}
	if err := files.Apply(context.Background(), e.Config(), objects); err != nil {
		return err
	}
	return e.settle()
}

func (o Options) objects() ([]files.Object, error) {
	definitions, err := files.Read(o.CRDs, definitionKind)
	if err != nil {
		return nil, fmt.Errorf("Options.CRDs: %w", err)
	}
	for _, name := range o.ConvertedCRDs {
		i := slices.IndexFunc(definitions, func(d files.Object) bool { return d.GetName() == name })
		if i < 0 {
			return nil, fmt.Errorf("Options.ConvertedCRDs names %q, which is not among Options.CRDs", name)
		}
		err := unstructured.SetNestedMap(definitions[i].Object, map[string]any{"strategy": "Webhook", "webhook": map[string]any{
			"conversionReviewVersions": []any{"v1"},
			"clientConfig":             map[string]any{"service": map[string]any{"path": "/convert"}},
		}}, "spec", "conversion")
		if err != nil {
			return nil, fmt.Errorf("%s: %w", definitions[i].Source, err)
		}
	}
	others, err := files.Read(o.Manifests)
	if err != nil {
		return nil, fmt.Errorf("Options.Manifests: %w", err)
	}
	webhooks, err := files.Read(o.Webhooks, mutatingKind, validatingKind)
	if err != nil {
		return nil, fmt.Errorf("Options.Webhooks: %w", err)
	}
	return slices.Concat(definitions, others, webhooks), nil
}
