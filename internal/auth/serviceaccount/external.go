package serviceaccount

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	externaljwtv1 "k8s.io/externaljwt/apis/v1"
	"sigs.k8s.io/json"
)

const (
	// signerTimeout bounds each call, and so the wait at the start for a signer that is starting too.
	signerTimeout = 10 * time.Second
	// signerRetry is the pause after the keys could not be fetched, or the socket could not be reached.
	signerRetry  = time.Second
	longestKeyID = 1024
)

// An externalSigner is a program on a Unix socket that holds the private keys.
type externalSigner struct {
	conn   *grpc.ClientConn
	client externaljwtv1.ExternalJWTSignerClient
	// longestLife is that of the tokens that it signs.
	longestLife time.Duration

	ring     atomic.Pointer[keyring]
	fetching singleflight.Group
}

// connectSigner returns a signer that has given its limit and its keys.
func connectSigner(socket string) (*externalSigner, error) {
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, "unix", socket)
	}
	pauses := backoff.Config{BaseDelay: signerRetry / 10, Multiplier: 2, MaxDelay: signerRetry}
	conn, err := grpc.NewClient("passthrough:///localhost", grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: pauses, MinConnectTimeout: signerTimeout}))
	if err != nil {
		return nil, err
	}
	s := &externalSigner{conn: conn, client: externaljwtv1.NewExternalJWTSignerClient(conn)}
	if err := s.introduce(); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return s, nil
}

func (s *externalSigner) introduce() error {
	ctx, cancel := context.WithTimeout(context.Background(), signerTimeout)
	defer cancel()
	metadata, err := s.client.Metadata(ctx, &externaljwtv1.MetadataRequest{}, grpc.WaitForReady(true))
	if err != nil {
		return fmt.Errorf("the signer does not answer: %w", err)
	}
	seconds := metadata.GetMaxTokenExpirationSeconds()
	if seconds < 600 {
		return fmt.Errorf("the signer's tokens last at most %d seconds, and must be allowed 600", seconds)
	}
	s.longestLife = time.Duration(min(seconds, 1<<32)) * time.Second
	return s.refresh(ctx)
}

// refresh fetches the keys, or joins a fetch in progress. After an error the former keys stay.
func (s *externalSigner) refresh(ctx context.Context) error {
	select {
	case result := <-s.fetching.DoChan("", func() (any, error) { return nil, s.fetch() }):
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *externalSigner) fetch() error {
	ctx, cancel := context.WithTimeout(context.Background(), signerTimeout)
	defer cancel()
	response, err := s.client.FetchKeys(ctx, &externaljwtv1.FetchKeysRequest{})
	switch {
	case err != nil:
		return fmt.Errorf("cannot fetch the signer's keys: %w", err)
	case len(response.GetKeys()) == 0:
		return errors.New("the signer has no keys")
	case response.GetRefreshHintSeconds() <= 0:
		return fmt.Errorf("the signer's refresh hint is %d seconds, and must be above 0", response.GetRefreshHintSeconds())
	}
	ring := &keyring{goodFor: time.Duration(min(response.GetRefreshHintSeconds(), 1<<32)) * time.Second}
	for _, given := range response.GetKeys() {
		id := given.GetKeyId()
		if id == "" || len(id) > longestKeyID {
			return fmt.Errorf("the signer has a key whose ID is empty or longer than %d bytes", longestKeyID)
		}
		public, err := x509.ParsePKIXPublicKey(given.GetKey())
		if err != nil {
			return fmt.Errorf("the signer's key %q: %w", id, err)
		}
		key, err := describe(public)
		if err != nil {
			return fmt.Errorf("the signer's key %q: %w", id, err)
		}
		key.KeyID = id
		if given.GetExcludeFromOidcDiscovery() {
			ring.unlisted = append(ring.unlisted, key)
		} else {
			ring.public = append(ring.public, key)
		}
	}
	s.ring.Store(ring)
	return nil
}

// keysWith returns the keys, after asking for them again if they lack the ID: the signer may have just begun to use it.
func (s *externalSigner) keysWith(ctx context.Context, id string) (*keyring, error) {
	if ring := s.ring.Load(); id == "" || hasKey(ring.public, id) || hasKey(ring.unlisted, id) {
		return ring, nil
	}
	err := s.refresh(ctx)
	return s.ring.Load(), err
}

// sign returns the token of a payload. It refuses one that this server or an OpenID client would not accept.
func (s *externalSigner) sign(ctx context.Context, payload []byte) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, signerTimeout)
	defer cancel()
	encoded := base64.RawURLEncoding.EncodeToString(payload)
	signed, err := s.client.Sign(ctx, &externaljwtv1.SignJWTRequest{Claims: encoded}, grpc.WaitForReady(true))
	if err != nil {
		return "", fmt.Errorf("while signing jwt: %w", err)
	}
	id, err := keyIDOf(signed.GetHeader())
	if err != nil {
		return "", fmt.Errorf("while validating header: %w", err)
	}
	ring, err := s.keysWith(ctx, id)
	switch {
	case err != nil:
		return "", err
	case hasKey(ring.unlisted, id):
		return "", fmt.Errorf("key used for signing JWT (kid: %s) is excluded from OIDC discovery docs", id)
	case signed.GetSignature() == "":
		return "", errors.New("empty signature returned")
	}
	return signed.GetHeader() + "." + encoded + "." + signed.GetSignature(), nil
}

