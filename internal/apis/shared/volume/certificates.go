package volume

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/resource/validation"
)

// The projected sources in this file make files of certificates.

func validateTrustBundle(f validation.Field, bundle *corev1.ClusterTrustBundleProjection) {
	switch name, signer := bundle.Name, bundle.SignerName; {
	case name != nil && signer != nil:
		f.Invalid(validation.Internal(bundle), "only one of name and signerName may be used")
	case name != nil:
		validateBundleName(f.Child("name"), *name)
		if bundle.LabelSelector != nil {
			f.Child("labelSelector").Invalid(bundle.LabelSelector, "labelSelector must be unset if name is specified")
		}
	case signer != nil:
		if *signer == "" {
			f.Child("signerName").Required("must be a valid signer name")
		}
		f.Child("signerName").SignerName(*signer)
		f.Child("labelSelector").LabelSelector(bundle.LabelSelector)
	default:
		f.Required("either name or signerName must be specified")
	}
	f.Child("path").Present(bundle.Path)
	validateFilePath(f.Child("path"), bundle.Path)
}

// validateBundleName looks only at what follows the signer's part of the name, if there is one.
func validateBundleName(f validation.Field, name string) {
	if name == "" {
		f.Required("must be a valid object name")
	}
	own := name[strings.LastIndexByte(name, ':')+1:]
	for _, complaint := range validation.SubdomainName(own, false) {
		f.Invalid(name, "not a valid clustertrustbundlename: "+complaint)
	}
}

// validatePodCertificate calls claim with the path of each file.
func validatePodCertificate(f validation.Field, c *corev1.PodCertificateProjection, claim func(target string)) {
	f.Child("signerName").SignerName(c.SignerName)
	f.Child("userAnnotations").UserAnnotations(c.UserAnnotations)
	validation.OneOf(f.Child("keyType"), c.KeyType, "RSA3072", "RSA4096", "ECDSAP256", "ECDSAP384", "ECDSAP521", "ED25519")
	if c.MaxExpirationSeconds != nil {
		validateCertificateLifetime(f.Child("maxExpirationSeconds"), *c.MaxExpirationSeconds, c.SignerName)
	}
	file := func(name, target string) {
		if target != "" {
			validateFilePath(f.Child(name), target)
			claim(target)
		}
	}
	file("credentialBundlePath", c.CredentialBundlePath)
	file("keyPath", c.KeyPath)
	file("certificateChainPath", c.CertificateChainPath)
	if c.CredentialBundlePath == "" && c.KeyPath == "" && c.CertificateChainPath == "" {
		f.Required("specify at least one of credentialBundlePath, keyPath, and certificateChainPath")
	}
}

func validateCertificateLifetime(f validation.Field, seconds int32, signer string) {
	const (
		hour = 60 * 60
		day  = 24 * hour
	)
	longest := int32(91 * day)
	domain, _, _ := strings.Cut(signer, "/")
	if domain == "kubernetes.io" || strings.HasSuffix(domain, ".kubernetes.io") {
		longest = day
	}
	if seconds < hour {
		f.Invalid(seconds, fmt.Sprintf("if provided, maxExpirationSeconds must be >= %d", hour))
	}
	if seconds > longest {
		f.Invalid(seconds, fmt.Sprintf("if provided, maxExpirationSeconds must be <= %d", longest))
	}
}
