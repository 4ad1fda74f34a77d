package egress

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/keelson/keelson/internal/encoding/configfile"
)

// ReadKubeconfig returns the connection that a file's current context describes, made with dial. It consults nothing else.
func ReadKubeconfig(path string, dial Dialer) (*rest.Config, error) {
	if err := configfile.Read(path, &clientcmdv1.Config{}); err != nil {
		return nil, err
	}
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("%s: current-context must name a context whose cluster has a server", path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	config.Dial = dial
	return config, nil
}

// A Reviewer puts questions, such as TokenReviews, to one endpoint.
type Reviewer struct {
	// Backoff is the pause before the second try. Later ones are longer.
	Backoff time.Duration

	client *rest.RESTClient
	path   string
}

// NewReviewer returns a reviewer that posts to a path below the configuration's host.
func NewReviewer(config *rest.Config, path string) (*Reviewer, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.WarningHandler = "", rest.NoWarnings{}
	client, err := NewRESTClient(config)
	return &Reviewer{Backoff: 500 * time.Millisecond, client: client, path: path}, err
}

// Fetch reads the object at the reviewer's path.
func (r *Reviewer) Fetch(ctx context.Context, into runtime.Object) error {
	result := r.client.Get().AbsPath(r.path).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

// Review sends a question and decodes the response. It tries again after a failure that may pass, until timeout.
func (r *Reviewer) Review(ctx context.Context, question, response runtime.Object, timeout time.Duration) error {
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	const attempts = 5
	for attempt, pause := 1, r.Backoff; ; attempt, pause = attempt+1, pause*3/2 {
		result := r.client.Post().Suffix(r.path).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Timeout(timeout).Do(ctx)
		if err = result.Error(); err == nil {
			data, _ := result.Raw()
			return json.Unmarshal(data, response)
		}
		if attempt == attempts || !mayPass(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

func mayPass(err error) bool {
	return utilnet.IsConnectionReset(err) || utilnet.IsHTTP2ConnectionLost(err) ||
		apierrors.IsInternalError(err) || apierrors.IsTimeout(err) || apierrors.IsTooManyRequests(err)
}
