package serviceaccount

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"gopkg.in/go-jose/go-jose.v2/jwt"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Token lifetimes, in seconds.
const (
	// projectedExpirationSeconds is what admission asks for in a pod's default volume, and marks a token for extension.
	projectedExpirationSeconds = 3607
	extendedExpirationSeconds  = 365 * 24 * 60 * 60
)

// Issue answers a valid request, whose metadata names the service account, by filling in its status.
func (t *Tokens) Issue(req *resource.Request, asked *authenticationv1.TokenRequest) error {
	bound := binding{Namespace: asked.Namespace, Account: reference{asked.Name, asked.UID}}
	if target := asked.Spec.BoundObjectRef; target != nil {
		if err := t.bind(req, &bound, target); err != nil {
			return err
		}
	}
	life := *asked.Spec.ExpirationSeconds
	if limit := int64(t.config.MaxExpiration / time.Second); limit > 0 && life > limit {
		req.Notes.Warn(fmt.Sprintf("requested expiration of %d seconds shortened to %d seconds", life, limit))
		life, *asked.Spec.ExpirationSeconds = limit, limit
	}
	now := t.now()
	after := func(seconds int64) *jwt.NumericDate { return new(jwt.NumericDate(now.Unix() + seconds)) }
	payload := claims{
		Issuer: t.config.Issuers[0], Subject: serviceaccount.MakeUsername(asked.Namespace, asked.Name), ID: string(uuid.NewUUID()),
		Audience: asked.Spec.Audiences, IssuedAt: after(0), NotBefore: after(0), Expiry: after(life), Bound: bound,
	}
	onlyForAPI := len(CommonAudiences(payload.Audience, t.config.Audiences)) == len(payload.Audience)
	if t.config.Extend && bound.Pod.Name != "" && life == projectedExpirationSeconds && onlyForAPI {
		payload.Bound.WarnAfter, payload.Expiry = payload.Expiry, after(t.extendedLife())
	}
	token, err := t.sign(req.Context, payload)
	if err != nil {
		return apierrors.NewInternalError(fmt.Errorf("failed to generate token: %w", err))
	}
	req.Notes.Annotate(serviceaccount.IssuedCredentialIDAuditAnnotationKey, "JTI="+payload.ID)
	asked.Status = authenticationv1.TokenRequestStatus{Token: token, ExpirationTimestamp: metav1.NewTime(after(life).Time())}
	return nil
}

func (t *Tokens) bind(req *resource.Request, bound *binding, target *authenticationv1.BoundObjectReference) error {
	found := reference{Name: target.Name}
	switch kind := schema.FromAPIVersionAndKind(target.APIVersion, target.Kind); kind.GroupKind() {
	case schema.GroupKind{Kind: "Pod"}:
		pod, err := named(req, t.pods, bound.Namespace, target.Name)
		if err != nil {
			return err
		}
		if pod.Spec.ServiceAccountName != bound.Account.Name {
			return apierrors.NewBadRequest(fmt.Sprintf(
				"cannot bind token for serviceaccount %q to pod running with different serviceaccount name.", bound.Account.Name))
		}
		found.UID = pod.UID
		bound.Pod, bound.Node.Name = found, pod.Spec.NodeName
		node, err := stateOf(t.nodes, "", pod.Spec.NodeName)
		if err != nil {
			return err
		}
		if node != nil {
			bound.Node.UID = node.uid
		}
	case schema.GroupKind{Kind: "Secret"}:
		secret, err := named(req, t.secrets, bound.Namespace, target.Name)
		if err != nil {
			return err
		}
		found.UID = secret.UID
		bound.Secret = found
	case schema.GroupKind{Kind: "Node"}:
		node, err := named(req, t.nodes, "", target.Name)
		if err != nil {
			return err
		}
		found.UID = node.UID
		bound.Node = found
	default:
		return apierrors.NewBadRequest("cannot bind token to object of type " + kind.String())
	}
	if target.UID != "" && target.UID != found.UID {
		return apierrors.NewConflict(corev1.Resource(target.Kind), target.Name, fmt.Errorf(
			"the UID in the bound object reference (%s) does not match the UID in record. "+
				"The object might have been deleted and then recreated", target.UID))
	}
	return nil
}

// named gets an object by a name that a client has put in a request's body.
func named[T resource.Object](req *resource.Request, client client.Client[T], namespace, name string) (none T, _ error) {
	if name == "" {
		return none, apierrors.NewBadRequest("Name parameter required.")
	}
	if complaints := validation.PathSegmentName(name, false); len(complaints) > 0 {
		return none, apierrors.NewBadRequest(fmt.Sprintf("Name parameter invalid: %q: %s", name, strings.Join(complaints, ";")))
	}
	return client.Get(req.Context, namespace, name)
}

// extendedLife returns the seconds that an extended token lasts.
func (t *Tokens) extendedLife() int64 {
	if t.external == nil {
		return extendedExpirationSeconds
	}
	return min(extendedExpirationSeconds, int64(t.external.longestLife/time.Second))
}

func (t *Tokens) sign(ctx context.Context, payload claims) (string, error) {
	data, err := json.Marshal(payload)
	if err != nil {
		return "", err
	}
	if t.external != nil {
		return t.external.sign(ctx, data)
	}
	keys, err := t.keys()
	if err != nil {
		return "", err
	}
	signed, err := keys.signer.Sign(data)
	if err != nil {
		return "", err
	}
	return signed.CompactSerialize()
}
