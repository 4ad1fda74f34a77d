package apiextensions

import (
	"context"
	"crypto/sha256"
	"encoding/base64"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
	"github.com/keelson/keelson/internal/storage/packed"
)

// An Outline is a stored definition without its schemas, which are nearly all of its size. It is shared.
type Outline struct {
	Definition
	// Entry has the whole definition.
	Entry *resource.Entry
	// Digests name each version's schema, in the order of Spec.Versions. Equal schemas have equal digests.
	Digests []string
}

// Settled reports whether the definition is established, under all the names that it asks for.
func (o *Outline) Settled() bool {
	return validation.Equal(o.Spec.Names, o.Status.AcceptedNames) &&
		apihelpers.IsCRDConditionTrue(o.Definition, apiextensionsv1.NamesAccepted) &&
		apihelpers.IsCRDConditionTrue(o.Definition, apiextensionsv1.Established)
}

// OutlineOf returns an entry's outline, which is made once.
func OutlineOf(definitions client.Client[Definition], entry *resource.Entry) (*Outline, error) {
	return client.Memo(entry, func() (*Outline, error) {
		// Schemas are cut from the bytes, since decoding them would be nearly all of the cost.
		const specField, versionsField, schemaField = 2, 7, 4
		var digests []string
		bare := codec.EditFields(entry.Data(), specField, func(spec []byte) []byte {
			return codec.EditFields(spec, versionsField, func(version []byte) []byte {
				digests = append(digests, "")
				return codec.EditFields(version, schemaField, func(schema []byte) []byte {
					digests[len(digests)-1] = digestOf(schema)
					return nil
				})
			})
		})
		obj, err := definitions.Resource().Object(context.Background(), &resource.Entry{Body: packed.Plain(bare), Header: entry.Header})
		if err != nil {
			return nil, err
		}
		outline := &Outline{Definition: obj.(Definition), Entry: entry, Digests: digests}
		outline.ManagedFields = nil
		delete(outline.Annotations, corev1.LastAppliedConfigAnnotation)
		return outline, nil
	})
}

// digestOf names a schema's protobuf.
func digestOf(schema []byte) string {
	digest := sha256.Sum256(schema)
	return base64.RawURLEncoding.EncodeToString(digest[:18])
}
