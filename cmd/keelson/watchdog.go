package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/config"
)

// feedWatchdog tells systemd that the server is alive for as long as it is, if the unit has WatchdogSec.
func feedWatchdog(ctx context.Context, s *keelson.Server, cfg *config.Config, log *slog.Logger) {
	limit, err := daemon.SdWatchdogEnabled(false)
	if err != nil || limit == 0 {
		return
	}
	// It sends no credential, so it need not know a certificate that may be renewed or rotated.
	client, _ := rest.HTTPClientFor(&rest.Config{Timeout: limit / 3, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}) // there is nothing to parse
	url := s.URL() + "/livez"
	if cfg.Backend() == config.EtcdStore {
		url += "/ping" // a restart does not bring etcd back
	}
	for {
		if err := probe(client, url); err != nil {
			log.Warn("the server is not alive, so systemd's watchdog is not fed", "error", err)
		} else if _, err := daemon.SdNotify(false, daemon.SdNotifyWatchdog); err != nil {
			log.Warn("cannot feed systemd's watchdog", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(limit / 3):
		}
	}
}

// probe passes on a refusal too, which is all that a server closed to strangers says.
func probe(client *http.Client, url string) error {
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError {
		return fmt.Errorf("%s answers %s", url, response.Status)
	}
	return nil
}
