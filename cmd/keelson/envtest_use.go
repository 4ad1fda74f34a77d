package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/level"
)

// envtestUseCommand takes setup-envtest's command line, which Makefiles have inline.
func envtestUseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "use [VERSION]",
		Short: "Answer as setup-envtest use does",
		Example: "  KUBEBUILDER_ASSETS=$(keelson envtest use 1.34.x -p path) go test ./...\n" +
			"  make test ENVTEST='keelson envtest'",
		Args: cobra.MaximumNArgs(1),
	}
	prepare := addEnvtestSettings(cmd)
	f := cmd.Flags()
	format := f.StringP("print", "p", "overview", "What to print: overview, path or env.")
	binDir := f.String("bin-dir", "", "Where to make k8s/ and the folder in it. The default is the user's cache directory.")
	useEnv := f.Bool("use-env", os.Getenv("ENVTEST_USE_ENV") == "true", "Print $KUBEBUILDER_ASSETS, if that is set.")
	f.String("os", runtime.GOOS, "Ignored, since the folder is for this machine.")
	f.String("arch", runtime.GOARCH, "Ignored, like --os.")
	const ignored = "Ignored, since nothing is downloaded."
	f.BoolP("installed-only", "i", false, ignored)
	f.Bool("force", false, ignored)
	f.Bool("verify", true, ignored)
	f.String("index", "", ignored)
	f.StringP("v", "v", "", "Ignored.")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !slices.Contains([]string{"overview", "path", "env"}, *format) {
			return fmt.Errorf("--print is %q: choose overview, path or env", *format)
		}
		choice, err := level.Choice{}.OrEnvironment()
		if len(args) > 0 {
			choice.Release, err = selectRelease(args[0])
		}
		if err != nil {
			return err
		}
		release := cmp.Or(choice.Release, level.Default)
		dir := os.Getenv("KUBEBUILDER_ASSETS")
		if !*useEnv || dir == "" {
			dir = ""
			if *binDir != "" {
				// The real setup-envtest must not take this for its own download.
				dir = filepath.Join(*binDir, "k8s", "keelson-"+release.String())
			}
			if dir, err = prepare(dir, release.String()); err != nil {
				return err
			}
		}
		out := cmd.OutOrStdout()
		switch *format {
		case "path":
			fmt.Fprint(out, dir)
		case "env":
			fmt.Fprintf(out, "export KUBEBUILDER_ASSETS='%s'\n", strings.ReplaceAll(dir, "'", `'\''`))
		default:
			fmt.Fprintf(out, "Version: %s\nOS/Arch: %s/%s\nPath: %s\n", release, runtime.GOOS, runtime.GOARCH, dir)
		}
		return nil
	}
	return cmd
}

// selectRelease returns the latest release that one of setup-envtest's selectors allows. Patch versions do not count.
func selectRelease(selector string) (level.Release, error) {
	selector = strings.TrimSuffix(selector, "!")
	latest := level.Latest()
	if selector == "latest" || selector == "latest-on-disk" {
		return latest, nil
	}
	parts := regexp.MustCompile(`^(~|<=?|>=?)?v?1\.(\d{1,3})(?:\.(?:\d+|x|\*))?$`).FindStringSubmatch(selector)
	if parts == nil {
		return level.ParseRelease(selector)
	}
	minor, _ := strconv.Atoi(parts[2])
	switch parts[1] {
	case "<":
		minor = min(minor-1, int(latest))
	case "<=":
		minor = min(minor, int(latest))
	case ">":
		minor = max(minor+1, int(latest))
	case ">=":
		minor = max(minor, int(latest))
	}
	return level.ParseRelease("1." + strconv.Itoa(minor))
}

// linkKubectl gives a folder the kubectl on PATH, if there is one and the folder has none of its own.
func linkKubectl(dir string) error {
	link := filepath.Join(dir, "kubectl")
	if info, err := os.Lstat(link); err == nil && info.Mode()&fs.ModeSymlink == 0 {
		return nil
	}
	kubectl, err := exec.LookPath("kubectl")
	if err != nil || sameFile(filepath.Dir(kubectl), dir) {
		return nil
	}
	temporary := fmt.Sprintf("%s.%d", link, os.Getpid())
	if err := os.Symlink(kubectl, temporary); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Rename(temporary, link)
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
