// Command generic runs the API server of k8s.io/apiextensions-apiserver, on an etcd of its own. It serves only
// CRDs and their objects, with the code of the newest release. It is a process of its own because it changes globals that keelson's libraries read.
//
// Its argument is a folder for its files. It prints how to reach it, and runs until its input ends.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	servertesting "k8s.io/apiextensions-apiserver/pkg/cmd/server/testing"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generic FOLDER")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(folder string) error {
	etcd, err := startEtcd(filepath.Join(folder, "etcd"))
	if err != nil {
		return err
	}
	// The server wants a cluster to ask about users and Services. Its own client needs neither.
	cluster := httptest.NewServer(http.NotFoundHandler())
	kubeconfig := filepath.Join(folder, "kubeconfig")
	content := fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c,
  clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}]}`, cluster.URL)
	if err := os.WriteFile(kubeconfig, append([]byte("---\n"), content...), 0o600); err != nil {
		return err
	}
	if err := os.Setenv("TMPDIR", folder); err != nil {
		return err
	}
	server, err := servertesting.StartTestServer(logger{}, nil, []string{
		"--etcd-servers=http://" + etcd.Clients[0].Addr().String(), "--etcd-prefix=/registry",
		"--kubeconfig=" + kubeconfig, "--authentication-kubeconfig=" + kubeconfig, "--authorization-kubeconfig=" + kubeconfig,
		"--authentication-skip-lookup", "--enable-priority-and-fairness=false",
		"--disable-admission-plugins=NamespaceLifecycle,MutatingAdmissionPolicy,MutatingAdmissionWebhook,ValidatingAdmissionPolicy,ValidatingAdmissionWebhook",
	}, nil)
	if err != nil {
		return err
	}
	client := server.ClientConfig
	address := map[string]string{"URL": client.Host, "CA": string(client.CAData), "ServerName": client.ServerName, "Token": client.BearerToken}
	if err := json.NewEncoder(os.Stdout).Encode(address); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func startEtcd(folder string) (*embed.Etcd, error) {
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	c := embed.NewConfig()
	c.Dir, c.UnsafeNoFsync, c.EnableGRPCGateway = folder, true, false
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	c.ListenClientUrls, c.AdvertiseClientUrls, c.ListenPeerUrls, c.AdvertisePeerUrls = anyPort, anyPort, anyPort, anyPort
	c.InitialCluster = c.InitialClusterFromName(c.Name)
	etcd, err := embed.StartEtcd(c)
	if err == nil {
		<-etcd.Server.ReadyNotify()
	}
	return etcd, err
}

type logger struct{}

func (logger) Logf(format string, args ...any) { log.Printf(format, args...) }

func (logger) Errorf(format string, args ...any) { log.Printf(format, args...) }

func (logger) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }
