package certificates

import (
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/resource"
)

// MayUseSigner reports whether a request's user has a verb on a signer, or on all signers of its domain.
func MayUseSigner(req *resource.Request, auth authorizer.UnconditionalAuthorizer, verb, signer string) bool {
	domain, _, _ := strings.Cut(signer, "/")
	for _, name := range []string{signer, domain + "/*"} {
		decision, _, err := auth.Authorize(req.Context, authorizer.AttributesRecord{
			User: req.User, Verb: verb, ResourceRequest: true,
			APIGroup: certificatesv1.GroupName, APIVersion: "*", Resource: "signers", Name: name,
		})
		if err == nil && decision == authorizer.DecisionAllow {
			return true
		}
	}
	return false
}
