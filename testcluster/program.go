package testcluster

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
)

const keelsonModule = "github.com/keelson/keelson"

// findProgram returns the path of keelson. It tells progress if it has to build it.
func findProgram(progress io.Writer) (string, error) {
	if path := os.Getenv("KEELSON_BIN"); path != "" {
		found, err := exec.LookPath(path)
		if err != nil {
			return "", fmt.Errorf("KEELSON_BIN must name the keelson program: %w", err)
		}
		return found, nil
	}
	if path, err := exec.LookPath("keelson"); err == nil {
		return path, nil
	}
	path, err := install(progress)
	if err != nil {
		return "", fmt.Errorf("keelson is neither in KEELSON_BIN nor on PATH, and cannot be built: %w", err)
	}
	return path, nil
}

type module struct {
	Version, Dir string
	Replace      *module
}

// install builds the keelson that this module was released with, or that it is checked out in.
func install(progress io.Writer) (string, error) {
	listed, err := output(exec.Command("go", "list", "-m", "-json", keelsonModule+"/testcluster"))
	if err != nil {
		return "", err
	}
	var own module
	if err := json.Unmarshal(listed, &own); err != nil {
		return "", err
	}
	if own.Replace != nil {
		own = *own.Replace
	}
	// The two modules share their commits, but not the tags that a pseudo-version counts from.
	version := regexp.MustCompile(`^.*\d{14}-([0-9a-f]{12})$`).ReplaceAllString(own.Version, "$1")
	// With the command's profile, Go would compile anew every library that it has in its cache.
	build := exec.Command("go", "install", "-mod=readonly", "-pgo=off", keelsonModule+"/cmd/keelson@"+version)
	released := version != ""
	if !released {
		build = exec.Command("go", "install", "-mod=readonly", "-pgo=off", "./cmd/keelson")
		build.Dir = filepath.Dir(own.Dir)
		version = fmt.Sprintf("checkout-%.6x", sha256.Sum256([]byte(build.Dir)))
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	name := "keelson"
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	dir := filepath.Join(cache, "keelson", "testcluster", version)
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err == nil && released {
		return path, nil
	}
	fmt.Fprintf(progress, "testcluster: keelson is neither in KEELSON_BIN nor on PATH, so %s is being built in %s. The first time takes minutes.\n", build.Args[3], dir)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// Other packages' tests may be doing the same, and must never find half a program.
	temporary, err := os.MkdirTemp(dir, "build-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(temporary)
	// The project's workspace is not for keelson, and neither is a -mod=vendor in GOFLAGS.
	build.Env = append(os.Environ(), "GOBIN="+temporary, "GOWORK=off", "CGO_ENABLED=0")
	if _, err := output(build); err != nil {
		return "", err
	}
	return path, os.Rename(filepath.Join(temporary, name), path)
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(complaints.Bytes()))
	}
	return out, nil
}
