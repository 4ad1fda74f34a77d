package certificates

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/resource/validation"
)

const (
	minPodCertificateSeconds = 60 * 60
	maxPodCertificateSeconds = 91 * 24 * 60 * 60
	maxUIDBytes              = 128
	// maxKeyBytes bounds a public key, a proof of possession and a stub request.
	maxKeyBytes = 10 << 10
)

func validatePodRequest(f validation.Field, r podRequest) {
	f.Meta(r, validation.Namespaced, validation.SubdomainName)
	f, spec := f.Child("spec"), r.Spec
	f.Child("signerName").SignerName(spec.SignerName)
	validateIdentity(f, "pod", spec.PodName, spec.PodUID)
	validateIdentity(f, "serviceAccount", spec.ServiceAccountName, spec.ServiceAccountUID)
	validateIdentity(f, "node", string(spec.NodeName), spec.NodeUID)
	f.Child("unverifiedUserAnnotations").UserAnnotations(spec.UnverifiedUserAnnotations)

	longest := int32(maxPodCertificateSeconds)
	domain, _, _ := strings.Cut(spec.SignerName, "/")
	if strings.HasSuffix("."+domain, ".kubernetes.io") {
		longest = defaultPodCertificateSeconds
	}
	if seconds := *spec.MaxExpirationSeconds; seconds < minPodCertificateSeconds || seconds > longest {
		f.Child("maxExpirationSeconds").Invalid(seconds, fmt.Sprintf("must be in the range [%d, %d]", minPodCertificateSeconds, longest))
	}

	hasStub, hasKey := len(spec.StubPKCS10Request) > 0, len(spec.PKIXPublicKey)+len(spec.ProofOfPossession) > 0
	switch {
	case hasStub == hasKey && f.Level().AtLeast(36):
		f.Invalid(field.OmitValueType{}, "exactly one of (stubPKCS10Request) or (pkixPublicKey, proofOfPossession) must be set")
	case hasStub:
		validateStub(f.Child("stubPKCS10Request"), spec.StubPKCS10Request)
	default:
		validateKeyAndProof(f, spec)
	}
}

func validateIdentity(spec validation.Field, of, name string, uid types.UID) {
	spec.Child(of + "Name").DNSSubdomain(name)
	if uid == "" {
		spec.Child(of+"UID").Invalid(uid, "must not be empty")
	}
	spec.Child(of+"UID").MaxLength(string(uid), maxUIDBytes)
}

func validateStub(f validation.Field, stub []byte) {
	if !f.MaxLength(string(stub), maxKeyBytes) {
		return
	}
	request, err := x509.ParseCertificateRequest(stub)
	if err != nil {
		f.Invalid(field.OmitValueType{}, "must be a valid PKCS#10 CSR")
		return
	}
	if supportedKey(f, request.PublicKey, stub, "P256, P384, or P521") && request.CheckSignature() != nil {
		f.Invalid(field.OmitValueType{}, "invalid signature")
	}
}

func validateKeyAndProof(f validation.Field, spec podRequestSpec) {
	keyField, proofField := f.Child("pkixPublicKey"), f.Child("proofOfPossession")
	if !keyField.MaxLength(string(spec.PKIXPublicKey), maxKeyBytes) || !proofField.MaxLength(string(spec.ProofOfPossession), maxKeyBytes) {
		return
	}
	key, err := x509.ParsePKIXPublicKey(spec.PKIXPublicKey)
	if err != nil {
		keyField.Invalid(spec.PKIXPublicKey, "must be a valid PKIX-serialized public key")
		return
	}
	// The words leave out P521, as kube-apiserver's do, though it is accepted.
	if supportedKey(keyField, key, spec.PKIXPublicKey, "P256 or P384") && !signed(key, []byte(spec.PodUID), spec.ProofOfPossession) {
		proofField.Invalid(field.OmitValueType{}, "could not verify proof-of-possession signature")
	}
}

// supportedKey requires a kind of key that a kubelet makes. encoded and curves are for the errors.
func supportedKey(f validation.Field, key crypto.PublicKey, encoded []byte, curves string) bool {
	errsBefore := f.Count()
	switch key := key.(type) {
	case ed25519.PublicKey:
	case *ecdsa.PublicKey:
		if !slices.Contains([]elliptic.Curve{elliptic.P256(), elliptic.P384(), elliptic.P521()}, key.Curve) {
			f.Invalid("curve "+key.Params().Name, "elliptic public keys must use curve "+curves)
		}
	case *rsa.PublicKey:
		if bits := key.Size() * 8; bits != 3072 && bits != 4096 {
			f.Invalid(fmt.Sprintf("%d-bit modulus", bits), "RSA keys must have modulus size 3072 or 4096")
		}
	default:
		f.Invalid(encoded, "unknown public key type; supported types are Ed25519, ECDSA, and RSA")
	}
	return f.Count() == errsBefore
}

func signed(key crypto.PublicKey, message, signature []byte) bool {
	digest := sha256.Sum256(message)
	switch key := key.(type) {
	case ed25519.PublicKey:
		return ed25519.Verify(key, message, signature)
	case *ecdsa.PublicKey:
		return ecdsa.VerifyASN1(key, digest[:], signature)
	case *rsa.PublicKey:
		return rsa.VerifyPSS(key, crypto.SHA256, digest[:], signature, nil) == nil
	}
	return false
}

// requestedKey returns the key of a valid spec.
func requestedKey(spec podRequestSpec) (crypto.PublicKey, error) {
	if len(spec.StubPKCS10Request) == 0 {
		return x509.ParsePKIXPublicKey(spec.PKIXPublicKey)
	}
	request, err := x509.ParseCertificateRequest(spec.StubPKCS10Request)
	if err != nil {
		return nil, err
	}
	return request.PublicKey, nil
}
