package encryption

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
	"unique"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/uuid"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/apiserver/pkg/storage/value/encrypt/envelope/kmsv2"
	envelope "k8s.io/apiserver/pkg/storage/value/encrypt/envelope/kmsv2/v2"
	kms "k8s.io/kms/pkg/service"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

const (
	defaultTimeout = 3 * time.Second
	// startTimeout is how long Load waits for a plugin, which may be starting too.
	startTimeout = 20 * time.Second
	// A plugin's status may cost a call to a remote service, so a healthy one is asked less often.
	pollHealthy, pollFailing = 20 * time.Second, time.Second
	// writeGrace is how long writes go on under a key that the plugin no longer confirms.
	writeGrace = 3 * time.Minute
)

// A plugin is a KMS v2 provider. It encrypts one seed for each of its keys, from which values are encrypted locally.
type plugin struct {
	kms.Service
	name  string
	state atomic.Pointer[pluginState]
}

type pluginState struct {
	seed      kmsv2.State
	confirmed time.Time
	fault     error
}

func pluginKey(ctx context.Context, config *apiserverv1.KMSConfiguration) (*key, error) {
	timeout := defaultTimeout
	if config.Timeout != nil {
		timeout = config.Timeout.Duration
	}
	service, err := kmsv2.NewGRPCService(ctx, config.Endpoint, config.Name, timeout)
	if err != nil {
		return nil, fmt.Errorf("the KMS plugin %q: %w", config.Name, err)
	}
	p := &plugin{Service: service, name: config.Name}
	p.state.Store(&pluginState{})
	seed := func() (kmsv2.State, error) { return p.state.Load().seed, nil }
	return &key{prefix: p.prefix(), cipher: kmsv2.NewEnvelopeTransformer(p, p.name, seed, ""), plugin: p}, nil
}

func (p *plugin) prefix() string { return sealedPrefix + "kms:v2:" + p.name + ":" }

func (p *plugin) storageFormat() (string, error) {
	state := p.state.Load()
	if state.fault != nil && time.Since(state.confirmed) > writeGrace {
		return "", fmt.Errorf("%w: %w", mvcc.ErrUnavailable, state.fault)
	}
	return p.prefix() + state.seed.EncryptedObjectKeyID, nil
}

func (p *plugin) storageFormatOf(sealed []byte) string {
	var object envelope.EncryptedObject
	_ = proto.Unmarshal(sealed, &object) // the transformer has just read or written it
	return unique.Make(p.prefix() + object.KeyID).Value()
}

// Decrypt tells a plugin that is away from one that refuses the value.
func (p *plugin) Decrypt(ctx context.Context, uid string, request *kms.DecryptRequest) ([]byte, error) {
	plain, err := p.Service.Decrypt(ctx, uid, request)
	switch status.Code(err) {
	case codes.OK:
		return plain, nil
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.ResourceExhausted:
	default:
		// Plugins seldom give a code to the failures of the service behind them.
		if _, unwell := p.currentKeyID(ctx); unwell == nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%w: the KMS plugin %q: %w", mvcc.ErrUnavailable, p.name, err)
}

func (p *plugin) currentKeyID(ctx context.Context) (string, error) {
	response, err := p.Status(ctx)
	switch {
	case err != nil:
		return "", err
	case response.Healthz != "ok":
		return "", fmt.Errorf("it reports %q", response.Healthz)
	case response.Version != kmsv2.KMSAPIVersionv2 && response.Version != kmsv2.KMSAPIVersionv2beta1:
		return "", fmt.Errorf("it speaks version %q, and must speak v2", response.Version)
	}
	_, err = kmsv2.ValidateKeyID(response.KeyID)
	return response.KeyID, err
}

// refresh asks for the plugin's status, and makes a new seed if its key has changed.
func (p *plugin) refresh(ctx context.Context) error {
	state := *p.state.Load()
	keyID, err := p.currentKeyID(ctx)
	if err == nil && keyID != state.seed.EncryptedObjectKeyID {
		err = p.reseed(ctx, &state.seed, keyID)
	}
	state.fault = nil
	if err != nil {
		state.fault = fmt.Errorf("the KMS plugin %q: %w", p.name, err)
	} else {
		state.confirmed = time.Now()
	}
	p.state.Store(&state)
	return state.fault
}

func (p *plugin) reseed(ctx context.Context, seed *kmsv2.State, keyID string) error {
	uid := string(uuid.NewUUID())
	cipher, object, cacheKey, err := kmsv2.GenerateTransformer(ctx, uid, p.Service, true)
	if err != nil {
		return err
	}
	if object.KeyID != keyID {
		return fmt.Errorf("it encrypts with the key %q, and its status names %q", object.KeyID, keyID)
	}
	*seed = kmsv2.State{
		Transformer: cipher, UID: uid, CacheKey: cacheKey, KMSProviderName: p.name,
		EncryptedObjectKeyID: keyID, EncryptedObjectAnnotations: object.Annotations,
		EncryptedObjectEncryptedDEKSource: object.EncryptedDEKSource, EncryptedObjectEncryptedDEKSourceType: object.EncryptedDEKSourceType,
		// StorageFormat refuses a write before it has a revision. A journal must not fail after that.
		ExpirationTimestamp: time.Now().AddDate(100, 0, 0),
	}
	return nil
}

// await returns once the plugin has a seed.
func (p *plugin) await(ctx context.Context) error {
	for deadline := time.Now().Add(startTimeout); ; {
		err := p.refresh(ctx)
		if err == nil || time.Now().After(deadline) || !pause(ctx, pollFailing) {
			return err
		}
	}
}

func (p *plugin) poll(ctx context.Context) {
	for wait := pollHealthy; pause(ctx, wait); {
		wait = pollHealthy
		if p.refresh(ctx) != nil {
			wait = pollFailing
		}
	}
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
