package testcluster

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"time"
)

// sharedHost starts the test binary's host at its first call.
var sharedHost = sync.OnceValues(func() (*host, error) {
	program, err := findProgram(os.Stderr)
	if err != nil {
		return nil, err
	}
	return startHost(program)
})

// A host is a running keelson host, and a client of its API.
type host struct {
	url    string
	client *http.Client
	// process holds the host's standard input open. The system closes that when this process ends, and the host then exits.
	process *exec.Cmd
	// exited is closed once the host is gone, and log is then whole.
	exited chan struct{}
	log    bytes.Buffer
}

func startHost(program string) (*host, error) {
	h := &host{process: exec.Command(program, "host", "--for-tests", "--attached", "--secure-port=0"), exited: make(chan struct{})}
	h.process.Stderr = &h.log
	if _, err := h.process.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := h.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := h.process.Start(); err != nil {
		return nil, err
	}
	kill := func() { _ = h.process.Process.Kill() } // it may have exited
	overdue := time.AfterFunc(time.Minute, kill)
	defer overdue.Stop()
	var config kubeconfig
	err = json.NewDecoder(out).Decode(&config)
	go func() {
		_ = h.process.Wait() // the log says more
		close(h.exited)
	}()
	if err == nil {
		h.url, h.client, err = config.connect()
	}
	if err != nil {
		kill()
		<-h.exited
		return nil, fmt.Errorf("%s has not started as a host for tests, and may be too old (%w): %s", program, err, bytes.TrimSpace(h.log.Bytes()))
	}
	return h, nil
}

// A kubeconfig is one that keelson has written as JSON.
type kubeconfig struct {
	Clusters []struct {
		Cluster struct {
			Server string
			CA     []byte `json:"certificate-authority-data"`
		}
	}
	Users []struct {
		Name string
		User struct {
			Certificate []byte `json:"client-certificate-data"`
			Key         []byte `json:"client-key-data"`
		}
	}
}

func (k kubeconfig) connect() (url string, _ *http.Client, _ error) {
	if len(k.Clusters) != 1 || len(k.Users) != 1 {
		return "", nil, errors.New("it gave no kubeconfig")
	}
	pair, err := tls.X509KeyPair(k.Users[0].User.Certificate, k.Users[0].User.Key)
	if err != nil {
		return "", nil, err
	}
	security := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool()}
	security.RootCAs.AppendCertsFromPEM(k.Clusters[0].Cluster.CA)
	return k.Clusters[0].Cluster.Server, &http.Client{Transport: &http.Transport{TLSClientConfig: security, ForceAttemptHTTP2: true}}, nil
}

// call sends a request to a path below the Clusters. body and answer are JSON, and either may be nil.
func (h *host) call(method, path string, body, answer any) error {
	var sent []byte
	if body != nil {
		var err error
		if sent, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequest(method, h.url+"/apis/hosting.keelson/v1/clusters"+path, bytes.NewReader(sent))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := h.client.Do(request)
	if err != nil {
		select {
		case <-h.exited:
			return fmt.Errorf("the keelson host has ended (%v): %s", h.process.ProcessState, &h.log)
		case <-time.After(time.Second):
			return err
		}
	}
	defer response.Body.Close()
	received, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		var status struct{ Message string }
		if json.Unmarshal(received, &status) != nil {
			return fmt.Errorf("%s: %s", response.Status, received)
		}
		return errors.New(status.Message)
	}
	if answer == nil {
		return nil
	}
	return json.Unmarshal(received, answer)
}
