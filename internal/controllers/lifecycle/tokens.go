package lifecycle

import (
	"bytes"
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
)

// A tokenFiller gives each token Secret its token, and deletes those of service accounts that are gone.
type tokenFiller struct {
	config   Config
	registry *registry.Registry
	secrets  client.Client[*corev1.Secret]
	accounts client.Client[*corev1.ServiceAccount]
}

func registerTokenSecrets(m *workqueue.Manager, config Config) {
	f := &tokenFiller{
		config: config, registry: m.Registry,
		secrets: clientAs[*corev1.Secret](m, "token-controller"), accounts: client.For[*corev1.ServiceAccount](m.Registry),
	}
	queue := m.NewQueue("service-account-token", f.sync)
	// accountOf has each token Secret's account, and ofAccount the reverse.
	var accountOf map[workqueue.Key]workqueue.Key
	var ofAccount workqueue.Index[workqueue.Key]
	m.OnReset(func() { accountOf, ofAccount = map[workqueue.Key]workqueue.Key{}, workqueue.Index[workqueue.Key]{} })
	m.Watch(f.secrets.Resource(), func(key workqueue.Key, change registry.Change) {
		if change.Latest().Fields.Get("type") != string(corev1.SecretTypeServiceAccountToken) {
			return
		}
		ofAccount.Delete(accountOf[key], key)
		delete(accountOf, key)
		if secret, err := f.secrets.DecodeCached(change.Entry); err == nil && secret != nil {
			accountOf[key] = workqueue.Key{Namespace: key.Namespace, Name: secret.Annotations[corev1.ServiceAccountNameKey]}
			ofAccount.Insert(accountOf[key], key)
			queue.Add(key)
		}
	})
	m.Watch(f.accounts.Resource(), func(key workqueue.Key, _ registry.Change) {
		for secret := range ofAccount[workqueue.Key{Namespace: key.Namespace, Name: key.Name}] {
			queue.Add(secret)
		}
	})
}

func (f *tokenFiller) sync(ctx context.Context, key workqueue.Key) error {
	// Another replica may have just made the account.
	if err := f.registry.Barrier(ctx); err != nil {
		return err
	}
	secret, err := f.secrets.GetCached(key.Namespace, key.Name)
	if err != nil || secret == nil || secret.Type != corev1.SecretTypeServiceAccountToken {
		return err
	}
	account, err := f.accounts.GetCached(key.Namespace, secret.Annotations[corev1.ServiceAccountNameKey])
	if err != nil {
		return err
	}
	if uid := secret.Annotations[corev1.ServiceAccountUIDKey]; account == nil || uid != "" && uid != string(account.UID) {
		err := f.secrets.Delete(ctx, key.Namespace, key.Name, *metav1.NewPreconditionDeleteOptions(string(secret.UID)))
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	}
	token, ca := secret.Data[corev1.ServiceAccountTokenKey], f.config.RootCA()
	if len(token) > 0 && len(secret.Data[corev1.ServiceAccountNamespaceKey]) > 0 && bytes.Equal(secret.Data[corev1.ServiceAccountRootCAKey], ca) {
		return nil
	}
	if len(token) == 0 {
		signed, err := f.config.SignLegacyToken(ctx, account, secret.Name)
		if err != nil {
			return err
		}
		token = []byte(signed)
	}
	return edit(ctx, f.secrets, &secret.ObjectMeta, func(s *corev1.Secret) {
		if s.Data == nil {
			s.Data = map[string][]byte{}
		}
		s.Data[corev1.ServiceAccountTokenKey], s.Data[corev1.ServiceAccountRootCAKey] = token, ca
		s.Data[corev1.ServiceAccountNamespaceKey] = []byte(s.Namespace)
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, corev1.ServiceAccountUIDKey, string(account.UID))
	})
}
