package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// kubeconfig finds a running server as kubectl does: by --kubeconfig, $KUBECONFIG or ~/.kube/config.
type kubeconfig struct {
	path      string
	overrides clientcmd.ConfigOverrides
}

// addKubeconfig gives a command kubectl's --kubeconfig and --context.
func addKubeconfig(cmd *cobra.Command) *kubeconfig {
	k := &kubeconfig{}
	cmd.Flags().StringVar(&k.path, "kubeconfig", "", "The kubeconfig file. The default is $KUBECONFIG, or else ~/.kube/config.")
	cmd.Flags().StringVar(&k.overrides.CurrentContext, "context", "", "The kubeconfig's context to use, in place of its current one.")
	return k
}

// addNamespace gives a command kubectl's --namespace and -n.
func (k *kubeconfig) addNamespace(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&k.overrides.Context.Namespace, "namespace", "n", "", "The namespace. The default is the context's.")
}

// load returns how to reach the server, and the namespace that was chosen.
func (k *kubeconfig) load() (config *rest.Config, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.path
	loaded := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &k.overrides)
	if config, err = loaded.ClientConfig(); err == nil {
		namespace, _, err = loaded.Namespace()
	}
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errors.New("no kubeconfig names a server: set --kubeconfig or KUBECONFIG")
	} else if err != nil {
		return nil, "", fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	return config, namespace, nil
}

// config returns how to reach the server.
func (k *kubeconfig) config() (*rest.Config, error) {
	config, _, err := k.load()
	return config, err
}
