package etcd_test

import (
	"net"
	"testing"
	"time"

	"github.com/keelson/keelson/test/harness"
)

func TestAStartWaitsForItsKMS(t *testing.T) {
	t.Parallel()
	kms := startPlugin(t)
	kms.away.Store(true)
	time.AfterFunc(time.Second, func() { kms.away.Store(false) })
	start(t, []string{"--storage-backend=memory"}, keysFlag(t, rule("secrets", kms.provider))).createSecret(t, "s")
}

func TestAStartGivesUpOnWhatStaysAway(t *testing.T) {
	t.Parallel()
	kms := startPlugin(t)
	kms.away.Store(true)
	// It accepts connections, and never speaks.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	t.Cleanup(func() { _ = silent.Close() })
	for cause, flags := range map[string][]string{
		"--encryption-provider-config": {keysFlag(t, rule("secrets", kms.provider))},
		"--etcd-servers":               onEtcd("http://" + silent.Addr().String()),
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			if _, err := harness.TryStart(t.Context(), t, flags...); !mentions(err, cause) {
				t.Errorf("the error is %v", err)
			}
		})
	}
}
