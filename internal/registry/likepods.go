package registry

import (
	"sync"
	"weak"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/encoding/fieldmanager"
)

// likePods remembers what the bodies of new Pods decode to, by a digest that leaves out the name. A controller
// sends the same body for each of its replicas, and a copy costs far less than to decode it and fill in its defaults.
//
// The pointers are weak, so that the Pods last only until the next collection, and need no budget.
type likePods struct {
	mu       sync.Mutex
	byDigest map[fieldmanager.Digest]weak.Pointer[corev1.Pod]
}

// mostLikePods bounds the digests. When there are so many, all are forgotten.
const mostLikePods = 1024

// copyOf returns a Pod that the caller may change, or nil.
func (l *likePods) copyOf(digest fieldmanager.Digest) *corev1.Pod {
	l.mu.Lock()
	known := l.byDigest[digest]
	l.mu.Unlock()
	return known.Value().DeepCopy()
}

// note keeps a copy of a Pod, but only once its digest has come before: a body that is unlike all others must not pay for one.
func (l *likePods) note(digest fieldmanager.Digest, pod *corev1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, seen := l.byDigest[digest]; seen {
		l.byDigest[digest] = weak.Make(pod.DeepCopy())
		return
	}
	if l.byDigest == nil || len(l.byDigest) == mostLikePods {
		l.byDigest = map[fieldmanager.Digest]weak.Pointer[corev1.Pod]{}
	}
	l.byDigest[digest] = weak.Pointer[corev1.Pod]{}
}
