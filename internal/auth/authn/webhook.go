package authn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/apis/shared/users"
	"github.com/keelson/keelson/internal/auth/serviceaccount"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/observability/logs"
	"github.com/keelson/keelson/internal/resource"
)

// Webhook says who is asked about the tokens that nothing else knows.
type Webhook struct {
	// File is a kubeconfig, and Version that of the TokenReviews sent to its server.
	File, Version string
	// Delegate, in place of both, is an API server to ask. The API's audiences are then that server's.
	Delegate *rest.Config
	// CacheTTL is how long a response is kept.
	CacheTTL time.Duration
}

type tokenWebhook struct {
	Webhook
	reviewer *egress.Reviewer
	// own are the API's audiences, which a response without any stands for.
	own   []string
	cache egress.ResponseCache[authenticationv1.TokenReviewStatus]
	log   *slog.Logger
}

func newTokenWebhook(config Webhook, own []string, dial egress.Dialer, log *slog.Logger) (hook *tokenWebhook, err error) {
	connection, path := config.Delegate, ""
	if connection != nil {
		config.Version, path = "v1", "/apis/authentication.k8s.io/v1/tokenreviews"
	} else if connection, err = egress.ReadKubeconfig(config.File, dial); err != nil {
		return nil, err
	}
	reviewer, err := egress.NewReviewer(connection, path)
	return &tokenWebhook{config, reviewer, own, egress.NewResponseCache[authenticationv1.TokenReviewStatus](), logs.Limited(log)}, err
}

func (h *tokenWebhook) review(ctx context.Context, token string, audiences []string, _ *resource.Notes) (*authenticator.Response, error) {
	spec := authenticationv1.TokenReviewSpec{Token: token, Audiences: audiences}
	forDelegate := h.Delegate != nil && slices.Equal(audiences, h.own)
	if forDelegate {
		spec.Audiences = nil
	}
	question := fmt.Sprintf("%q %s", audiences, token)
	status, err := h.cache.GetOrShare(ctx, question, func(ctx context.Context) (authenticationv1.TokenReviewStatus, time.Duration, error) {
		// The two versions have the same structure.
		kind := metav1.TypeMeta{APIVersion: authenticationv1.GroupName + "/" + h.Version, Kind: "TokenReview"}
		var response authenticationv1.TokenReview
		err := h.reviewer.Review(ctx, &authenticationv1.TokenReview{TypeMeta: kind, Spec: spec}, &response, 30*time.Second)
		if err != nil {
			h.log.Error("the authentication webhook failed", "error", err)
		} else if !response.Status.Authenticated && response.Status.Error != "" {
			err = errors.New(response.Status.Error)
		}
		return response.Status, h.CacheTTL, err
	})
	if len(status.Audiences) == 0 || forDelegate {
		status.Audiences = h.own
	}
	shared := serviceaccount.CommonAudiences(audiences, status.Audiences)
	if err != nil || !status.Authenticated || len(shared) == 0 {
		return nil, err
	}
	who := &user.DefaultInfo{Name: status.User.Username, UID: status.User.UID, Groups: status.User.Groups, Extra: users.ConvertExtra[[]string](status.User.Extra)}
	return &authenticator.Response{User: authenticated(who), Audiences: shared}, nil
}
