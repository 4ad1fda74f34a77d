package timeline

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/storage/history"
)

// A script makes changes, one a second.
type script struct{ history.Changes }

func (s *script) write(user string, change history.Change, subject, format string, args ...any) {
	objectType, name, _ := strings.Cut(subject, "/")
	n := int64(len(s.Writes) + 1)
	s.Writes = append(s.Writes, history.Write{ObjectType: objectType, Revision: history.Revision{
		Revision: n, Type: change, Namespace: "shop", Name: name, Time: time.Unix(1769868000+n, 0), User: user, Verb: "patch",
		Object: fmt.Appendf(nil, format, args...),
	}})
}

func (s *script) timeline(t *testing.T, options Options) *Timeline {
	t.Helper()
	timeline, err := New(&s.Changes, options)
	must(t, err)
	return timeline
}

const (
	owned = `{"metadata":{"ownerReferences":[{"apiVersion":"apps/v1","kind":%q,"name":%q}]},"step":%d}`
	event = `{"involvedObject":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":%q},"type":"Warning","reason":"BackOff","message":%q}`
)

func TestLanesAreUnderTheirOwners(t *testing.T) {
	var s script
	s.write("a", history.Added, "pod/p", owned, "ReplicaSet", "r", 1)
	s.write("a", history.Added, "configmap/c", `{}`)
	s.write("a", history.Added, "replicaset.apps/r", owned, "Deployment", "unchanged", 1)
	s.write("a", history.Added, "daemonset.apps/x", owned, "DaemonSet", "y", 1)
	s.write("a", history.Added, "daemonset.apps/y", owned, "DaemonSet", "x", 1)
	s.write("a", history.Added, "event/1", event, "p", "crashed")
	s.write("a", history.Deleted, "event/1", event, "p", "crashed")
	s.write("a", history.Added, "event/2", event, "quiet", "crashed")
	for onlyChanged, want := range map[bool]string{
		false: "c:1 unchanged:0 >r:1 >>p:2 quiet:1 x:1 >y:1", true: "c:1 unchanged:0 >r:1 >>p:2 x:1 >y:1",
	} {
		timeline, marks := s.timeline(t, Options{OnlyChanged: onlyChanged}), map[int]int{}
		for _, mark := range timeline.Marks {
			marks[mark.Lane]++
		}
		var lanes []string
		for i, lane := range timeline.Lanes {
			lanes = append(lanes, fmt.Sprintf("%s%s:%d", strings.Repeat(">", lane.Depth), lane.Name, marks[i]))
		}
		if got := strings.Join(lanes, " "); got != want {
			t.Errorf("the lanes are %s, want %s", got, want)
		}
	}
}

func TestALongDiffIsCut(t *testing.T) {
	var s script
	s.write("a", history.Added, "configmap/c", `{"k":%q}`, strings.Repeat("x", 1<<20))
	if detail := s.timeline(t, Options{}).Marks[0].Detail; len(detail) > maxDetail+100 || !strings.Contains(detail, "more bytes") {
		t.Errorf("the diff has %d bytes", len(detail))
	}
}

func TestPageInChromium(t *testing.T) {
	b := startBrowser(t)
	const markup = `</script><img/src=x/onerror=document.title=1><!--{{script}}`
	var s script
	s.Notes = []string{markup}
	s.write("ada", history.Added, "pod/p", `{"image":"web:1"}`)
	s.write("bob", history.Modified, "pod/p", `{"image":"web:2"}`)
	s.write("kubelet", history.Added, "event/1", event, "p", markup)
	s.write(markup, history.Added, "role/"+markup, `{"text":%q}`, markup)
	b.open(s.timeline(t, Options{Title: markup}))
	const count, diff = `element("count").textContent`, `element("diff").innerText`
	b.expect(count, "3 changes · 1 Event · 2 objects")
	b.clickMark("marks[1]")
	b.expect(diff, "@@\n-image: web:1\n+image: web:2")
	b.click("#next")
	b.expect(diff, markup)
	b.clickMark("marks[3]")
	b.expect(diff, "+text: "+markup)
	b.expect(`element("subject").textContent`, "role/"+markup+" in shop")
	b.expect(`[document.title, document.images.length, document.scripts.length]`, "Timeline of "+markup+",0,2")
	b.click("#close")
	b.expect(`pen.getImageData(xOf(marks[1].at), yOf(0) + liftOf(marks[1]), 1, 1).data`, "232,131,12,255") // the second author's colour
	b.click("#events")
	b.expect(count, "3 changes · 0 Events · 2 objects")
	b.click("#authors button")
	b.expect(count, "1 change · 0 Events · 1 object")

	b.open((&script{}).timeline(t, Options{}))
	b.expect(count, "0 changes · 0 Events · 0 objects")

	s = script{}
	for i := range 10000 {
		s.write(fmt.Sprint("user", i%7), history.Modified, fmt.Sprintf("pod/p%04d", i%2000), owned, "ReplicaSet", fmt.Sprint("r", i%2000/100), i)
	}
	b.open(s.timeline(t, Options{}))
	b.expect(count, "10,000 changes · 0 Events · 2,020 objects")
	b.expect(`document.querySelectorAll("*").length < 100`, "true")
	b.eval(`scroller.scrollTop = 1e6`)
	b.clickMark("marks[9999]")
	b.expect(`element("diff").lastChild.textContent`, "+step: 9999")
	b.click("#zoom-in")
	b.expect(`[view.from, view.to]`, "0.5,1")
	b.click("#search")
	b.call("Input.insertText", parameters{"text": "pod/p1234"})
	b.expect(count, "5 changes · 0 Events · 2 objects")
}
