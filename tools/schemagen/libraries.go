package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const definitionsDir = "definitions"

// libraries are the Go modules of one release.
type libraries struct {
	minor string
	// dir holds a copy of go.mod that requires them.
	dir string
	// packages has the directory of each served package that the release has.
	packages map[string]string
}

// fetch downloads the libraries of a release, given as in "1.35.7".
func fetch(release string) *libraries {
	parts := strings.Split(release, ".")
	l := &libraries{minor: parts[1], dir: must(os.MkdirTemp("", "schemagen")), packages: map[string]string{}}
	for _, file := range []string{"go.mod", "go.sum"} {
		check(os.WriteFile(filepath.Join(l.dir, file), must(os.ReadFile(file)), 0o644))
	}
	var modules []string
	for _, module := range []string{"api", "apimachinery", "apiextensions-apiserver", "kube-aggregator"} {
		modules = append(modules, "k8s.io/"+module+"@v0."+parts[1]+"."+parts[2])
	}
	l.goCommand("get", modules...)
	for pkg := range strings.FieldsSeq(servedPackages) {
		dir := l.sourceDir(pkg)
		if _, err := os.Stat(dir); err == nil {
			l.packages[pkg] = dir
		}
	}
	return l
}

func (l *libraries) goCommand(name string, args ...string) []byte {
	command := exec.Command("go", append([]string{name}, args...)...)
	flags := strings.TrimSpace(string(must(exec.Command("go", "env", "GOFLAGS").Output())))
	// In the environment, so that openapi-gen's own calls of go use it too.
	command.Env = append(os.Environ(), "GOFLAGS="+flags+" -mod=mod -modfile="+filepath.Join(l.dir, "go.mod"))
	command.Stderr = os.Stderr
	return must(command.Output())
}

// sourceDir returns where a package of k8s.io would be.
func (l *libraries) sourceDir(pkg string) string {
	parts := strings.SplitAfterN(pkg+"/", "/", 3)
	module := strings.TrimSuffix(parts[0]+parts[1], "/")
	return filepath.Join(strings.TrimSpace(string(l.goCommand("list", "-m", "-f", "{{.Dir}}", module))), parts[2])
}

// A dump has the OpenAPI schema and the apply schema of each type, by name.
type dump struct{ Schemas, Apply map[string]json.RawMessage }

func (l *libraries) dump(kinds map[string][]groupVersionKind) dump {
	check(os.RemoveAll(definitionsDir))
	args := []string{
		"openapi-gen", "--output-dir", definitionsDir, "--output-pkg", definitionsDir, "--output-file", "definitions.go",
		"--report-filename", filepath.Join(l.dir, "report.txt"),
	}
	for pkg := range l.packages {
		args = append(args, pkg)
	}
	l.goCommand("tool", args...)
	kindsFile := filepath.Join(l.dir, "kinds.json")
	check(os.WriteFile(kindsFile, must(json.Marshal(kinds)), 0o644))
	var dumped dump
	// It runs once, and optimizing the generated source takes minutes.
	check(json.Unmarshal(l.goCommand("run", "-tags", "definitions", "-gcflags", "./definitions=-N -l", "./schemagen/dump", kindsFile), &dumped))
	return dumped
}
