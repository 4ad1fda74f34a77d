package certificates

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	certificatesv1beta1 "k8s.io/api/certificates/v1beta1"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type trustBundle = *certificatesv1.ClusterTrustBundle

const maxTrustBundleBytes = 1 << 20

func trustBundles() (stable, beta *resource.Resource) {
	const gate = "ClusterTrustBundle"
	kind := resource.Kind[trustBundle]{
		Names: resource.Names{
			GroupVersion: certificatesv1.SchemeGroupVersion, Kind: "ClusterTrustBundle", Plural: "clustertrustbundles",
			Span: level.Span{Since: 37, Gate: gate},
		},
		Storage:                resource.Storage{Version: certificatesv1beta1.SchemeGroupVersion},
		RequireResourceVersion: true,
		Validate: func(f validation.Field, b trustBundle) {
			validateBundleNames(f, b)
			validateAnchors(f.Child("spec", "trustBundle"), b.Spec.TrustBundle)
		},
		ValidateUpdate: validateBundleUpdate,
		Fields:         []resource.Field[trustBundle]{{Name: "spec.signerName", Value: func(b trustBundle) string { return b.Spec.SignerName }}},
		UnknownField:   "field label not supported: %s",
		Columns: []resource.Column[trustBundle]{
			resource.NameColumn[trustBundle](),
			resource.Text("SignerName", certificatesv1.ClusterTrustBundleSpec{}.SwaggerDoc()["signerName"],
				func(b trustBundle) string { return cmp.Or(b.Spec.SignerName, "<none>") }),
		},
	}
	stable = resource.Define(kind)
	kind.GroupVersion, kind.Span = certificatesv1beta1.SchemeGroupVersion, level.Span{Gate: gate}
	return stable, resource.DefineAlias(stable, kind)
}

func validateBundleUpdate(f validation.Field, b, old trustBundle) {
	validateBundleNames(f, b)
	// Anchors that an earlier release could parse may stay.
	if b.Spec.TrustBundle != old.Spec.TrustBundle {
		validateAnchors(f.Child("spec", "trustBundle"), b.Spec.TrustBundle)
	}
	f.StrictMetaUpdate(b, old)
	f.Child("spec", "signerName").Immutable(b.Spec.SignerName, old.Spec.SignerName)
}

func validateBundleNames(f validation.Field, b trustBundle) {
	signer := b.Spec.SignerName
	f.Meta(b, validation.ClusterScoped, func(name string, generated bool) []string { return bundleNameProblems(signer, name, generated) })
	if signer != "" {
		f.Child("spec", "signerName").SignerName(signer)
	}
}

// bundleNameProblems requires a name to begin with its signer's, so that no signer can take the names of another.
func bundleNameProblems(signer, name string, generated bool) []string {
	if signer == "" {
		if strings.Contains(name, ":") {
			return []string{`ClusterTrustBundle without signer name must not have ":" in its name`}
		}
		return validation.SubdomainName(name, generated)
	}
	prefix := strings.ReplaceAll(signer, "/", ":") + ":"
	rest, prefixed := strings.CutPrefix(name, prefix)
	if !prefixed {
		return []string{fmt.Sprintf("ClusterTrustBundle for signerName %s must be named with prefix %s", signer, prefix)}
	}
	return validation.SubdomainName(rest, generated)
}

func validateAnchors(f validation.Field, bundle string) {
	const omitted = "<value omitted>"
	if !f.MaxLength(bundle, maxTrustBundleBytes) {
		return
	}
	errsBefore := f.Count()
	var distinct []string
	places := map[string][]int{}
	for i, block := range pemBlocks(bundle) {
		if problem := anchorProblem(block); problem != "" {
			f.Invalid(omitted, fmt.Sprintf("entry %d %s", i, problem))
			continue
		}
		anchor := string(block.Bytes)
		if places[anchor] == nil {
			distinct = append(distinct, anchor)
		}
		places[anchor] = append(places[anchor], i)
	}
	if f.Count() > errsBefore {
		return
	}
	if len(distinct) == 0 {
		f.Invalid(omitted, "at least one trust anchor must be provided")
	}
	for _, anchor := range distinct {
		if len(places[anchor]) > 1 {
			f.Invalid(omitted, fmt.Sprintf("duplicate trust anchor (indices %v)", places[anchor]))
		}
	}
}

func anchorProblem(block *pem.Block) string {
	if block.Type != "CERTIFICATE" {
		return "has bad block type: " + block.Type
	}
	if len(block.Headers) > 0 {
		return "has PEM block headers"
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return "does not parse as X.509"
	}
	if !certificate.IsCA {
		return "does not have the CA bit set"
	}
	return ""
}

// pemBlocks ignores whatever is between the blocks.
func pemBlocks(text string) []*pem.Block {
	var blocks []*pem.Block
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	return blocks
}
