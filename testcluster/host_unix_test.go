//go:build unix

package testcluster

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestHostDoesNotOutliveAKilledTestBinary(t *testing.T) {
	if os.Getenv("TESTCLUSTER_VICTIM") != "" {
		cluster := Start(t, Options{})
		runtime.GC() // which must not close the host's input
		cluster.Settle(t)
		fmt.Println(cluster.host.url)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	h, err := sharedHost()
	must(t, err)
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "TESTCLUSTER_VICTIM=1", "KEELSON_BIN="+h.process.Path)
	_, err = victim.StdinPipe()
	must(t, err)
	out, err := victim.StdoutPipe()
	must(t, err)
	must(t, victim.Start())
	url, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	conn, err := net.Dial("tcp", strings.TrimSpace(strings.TrimPrefix(url, "https://")))
	must(t, err)
	defer conn.Close()
	must(t, victim.Process.Kill())
	_ = victim.Wait()
	// A live host would also hang up on a silent client in the end, so what counts is that its port is free again.
	_, _ = io.Copy(io.Discard, conn)
	for range 500 {
		var listener net.Listener
		if listener, err = net.Listen("tcp", conn.RemoteAddr().String()); err == nil {
			must(t, listener.Close())
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Errorf("the host still has its port: %v", err)
}

func TestFindingTheProgram(t *testing.T) {
	bin, cache := t.TempDir(), t.TempDir()
	script := func(name, text string) string {
		path := filepath.Join(bin, name)
		must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+text), 0o700))
		return path
	}
	for name, value := range map[string]string{"PATH": bin, "KEELSON_BIN": "", "HOME": cache, "XDG_CACHE_HOME": cache} {
		t.Setenv(name, value)
	}
	for version, want := range map[string]string{"v1.2.3": "@v1.2.3", "v0.0.0-20260102030405-0123456789ab": "@0123456789ab"} {
		script("go", `[ "$1" = list ] && echo '{"Version":"`+version+`"}' || echo "$*" > "$GOBIN/keelson"`)
		var said strings.Builder
		for range 2 {
			path, err := findProgram(&said)
			must(t, err)
			built, err := os.ReadFile(path)
			must(t, err)
			contains(t, string(built), keelsonModule+"/cmd/keelson"+want+"\n")
		}
		if strings.Count(said.String(), "is being built") != 1 {
			t.Errorf("two searches said %q", &said)
		}
	}

	onPath := script("keelson", "echo unknown command >&2")
	path, _ := findProgram(io.Discard)
	contains(t, path, onPath)
	_, err := startHost(path)
	contains(t, err, "unknown command")
	t.Setenv("KEELSON_BIN", script("chosen", ""))
	path, _ = findProgram(io.Discard)
	contains(t, path, "chosen")
	t.Setenv("KEELSON_BIN", filepath.Join(bin, "absent"))
	_, err = findProgram(io.Discard)
	contains(t, err, "KEELSON_BIN must name")
}
