package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/host"
	"github.com/keelson/keelson/internal/hosting"
	"github.com/keelson/keelson/internal/request"
)

// addTestMode gives keelson host its flags for tests. It returns what to call once they are
// parsed, which returns what tells the user of the started host.
func addTestMode(cmd *cobra.Command, cfg *config.Config, options *hosting.Options) func() (func(*keelson.Server) error, error) {
	cmd.Flags().BoolVar(&options.ForTests, "for-tests", false, "Keep everything in memory, and give clusters subresources for forks, faults, "+
		"a clock and more. Whoever may create or use one can then reach this machine's files and ports.")
	attached := cmd.Flags().Bool("attached", false, "With --for-tests: print the kubeconfig as one line of JSON, "+
		"and exit when standard input ends, as it does when the program that holds it dies.")
	for _, name := range []string{"sleep-after", "max-awake", "cluster-bytes", "cluster-objects", "cluster-seats", "allow-egress"} {
		cmd.MarkFlagsMutuallyExclusive("for-tests", name)
	}
	return func() (func(*keelson.Server) error, error) {
		switch {
		case *attached && !options.ForTests:
			return nil, errors.New("--attached goes with --for-tests")
		case options.ForTests && !*attached && cfg.DataDir == "":
			return nil, errors.New("a host for tests needs --data-dir for its kubeconfig, or --attached")
		case !*attached:
			return announceKubeconfig(cmd, cfg), nil
		}
		go func() {
			_, _ = io.Copy(io.Discard, cmd.InOrStdin()) // an error is an end too
			os.Exit(0)                                  // nothing is worth waiting for, since all is in memory
		}()
		return func(s *keelson.Server) error {
			client := s.Config()
			to := request.Connection{Server: client.Host, CA: string(client.CAData), ServerName: client.ServerName}
			data, err := host.Kubeconfig("keelson", "keelson-admin", to, &pki.Pair{CertPEM: client.CertData, KeyPEM: client.KeyData})
			if err != nil {
				return err
			}
			if data, err = yaml.YAMLToJSON(data); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", data)
			return err
		}, nil
	}
}
