package etcd_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/keelson/keelson/test/harness"
)

func TestFailoverIsLinearizableAndWatchesHaveNoGap(t *testing.T) {
	t.Parallel()
	members := startEtcd(t, 3)
	var routes [2][]*link
	l := &load{}
	l.live.Store(2)
	for i := range l.replicas {
		var urls []string
		for _, m := range members {
			route := newLink(t, m.address())
			routes[i], urls = append(routes[i], route), append(urls, "http://"+route.address)
		}
		l.replicas[i] = start(t, onEtcd(urls...))
	}
	// To lose every connection at once is, to etcd and to clients, to be killed.
	front := newLink(t, strings.TrimPrefix(l.replicas[1].URL, "https://"))
	l.replicas[1] = clientOf(&harness.Server{URL: "https://" + front.address, CA: l.replicas[1].CA})
	finish := l.start(t)

	l.awaitProgress(t)
	leader := slices.IndexFunc(members, func(m *member) bool { return m.Server.Leader() == m.Server.MemberID() })
	leader = max(leader, 0) // an election is under way
	routes[0][leader].setDown(true)
	routes[1][leader].setDown(true)
	members[leader].kill()
	l.awaitProgress(t)
	l.live.Store(1)
	for _, route := range append(routes[1], front) {
		route.setDown(true)
	}
	l.awaitProgress(t)
	finish(func(from, end string) []string { return revisionsBetween(t, members[(leader+1)%3], from, end) })
}

// revisionsBetween returns etcd's own account of the changes to the registers.
func revisionsBetween(t *testing.T, m *member, after, last string) (revisions []string) {
	first, _ := strconv.ParseInt(after, 10, 64)
	for response := range m.direct.Watch(t.Context(), "/registry/configmaps/default/", clientv3.WithPrefix(), clientv3.WithRev(first+1)) {
		for _, event := range response.Events {
			revisions = append(revisions, fmt.Sprint(event.Kv.ModRevision))
			if revisions[len(revisions)-1] == last {
				return revisions
			}
		}
	}
	t.Fatal("etcd's watch ended early")
	return nil
}
