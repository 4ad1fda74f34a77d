package history

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func clock(minute, second int) time.Time {
	return time.Date(2026, 1, 31, 14, minute, second, 5e8, time.UTC)
}

// sample has lost its first revisions, and has been deleted and made again.
func sample() *History {
	object := func(revision int, image string) json.RawMessage {
		return fmt.Appendf(nil, `{"metadata":{"resourceVersion":"%d"},"spec":{"containers":[{"image":%q}]}}`, revision, image)
	}
	return &History{Latest: 60, Since: Mark{20, clock(0, 0)}, Revisions: []Revision{
		{Revision: 10, Type: Existing, Object: object(10, "a")},
		{Revision: 30, Type: Modified, Time: clock(3, 0), User: "alice", Verb: "patch", Object: object(30, "b")},
		{Revision: 40, Type: Deleted, Time: clock(4, 0), Verb: "expire", Object: object(30, "b")},
		{Revision: 50, Type: Added, Time: clock(5, 0), User: "e\x1b[2J", Verb: "create", Object: object(50, "c")},
	}}
}

func TestAt(t *testing.T) {
	for text, want := range map[string]string{
		"9": "does not reach back", "10": "is 10", "29": "is 10", "30": "is 30", "39": "is 30", "45": "--at=39", "60": "is 50",
		"61": "only at revision 60", "13:59": "does not reach back", "14:01": "is 10", "14:02:59": "is 10", "14:03:00": "is 30",
		"2026-01-31T14:03:00.4Z": "is 10", "2026-01-31 15:03:00+01:00": "is 30", "6m30s": "is 30", "-1m": "is 50",
		"0": "1 or more", "yesterday": "must be a revision", "": "must be a revision",
	} {
		var found Revision
		moment, err := ParseMoment(text, clock(10, 0))
		if err == nil {
			found, err = sample().At(moment, time.UTC)
		}
		if got := fmt.Sprint("is ", found.Revision, " ", err); !strings.Contains(got, want) {
			t.Errorf("at %q it %s, want %s", text, got, want)
		}
	}
	young := &History{Latest: 60, Revisions: sample().Revisions[3:]}
	if _, err := young.At(Mark{Revision: 5}, time.UTC); err == nil || !strings.Contains(err.Error(), "did not exist") {
		t.Errorf("before its creation: %v", err)
	}
}

func TestPrint(t *testing.T) {
	const want = `revision 30  modified  2026-01-31T14:03:00Z  patch by alice
@@ spec.containers
 metadata:
 spec:
   containers:
-  - image: a
+  - image: b

revision 40  deleted  2026-01-31T14:04:00Z  expire by the server
-metadata:
-spec:
-  containers:
-  - image: b

revision 50  added  2026-01-31T14:05:00Z  create by "e\x1b[2J"
+metadata:
+spec:
+  containers:
+  - image: c
`
	var out strings.Builder
	if err := (Printer{Zone: time.UTC, Last: 3}).Print(&out, sample()); err != nil || out.String() != want {
		t.Errorf("got (%v):\n%s", err, &out)
	}
}

func TestMaskSecret(t *testing.T) {
	h := &History{}
	for _, password := range []string{"Zmlyc3Q=", "c2Vjb25k", "Zmlyc3Q="} {
		h.Revisions = append(h.Revisions, Revision{Object: fmt.Appendf(nil,
			`{"data":{"password":%q,"user":"cm9vdA=="},"metadata":{"annotations":{%q:"broken %[1]s","copy":"{\"stringData\":{\"k\":\"%[1]s\"}}","note":"kept"}}}`,
			password, lastApplied)})
	}
	if err := (Shown{}).Redact(Resource{APIResourceDiscovery: apidiscoveryv2.APIResourceDiscovery{Resource: "secrets"}}, h); err != nil {
		t.Fatal(err)
	}
	for i, number := range []int{1, 2, 1} {
		want := fmt.Sprintf(`{"data":{"password":%q,"user":"(masked value 1)"},"metadata":{"annotations":{"copy":%[1]q,%q:%[1]q,"note":"kept"}}}`,
			fmt.Sprintf("(masked value %d)", number), lastApplied)
		if got := string(h.Revisions[i].Object); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFind(t *testing.T) {
	resource := func(group, version, kind string, short ...string) Resource {
		singular := strings.ToLower(kind)
		return Resource{group, version, apidiscoveryv2.APIResourceDiscovery{
			Resource: singular + "s", SingularResource: singular, ShortNames: short, ResponseKind: &metav1.GroupVersionKind{Kind: kind},
		}}
	}
	all := Resources{
		resource("", "v1", "Event", "ev"), resource("apps", "v1", "Deployment", "deploy", "gadget"), resource("events.k8s.io", "v1", "Event", "ev"),
		resource("a.test.io", "v1", "Gadget"), resource("a.test", "v2", "Gadget"), resource("a.test", "v1", "Gadget"),
	}
	for typed, want := range map[string]int{
		"ev": 0, "events.v1.": 0, "Deployment": 1, "deploy.apps": 1, "deployments.v1.apps": 1, "ev.events": 2, "events.events.k8s.io": 2,
		"gadget": 3, "gadgets.a.test": 4, "Gadget.v1.a.test": 5, "gadgets.v3.a.test": -1, "deploy.batch": -1, "": -1,
	} {
		got, err := all.Find(typed)
		if (err != nil) != (want < 0) || err == nil && got.String()+got.Version != all[want].String()+all[want].Version {
			t.Errorf("%q is %s %s (%v)", typed, got, got.Version, err)
		}
	}
}
