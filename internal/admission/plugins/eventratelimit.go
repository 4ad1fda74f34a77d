package plugins

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/utils/lru"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// An eventLimit is a rate of Events: for the whole server, or for each namespace, user, or source and object.
type eventLimit struct {
	Type  string `json:"type"`
	QPS   int32  `json:"qps"`
	Burst int32  `json:"burst"`
	// CacheSize is how many of those are remembered. One that is forgotten has its burst again.
	CacheSize int32 `json:"cacheSize"`
}

func validateEventLimits(f validation.Field, limits []eventLimit) {
	if len(limits) == 0 {
		f.Required("must not be empty")
	}
	for i, limit := range limits {
		at := f.Index(i)
		validation.OneOf(at.Child("type"), limit.Type, "Namespace", "Server", "SourceAndObject", "User")
		if limit.QPS <= 0 {
			at.Child("qps").Invalid(limit.QPS, "must be positive")
		}
		if limit.Burst <= 0 {
			at.Child("burst").Invalid(limit.Burst, "must be positive")
		}
		if limit.Type != "Server" {
			at.Child("cacheSize").NonNegative(int64(limit.CacheSize))
		}
	}
}

// eventBuckets are the token buckets of one limit.
type eventBuckets struct {
	eventLimit
	mu sync.Mutex
	// byKey has digests for keys, since a client chooses their length.
	byKey *lru.Cache
}

func (b *eventBuckets) keyOf(a *resource.Attributes, event *corev1.Event) string {
	switch b.Type {
	case "Namespace":
		return a.Namespace
	case "User":
		return a.User.GetName()
	case "SourceAndObject":
		about := event.InvolvedObject
		return event.Source.Component + event.Source.Host + about.Kind + about.Namespace + about.Name + string(about.UID) + about.APIVersion
	}
	return ""
}

func (b *eventBuckets) take(key string, now time.Time) bool {
	digest := sha256.Sum256([]byte(key))
	b.mu.Lock()
	defer b.mu.Unlock()
	bucket, found := b.byKey.Get(digest)
	if !found {
		bucket = rate.NewLimiter(rate.Limit(b.QPS), int(b.Burst))
		b.byKey.Add(digest, bucket)
	}
	return bucket.(*rate.Limiter).AllowN(now, 1)
}

// eventRateLimit refuses the writes of Events beyond a rate. As in kube-apiserver, those through events.k8s.io are not counted.
func eventRateLimit(in inputs) admission.Plugin {
	var limits []*eventBuckets
	for _, limit := range in.settings.eventLimits {
		limits = append(limits, &eventBuckets{eventLimit: limit, byKey: lru.New(cmp.Or(max(int(limit.CacheSize), 0), 4096))})
	}
	return admission.Plugin{Validate: func(a *resource.Attributes) error {
		event, isEvent := a.Object.(*corev1.Event)
		if !isEvent || a.DryRun || !is(a, "", "events") {
			return nil
		}
		// An Event that one limit refuses still counts against the others.
		var reached []error
		for _, limit := range limits {
			if key := limit.keyOf(a, event); !limit.take(key, in.Registry.Now()) {
				reached = append(reached, fmt.Errorf("limit reached on type %s for key %s", limit.Type, key))
			}
		}
		if len(reached) > 0 {
			return apierrors.NewTooManyRequestsError(utilerrors.NewAggregate(reached).Error())
		}
		return nil
	}}
}
