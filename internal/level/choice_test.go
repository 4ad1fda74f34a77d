package level

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestParseRelease(t *testing.T) {
	for text, want := range map[string]Release{
		"1.34": 34, "v1.37.2": 37, "1.37.x": 37, "1.35.0": 35, " 1.36\n": 36, "latest": Latest(),
		"1.33": 0, "1.99": 0, "2.34": 0, "1.3": 0, "1.034": 0, "37": 0, "1.37.2.1": 0, "": 0,
	} {
		got, err := ParseRelease(text)
		if got != want || want == 0 && !strings.Contains(fmt.Sprint(err), "choose 1.34, 1.35, 1.36, 1.37") {
			t.Errorf("%q is %d (%v), want %d", text, got, err, want)
		}
	}
}

func TestResolve(t *testing.T) {
	for _, c := range []struct {
		choice   Choice
		gates    string
		unchosen Release
		// want is the stamp, or a part of the error.
		want string
	}{
		{want: ""},
		{unchosen: 36, want: "1.36"},
		{choice: Choice{Release: 35}, unchosen: 36, want: "1.35"},
		{choice: Choice{Release: 37, Emulated: 35}, want: "1.35"},
		{choice: Choice{Release: 35, Emulated: 37}, want: "later than the Kubernetes version"},
		{choice: Choice{MinCompatible: 34}, want: "has no --min-compatibility-version"},
		{choice: Choice{Release: 36, MinCompatible: 37}, want: "must be from 1.33 to 1.36"},
		{gates: "kube:EnvFiles=true, EventedPLEG=true,WatchList=true", want: "1.34 EnvFiles=true"},
		{gates: "SidecarContainers=true,AllAlpha=false", want: ""},
		{gates: "PodIndexLabel=false", want: "feature is locked to true"},
		{gates: "HostnameOverride=false", unchosen: 36, want: "1.36 HostnameOverride=false"},
		{gates: "HostnameOverride=false", unchosen: 37, want: "feature is locked to true in Kubernetes 1.37"},
		{gates: "KMSv1=true", want: "cannot honour KMSv1=true"},
		{gates: "AllBeta=true", want: "cannot honour CoordinatedLeaderElection=true"},
		{gates: "CSIVolumeHealth=true", want: ""},
		{gates: "CSIVolumeHealth=true", unchosen: 37, want: "cannot honour CSIVolumeHealth=true"},
		{gates: "Watch=true", want: "unrecognized feature gate: Watch"},
		{gates: "HPAGeneration=true", want: "it came in Kubernetes 1.37"},
		{gates: "ClusterTrustBundle=false", unchosen: 37, want: "ClusterTrustBundleProjection is enabled, but depends on"},
	} {
		if err := c.choice.SetGates(c.gates); err != nil {
			t.Fatal(err)
		}
		l, err := c.choice.Resolve(c.unchosen)
		if err == nil && string(l.Stamp()) != c.want || err != nil && (c.want == "" || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v gave %q (%v), want %q", c, l.Stamp(), err, c.want)
		}
	}
}

func TestTheEnvironmentChoosesLast(t *testing.T) {
	t.Setenv(Variable, "1.36.x")
	for _, c := range []struct{ given, want Choice }{
		{Choice{}, Choice{Release: 36}},
		{Choice{Release: 35}, Choice{Release: 35}},
		{Choice{Emulated: 37}, Choice{Emulated: 37}},
	} {
		if got, err := c.given.OrEnvironment(); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v became %+v (%v)", c.given, got, err)
		}
	}
	t.Setenv(Variable, "soon")
	if _, err := (Choice{}).OrEnvironment(); !errors.Is(err, ErrUnknownRelease) || !strings.Contains(err.Error(), Variable) {
		t.Errorf("got %v", err)
	}
}
