// Package e2e uses a whole server as its users do: through client-go, kubectl and the keelson command.
package e2e

import (
	"os"
	"testing"

	"github.com/keelson/keelson/test/harness"
)

func TestMain(m *testing.M) {
	harness.BeKubectlIfAsked()
	code := m.Run()
	removeBinary()
	os.Exit(code)
}
