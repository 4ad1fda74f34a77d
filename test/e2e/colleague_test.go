package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/keelson/keelson/test/harness"
)

// A colleague runs kubectl and keelson with one kubeconfig.
type colleague struct {
	t          *testing.T
	kubeconfig string
	kubectl    harness.Kubectl
}

func newColleague(t *testing.T, kubeconfig string) colleague {
	return colleague{t, kubeconfig, harness.NewKubectl(t, kubeconfig)}
}

// add makes a user, who may use some verbs on some resources in shop.
func (c colleague) add(user, verbs, resources string) colleague {
	if verbs != "" {
		c.do("create role " + user + " -nshop --verb=" + verbs + " --resource=" + resources)
		c.do("create rolebinding " + user + " -nshop --role=" + user + " --user=" + user)
	}
	return newColleague(c.t, harness.File(c.t, user, []byte(outputOf(c.t, "user", "add", user, "--kubeconfig="+c.kubeconfig))))
}

func (c colleague) do(kubectl string) {
	c.t.Helper()
	c.kubectl.Expect("", strings.Fields(kubectl)...)
}

// neverPrinted matches a terminal's escape characters, and in base64 the tests' Secret values, which begin with "hunter".
var neverPrinted = regexp.MustCompile("[\x1b\u009b]|aHVudGVy")

// try runs keelson, and returns all that it prints. It returns an error unless the command ends as wanted and that matches a pattern.
func (c colleague) try(succeeds bool, command, pattern string) (string, error) {
	out, err := program(c.t, c.t.TempDir(), "keelson", append(strings.Fields(command), "--kubeconfig="+c.kubeconfig)...).CombinedOutput()
	if (err == nil) != succeeds || !regexp.MustCompile("(?s)"+pattern).Match(out) || neverPrinted.Match(out) {
		return string(out), fmt.Errorf("keelson %s (succeeded: %t) should print %q, as plain text and with no secret:\n%s", command, err == nil, pattern, out)
	}
	return string(out), nil
}

func (c colleague) expect(command, pattern string) string {
	c.t.Helper()
	out, err := c.try(true, command, pattern)
	if err != nil {
		c.t.Error(err)
	}
	return out
}

func (c colleague) expectFailure(command, pattern string) {
	c.t.Helper()
	if _, err := c.try(false, command, pattern); err != nil {
		c.t.Error(err)
	}
}

func (c colleague) await(command, pattern string) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		_, err := c.try(true, command, pattern)
		return err
	})
}
