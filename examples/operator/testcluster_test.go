package main

import (
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/testcluster"
)

func restConfig(t *testing.T, kubeconfig []byte) *rest.Config {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	config.QPS = -1
	return config
}

// This is how a project tests that cannot import keelsontest, as one on an older client-go cannot.
func TestInAnotherProcess(t *testing.T) {
	t.Parallel()
	server := testcluster.Start(t, testcluster.Options{CRDs: []string{"config"}, Webhooks: []string{"config"}})
	asOperator, user := server.ConfigUnder(t, "config/rbac.yaml")
	c := connect(t, restConfig(t, server.KubeconfigBytes()), restConfig(t, asOperator))
	server.ServeWebhooks(c.manager.GetWebhookServer().WebhookMux())

	lost := testcluster.Fault{Match: testcluster.Match{Verbs: []string{"create"}, Resource: "configmaps"}, LoseResponse: true, Code: http.StatusGatewayTimeout, Times: 2}
	server.Inject(t, lost)
	site := &Website{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "blog"}, Spec: WebsiteSpec{Page: "hello"}}
	server.ApplyFrom(t, testcluster.Sources{Objects: []any{site}})
	c.runOperator()
	c.awaitPublished(site)
	server.AwaitQuiet(t, 0)

	if hosts := c.data("websites", "directory"); hosts["blog.default.example.com"] != "default/blog" || server.Hits(t, lost) != 2 {
		t.Errorf("the directory has %v, after %v", hosts, server.Requests(lost.Match))
	}
	privileges, err := server.Privileges(user)
	c.must(err)
	if len(privileges.Missing) > 0 {
		t.Errorf("config/rbac.yaml is not enough:\n%v", privileges)
	}
}