// keyIDOf returns the key that a header names, if the header is as the protocol requires.
func keyIDOf(encoded string) (string, error) {
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return "", err
	}
	var header struct {
		Algorithm string `json:"alg"`
		KeyID     string `json:"kid"`
		Type      string `json:"typ"`
	}
	unknown, err := json.UnmarshalStrict(data, &header)
	switch {
	case err != nil || len(unknown) > 0:
		return "", errors.Join(append(unknown, err)...)
	case header.Type != "JWT":
		return "", fmt.Errorf("bad type %q", header.Type)
	case header.KeyID == "" || len(header.KeyID) > longestKeyID:
		return "", fmt.Errorf("the key ID is missing or longer than %d bytes", longestKeyID)
	case !slices.Contains([]string{"RS256", "ES256", "ES384", "ES512"}, header.Algorithm):
		return "", fmt.Errorf("bad signing algorithm %q", header.Algorithm)
	}
	return header.KeyID, nil
}

// useSigner has the tokens signed externally, within the signer's limit.
func (t *Tokens) useSigner(origin *Tokens) (err error) {
	if !t.registry.Level().Enabled("ExternalServiceAccountTokenSigner") {
		return errors.New("the feature gate ExternalServiceAccountTokenSigner is off")
	}
	if origin != nil {
		t.external, t.config.MaxExpiration, t.keys = origin.external, origin.config.MaxExpiration, origin.keys
		return nil
	}
	signer, err := connectSigner(t.config.SigningEndpoint)
	if err != nil {
		return err
	}
	if t.config.MaxExpiration > signer.longestLife {
		err := fmt.Errorf("the signer's tokens last at most %s: lower --service-account-max-token-expiration", signer.longestLife)
		return errors.Join(err, signer.conn.Close())
	}
	if t.config.MaxExpiration == 0 {
		t.config.MaxExpiration = signer.longestLife
	}
	t.external, t.keys = signer, func() (*keyring, error) { return signer.ring.Load(), nil }
	return nil
}

// FollowSigner fetches the external signer's keys as often as it asks, and disconnects once ctx ends.
// It is for the server that connected, and not for its forks.
func (t *Tokens) FollowSigner(ctx context.Context) {
	signer := t.external
	defer signer.conn.Close()
	for failing, pause := false, signer.ring.Load().goodFor; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		err := signer.refresh(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			t.log.Error("the former service account keys stay in force", "error", err)
		}
		failing, pause = err != nil, signer.ring.Load().goodFor
		if failing {
			pause = signerRetry
		}
	}
}
