package serviceaccount

import (
	"time"

	"gopkg.in/go-jose/go-jose.v2/jwt"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// claims are a token's payload, in the order of their keys.
type claims struct {
	Audience  jwt.Audience     `json:"aud,omitempty"`
	Expiry    *jwt.NumericDate `json:"exp,omitempty"`
	IssuedAt  *jwt.NumericDate `json:"iat,omitempty"`
	Issuer    string           `json:"iss"`
	ID        string           `json:"jti,omitempty"`
	Bound     binding          `json:"kubernetes.io,omitzero"`
	NotBefore *jwt.NumericDate `json:"nbf,omitempty"`
	Subject   string           `json:"sub"`

	LegacyNamespace string    `json:"kubernetes.io/serviceaccount/namespace,omitempty"`
	LegacySecret    string    `json:"kubernetes.io/serviceaccount/secret.name,omitempty"`
	LegacyName      string    `json:"kubernetes.io/serviceaccount/service-account.name,omitempty"`
	LegacyUID       types.UID `json:"kubernetes.io/serviceaccount/service-account.uid,omitempty"`
}

// A binding names the objects that a token ends with. A pod's node is there only for information.
type binding struct {
	Namespace string           `json:"namespace"`
	Node      reference        `json:"node,omitzero"`
	Pod       reference        `json:"pod,omitzero"`
	Secret    reference        `json:"secret,omitzero"`
	Account   reference        `json:"serviceaccount"`
	WarnAfter *jwt.NumericDate `json:"warnafter,omitempty"`
}

type reference struct {
	Name string    `json:"name,omitempty"`
	UID  types.UID `json:"uid,omitempty"`
}

// leeway allows for clocks that differ, and for an object's last moments.
const leeway = time.Minute

// An objectState is what verification needs to know of an object. It is cached in place of the whole object.
type objectState struct {
	uid     types.UID
	deleted *metav1.Time
}

// stateOf returns nil if there is no such object.
func stateOf[T resource.Object](objects client.Client[T], namespace, name string) (*objectState, error) {
	return client.Derive(objects, objects.Entry(namespace, name), func(obj T) *objectState {
		return &objectState{obj.GetUID(), obj.GetDeletionTimestamp()}
	})
}

func (s *objectState) gone(now time.Time) bool {
	return s == nil || s.deleted != nil && s.deleted.Add(leeway).Before(now)
}
