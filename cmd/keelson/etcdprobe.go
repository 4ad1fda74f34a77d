package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"
)

func etcdProbeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:                "etcd-probe",
		Short:              "Answer envtest's probe of etcd's /health, and nothing else. This is not etcd.",
		Hidden:             true,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
	}
	address := cmd.Flags().String("listen-client-urls", "", "Where to listen, as in http://127.0.0.1:2379.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		parsed, err := url.Parse(*address)
		if err != nil || parsed.Scheme != "http" || parsed.Hostname() == "" {
			return fmt.Errorf("--listen-client-urls is %q: it must be one URL, such as http://127.0.0.1:2379", *address)
		}
		listener, err := net.Listen("tcp", parsed.Host)
		if err != nil {
			return err
		}
		probe := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/health" {
				http.Error(w, "this is keelson's stand-in for etcd, which stores nothing", http.StatusNotImplemented)
				return
			}
			_, _ = io.WriteString(w, `{"health":"true"}`)
		})}
		context.AfterFunc(cmd.Context(), func() { _ = probe.Close() })
		if err := probe.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	}
	return cmd
}
