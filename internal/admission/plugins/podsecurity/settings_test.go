package podsecurity_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/admission/plugins/podsecurity"
	"github.com/keelson/keelson/internal/controlplane/ruletest"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

func readSettings(t *testing.T, text string) (podsecurity.Settings, field.ErrorList) {
	var config podsecurity.Configuration
	if err := yaml.UnmarshalStrict([]byte(text), &config); err != nil {
		t.Fatal(err)
	}
	var settings podsecurity.Settings
	errs := validation.Run(func(f validation.Field) { settings = config.Settings(f) })
	return settings, errs
}

func TestBadSettings(t *testing.T) {
	for want, text := range map[string]string{
		"defaults.enforce":             `defaults: {enforce: other}`,
		"defaults.warn-version":        `defaults: {warn-version: other}`,
		"exemptions.namespaces[0]":     `exemptions: {namespaces: [a.b]}`,
		"exemptions.runtimeClasses[0]": `exemptions: {runtimeClasses: [A_]}`,
		"exemptions.usernames[1]":      `exemptions: {usernames: [a, a]}`,
	} {
		if _, errs := readSettings(t, text); len(errs) != 1 || errs[0].Field != want {
			t.Errorf("got %v, want one error at %s", errs, want)
		}
	}
}

func TestExemptions(t *testing.T) {
	reg := ruletest.Registry(t, time.Now)
	pod := &corev1.Pod{Spec: corev1.PodSpec{HostPID: true, RuntimeClassName: new("sandbox")}}
	for _, c := range []struct{ name, exemptions, wantReason string }{
		{"the default level holds where no exemption matches", `namespaces: [a], usernames: [a], runtimeClasses: [a]`, ""},
		{"a namespace may be exempt", `namespaces: [default]`, "namespace"},
		{"a user may be exempt", `usernames: [alice]`, "user"},
		{"a runtime class may be exempt", `runtimeClasses: [sandbox]`, "runtimeClass"},
	} {
		t.Run(c.name, func(t *testing.T) {
			settings, _ := readSettings(t, `{defaults: {enforce: baseline}, exemptions: {`+c.exemptions+`}}`)
			req := &resource.Request{
				Context: t.Context(), Registry: reg, Resource: reg.ResourceIn("pods"), Namespace: "default", Name: "p",
				User: &user.DefaultInfo{Name: "alice"}, Notes: &resource.Notes{},
			}
			err := podsecurity.Validating(level.Default, settings, nil)(&resource.Attributes{Request: req, Operation: resource.Creating, Object: pod})
			reason := req.Notes.Annotations()["pod-security.kubernetes.io/exempt"]
			if reason != c.wantReason || apierrors.IsForbidden(err) != (c.wantReason == "") {
				t.Errorf("got the error %v and the exemption %q, want the exemption %q", err, reason, c.wantReason)
			}
		})
	}
}

func TestANewLevelWarnsOfExistingPods(t *testing.T) {
	const spec = `spec: {hostPID: true, containers: [{name: a, image: i}]}`
	reg := ruletest.Registry(t, time.Now,
		`{apiVersion: v1, kind: Pod, metadata: {name: a}, `+spec+`}`, `{apiVersion: v1, kind: Pod, metadata: {name: b}, `+spec+`}`)
	enforcing := func(level string) *corev1.Namespace {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "default", Labels: map[string]string{"pod-security.kubernetes.io/enforce": level}}}
	}
	settings, _ := readSettings(t, "{}")
	for before, want := range map[string][]string{
		"privileged": {
			`existing pods in namespace "default" violate the new PodSecurity enforce level "baseline:latest"`,
			"a (and 1 other pod): host namespaces",
		},
		"baseline":   nil,
		"restricted": nil,
	} {
		req := &resource.Request{Context: t.Context(), Registry: reg, Resource: reg.ResourceIn("namespaces"), Name: "default", Notes: &resource.Notes{}}
		change := &resource.Attributes{Request: req, Operation: resource.Updating, Object: enforcing("baseline"), Old: enforcing(before)}
		err := podsecurity.Validating(level.Default, settings, nil)(change)
		if got := req.Notes.Warnings(); err != nil || !slices.Equal(got, want) {
			t.Errorf("from %s to baseline: got %q, %v; want %q", before, got, err, want)
		}
	}
}
