package authn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apiserver/pkg/apis/apiserver"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/encoding/configfile"
)

// OIDC describes one issuer of JWTs, as the --oidc flags do.
type OIDC struct {
	// Given says that any of the rest is set.
	Given                         bool
	IssuerURL, ClientID, CAFile   string
	UsernameClaim, UsernamePrefix string
	GroupsClaim, GroupsPrefix     string
	SigningAlgorithms             []string
	RequiredClaims                map[string]string
}

func (o OIDC) follow(ctx context.Context, into *issuers, files configfile.Watcher) error {
	if o.IssuerURL == "" || o.ClientID == "" {
		return errors.New("--oidc-issuer-url and --oidc-client-id must both be set when any --oidc flag is")
	}
	load := func() (err error) {
		var authorities []byte
		if o.CAFile != "" {
			if authorities, err = pki.ReadPEM(o.CAFile); err == nil {
				_, err = pki.ReadCertificates(o.CAFile)
			}
			if err != nil {
				return fmt.Errorf("--oidc-ca-file: %w", err)
			}
		}
		if err := into.replace(ctx, []apiserver.JWTAuthenticator{o.issuer(authorities)}, o.SigningAlgorithms); err != nil {
			return fmt.Errorf("the --oidc flags: %w", err)
		}
		return nil
	}
	if o.CAFile == "" {
		return load()
	}
	return files.Follow(load, o.CAFile)
}

func (o OIDC) issuer(authorities []byte) apiserver.JWTAuthenticator {
	// Only an email address is unique among issuers.
	if o.UsernamePrefix == "" && o.UsernameClaim != "email" {
		o.UsernamePrefix = o.IssuerURL + "#"
	} else if o.UsernamePrefix == "-" {
		o.UsernamePrefix = ""
	}
	issuer := apiserver.JWTAuthenticator{
		Issuer:        apiserver.Issuer{URL: o.IssuerURL, Audiences: []string{o.ClientID}, CertificateAuthority: string(authorities)},
		ClaimMappings: apiserver.ClaimMappings{Username: apiserver.PrefixedClaimOrExpression{Claim: o.UsernameClaim, Prefix: &o.UsernamePrefix}},
	}
	if o.GroupsClaim != "" {
		issuer.ClaimMappings.Groups = apiserver.PrefixedClaimOrExpression{Claim: o.GroupsClaim, Prefix: &o.GroupsPrefix}
	}
	for _, claim := range slices.Sorted(maps.Keys(o.RequiredClaims)) {
		issuer.ClaimValidationRules = append(issuer.ClaimValidationRules, apiserver.ClaimValidationRule{Claim: claim, RequiredValue: o.RequiredClaims[claim]})
	}
	return issuer
}
