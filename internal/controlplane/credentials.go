package controlplane

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controllers/lifecycle"
	"github.com/keelson/keelson/internal/request"
)

// credentialRoutes are those of keelson user and keelson rotate.
func credentialRoutes(deps *Deps, api *api) routes {
	return routes{
		request.ConnectionRoute: func(w http.ResponseWriter, _ *request.Request) error { return sendJSON(w, deps.Connection()) },
		request.RotateRoute: func(w http.ResponseWriter, r *request.Request) error {
			if err := rotate(r, deps, api); err != nil {
				return err
			}
			connection := deps.Connection()
			if trust := deps.Authority.Current(); trust != nil && trust.Admin != nil && r.Query.Get("what") != request.RotateTokenKey {
				connection.AdminCertificate, connection.AdminKey = string(trust.Admin.CertPEM), string(trust.Admin.KeyPEM)
			}
			return sendJSON(w, connection)
		},
	}
}

func rotate(r *request.Request, deps *Deps, api *api) error {
	if r.Method != http.MethodPost {
		return apierrors.NewGenericServerResponse(http.StatusMethodNotAllowed, "", schema.GroupResource{}, "", "", 0, false)
	}
	// The answer is an administrator's key, and roles that allow every URL are common.
	everything := authorizer.AttributesRecord{User: r.User, ResourceRequest: true, Verb: "*", APIGroup: "*", Resource: "*"}
	if err := authz.Require(r.Context(), api.authorizer, everything); err != nil {
		return err
	}
	what := r.Query.Get("what")
	overlap, err := time.ParseDuration(r.Query.Get("overlap"))
	switch {
	case what == request.RotateAdmin:
		err = deps.Authority.RotateAdmin()
	case what != request.RotateCA && what != request.RotateTokenKey:
		return apierrors.NewBadRequest(fmt.Sprintf("there is no %q to rotate: choose admin, ca or token-key", what))
	case err != nil || overlap < 0:
		return apierrors.NewBadRequest("the parameter overlap must be a duration such as 720h, or 0")
	case what == request.RotateCA:
		err = deps.Authority.RotateCA(overlap)
	default:
		err = api.authenticator.Accounts.Rotate(overlap)
	}
	if errors.Is(err, pki.ErrNotKept) {
		return apierrors.NewBadRequest(fmt.Sprintf("%s cannot be rotated: %v", what, err))
	} else if err != nil {
		return apierrors.NewInternalError(err)
	}
	deps.Logger.Warn("a credential has been replaced", "what", what, "overlap", overlap, "user", r.User.GetName())
	if deps.Rotated != nil {
		deps.Rotated()
	}
	if what == request.RotateCA {
		api.controllers.Resync() // so that each namespace is told of the new CA
	}
	return nil
}

// requestSigner returns the source of the CA that issues CertificateSigningRequests.
func requestSigner(cfg *config.Config, own *pki.Authority) (func() (*pki.Pair, error), error) {
	fromFiles := func() (*pki.Pair, error) {
		pair, err := pki.ReadPair(cfg.SigningCertFile, cfg.SigningKeyFile)
		if err != nil {
			return nil, fmt.Errorf("--cluster-signing-cert-file and --cluster-signing-key-file: %w", err)
		}
		return pair, nil
	}
	switch {
	case cfg.SigningCertFile != "" || cfg.SigningKeyFile != "":
		_, err := fromFiles()
		return fromFiles, err
	case own == nil && slices.Contains(cfg.Lifecycle, lifecycle.CSRSigning):
		return nil, errors.New("the controller csr-signing needs a CA: set --cluster-signing-cert-file and --cluster-signing-key-file")
	}
	return func() (*pki.Pair, error) { return own.Current().CA, nil }, nil
}
