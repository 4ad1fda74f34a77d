package etcd

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

// A versionedMember answers only the question of its version.
type versionedMember struct {
	etcdserverpb.UnimplementedMaintenanceServer
	version string
}

func (m *versionedMember) Status(context.Context, *etcdserverpb.StatusRequest) (*etcdserverpb.StatusResponse, error) {
	return &etcdserverpb.StatusResponse{Version: m.version}, nil
}

func serveVersion(t *testing.T, version string) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	etcdserverpb.RegisterMaintenanceServer(server, &versionedMember{version: version})
	go func() { _ = server.Serve(listener) }() // it ends with Stop
	t.Cleanup(server.Stop)
	return "http://" + listener.Addr().String()
}

func TestEveryMemberMustBeNewEnough(t *testing.T) {
	for versions, want := range map[string]string{
		"3.4.31 3.5.13 3.6.0": "<nil>",
		"3.4.30":              "is version 3.4.30",
		"3.5.12":              "is version 3.5.12",
		"3.6.0 3.5.9":         "is version 3.5.9",
	} {
		var servers []string
		for version := range strings.FieldsSeq(versions) {
			servers = append(servers, serveVersion(t, version))
		}
		r, err := Connect(t.Context(), Config{Servers: servers})
		if err != nil {
			t.Fatal(err)
		}
		// A member that takes over a second to answer is passed over, which on a busy machine may be any.
		for range 10 {
			if err = r.members.checkVersion(t.Context()); err != nil || want == "<nil>" {
				break
			}
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("members of %s gave %v, want %s", versions, err, want)
		}
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	}
}
