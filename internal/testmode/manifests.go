package testmode

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/config/files"
)

// The kinds that name webhooks.
const (
	DefinitionKind = "CustomResourceDefinition"
	MutatingKind   = "MutatingWebhookConfiguration"
	ValidatingKind = "ValidatingWebhookConfiguration"
)

// Manifests say where objects come from. keelsontest's Options and Sources describe the fields.
type Manifests struct {
	CRDs          []string `json:"crds,omitempty"`
	ConvertedCRDs []string `json:"convertedCRDs,omitempty"`
	Webhooks      []string `json:"webhooks,omitempty"`
	Paths         []string `json:"paths,omitempty"`
	Kustomize     []string `json:"kustomize,omitempty"`
	// Data is what files would hold.
	Data    [][]byte          `json:"data,omitempty"`
	Objects []json.RawMessage `json:"objects,omitempty"`
	// GoTypes, if set, has the Go type of each object, as in "k8s.io/api/core/v1.Pod". Such values seldom state their kind.
	GoTypes []string `json:"goTypes,omitempty"`
}

// Apply applies manifests through a client of the server, and then settles.
func (c *Controls) Apply(ctx context.Context, config *rest.Config, m Manifests) error {
	objects, err := m.read(ctx)
	if err != nil {
		return err
	}
	kinds := sync.OnceValue(func() []schema.GroupVersionKind { return c.kinds(objects) })
	for i, data := range m.Objects {
		source := fmt.Sprintf("Objects[%d]", i)
		if i < len(m.GoTypes) {
			if data, err = withKind(data, m.GoTypes[i], kinds); err != nil {
				return fmt.Errorf("%s: %w", source, err)
			}
		}
		found, err := files.Parse(source, data)
		if err != nil {
			return err
		}
		objects = append(objects, found...)
	}
	for _, obj := range objects {
		rewriteWebhooks(obj, c.ca.CertPEM)
	}
	if err := files.Apply(ctx, config, objects); err != nil {
		return err
	}
	return c.Settle(ctx)
}

// read returns the objects of all but m.Objects.
func (m Manifests) read(ctx context.Context) ([]files.Object, error) {
	objects, err := files.Read(m.CRDs, DefinitionKind)
	if err != nil {
		return nil, fmt.Errorf("Options.CRDs: %w", err)
	}
	others, err := files.Read(m.Paths)
	if err != nil {
		return nil, fmt.Errorf("Manifests: %w", err)
	}
	objects = append(objects, others...)
	for _, dir := range m.Kustomize {
		output, err := kustomize(ctx, dir)
		if err == nil {
			others, err = files.Parse("the output of "+dir, output)
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, others...)
	}
	for i, data := range m.Data {
		if others, err = files.Parse(fmt.Sprintf("Data[%d]", i), data); err != nil {
			return nil, err
		}
		objects = append(objects, others...)
	}
	for _, name := range m.ConvertedCRDs {
		i := slices.IndexFunc(objects, func(d files.Object) bool { return d.GetKind() == DefinitionKind && d.GetName() == name })
		if i < 0 {
			return nil, fmt.Errorf("Options.ConvertedCRDs names %q, which is not among Options.CRDs", name)
		}
		err := unstructured.SetNestedMap(objects[i].Object, map[string]any{"strategy": "Webhook", "webhook": map[string]any{
			"conversionReviewVersions": []any{"v1"},
			"clientConfig":             map[string]any{"service": map[string]any{"path": "/convert"}},
		}}, "spec", "conversion")
		if err != nil {
			return nil, fmt.Errorf("%s: %w", objects[i].Source, err)
		}
	}
	if others, err = files.Read(m.Webhooks, MutatingKind, ValidatingKind); err != nil {
		return nil, fmt.Errorf("Options.Webhooks: %w", err)
	}
	return append(objects, others...), nil
}

// kustomize runs the project's own program, whose version and plugins its folders may depend on.
func kustomize(ctx context.Context, dir string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "kustomize", "build", "--", dir)
	if cmd.Err != nil {
		cmd = exec.CommandContext(ctx, "kubectl", "kustomize", "--", dir)
	}
	if cmd.Err != nil {
		return nil, fmt.Errorf("building %s takes kustomize or kubectl on PATH", dir)
	}
	output, err := cmd.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return nil, fmt.Errorf("%s: %s", strings.Join(cmd.Args, " "), bytes.TrimSpace(exit.Stderr))
	}
	return output, err
}

// kinds returns those that are served, and those that definitions among some objects will add.
func (c *Controls) kinds(objects []files.Object) (kinds []schema.GroupVersionKind) {
	for _, group := range c.plane.Registry().Served().Groups {
		for _, version := range group.Versions {
			for _, r := range version.Resources {
				kinds = append(kinds, version.GroupVersion.WithKind(r.Kind))
			}
		}
	}
	for _, obj := range objects {
		if obj.GetKind() != DefinitionKind {
			continue
		}
		// What is malformed is left for the server to refuse.
		group, _, _ := unstructured.NestedString(obj.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(obj.Object, "spec", "names", "kind")
		versions, _, _ := unstructured.NestedSlice(obj.Object, "spec", "versions")
		for _, version := range versions {
			fields, _ := version.(map[string]any)
			name, _ := fields["name"].(string)
			if added := (schema.GroupVersionKind{Group: group, Version: name, Kind: kind}); !slices.Contains(kinds, added) {
				kinds = append(kinds, added)
			}
		}
	}
	return kinds
}

// withKind gives an object that states no kind the one that its Go type stands for. By convention the
// type is called as the kind, its package as the version, and the package above as the group begins.
func withKind(data []byte, goType string, kinds func() []schema.GroupVersionKind) ([]byte, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil || fields == nil || fields["kind"] != nil {
		return data, nil // the reader of manifests judges it
	}
	dot := strings.LastIndexByte(goType, '.')
	pkg, name := goType[:max(dot, 0)], goType[dot+1:]
	candidates := slices.DeleteFunc(slices.Clone(kinds()), func(k schema.GroupVersionKind) bool { return k.Kind != name })
	if version := path.Base(pkg); len(candidates) > 1 || strings.HasPrefix(version, "v") && strings.ContainsAny(version, "0123456789") {
		candidates = slices.DeleteFunc(candidates, func(k schema.GroupVersionKind) bool { return k.Version != version })
	}
	if len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(k schema.GroupVersionKind) bool {
			label, _, _ := strings.Cut(cmp.Or(k.Group, "core"), ".")
			return label != path.Base(path.Dir(pkg))
		})
	}
	if len(candidates) != 1 {
		return nil, fmt.Errorf("it has no kind, and the Go type %s does not tell which served one it is: set its apiVersion and kind", goType)
	}
	fields["apiVersion"] = fmt.Appendf(nil, "%q", candidates[0].GroupVersion())
	fields["kind"] = fmt.Appendf(nil, "%q", name)
	return json.Marshal(fields)
}
