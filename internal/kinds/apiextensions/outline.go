package apiextensions

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/store"
)

// An Outline is a stored definition without its schemas, which are nearly all of its size. It is shared.
type Outline struct {
	Definition
	// Entry has the whole definition.
	Entry *store.Entry
	// Digests name each version's schema, in the order of Spec.Versions. Equal schemas have equal digests.
	Digests []string
}

// Outlines returns those of a group's definitions, or of all if group is "", in the order of names.
func Outlines(g *registry.Registry, group string) ([]*Outline, error) {
	definitions := registry.For[Definition](g)
	var outlines []*Outline
	for _, entry := range definitions.Entries("", nil) {
		if _, of, _ := strings.Cut(entry.Name(), "."); group != "" && of != group {
			continue
		}
		outline, err := OutlineOf(definitions, entry)
		if err != nil {
			return nil, err
		}
		outlines = append(outlines, outline)
	}
	return outlines, nil
}

// OutlineOf returns an entry's outline, which is made once.
func OutlineOf(definitions registry.Client[Definition], entry *store.Entry) (*Outline, error) {
	return store.Memo(entry, func() (*Outline, error) {
		obj, err := definitions.Resource().Object(context.Background(), entry)
		if err != nil {
			return nil, err
		}
		outline := &Outline{Definition: obj.(Definition), Entry: entry}
		for i, version := range outline.Spec.Versions {
			digest, err := digestOf(version.Schema)
			if err != nil {
				return nil, err
			}
			outline.Digests = append(outline.Digests, digest)
			outline.Spec.Versions[i].Schema = nil
		}
		outline.ManagedFields = nil
		delete(outline.Annotations, corev1.LastAppliedConfigAnnotation)
		return outline, nil
	})
}

func digestOf(schema *apiextensionsv1.CustomResourceValidation) (string, error) {
	if schema == nil {
		return "", nil
	}
	encoded, err := schema.Marshal()
	digest := sha256.Sum256(encoded)
	return base64.RawURLEncoding.EncodeToString(digest[:18]), err
}
