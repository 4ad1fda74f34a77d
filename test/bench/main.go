// Command bench measures keelson beside kube-apiserver, and writes the figures into docs/performance.md,
// which gives the method. It reads /proc, and so runs on Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A bench is the settings of one run.
type bench struct {
	keelson, kubeAPIServer, etcd    string
	scale                           float64
	dir, doc, manifests             string
	likePods, runningPods, etcdPods int
	progress                        io.Writer
	began                           time.Time
	// A part may add flags for keelson, and tokens for a number of kubelets.
	keelsonFlags []string
	kubelets     int
}

// A part is measured, and written into the document, as a whole.
type part struct {
	name    string
	measure func(b *bench, ctx context.Context) (table, error)
}

var parts = []part{
	{"start", sideBySide(measureStart)},
	{"pods", sideBySide(measurePods)},
	{"writes", sideBySide(measureWrites)},
	{"crds", sideBySide(measureDefinitions)},
	{"simulation", (*bench).simulation},
	{"nodes", (*bench).steadyState},
	{"leases", (*bench).leases},
	{"storage/pods", (*bench).storedPods},
	{"storage/others", (*bench).storedOthers},
	{"storage/history", (*bench).history},
	{"growth", (*bench).growth},
	{"proportion", (*bench).proportion},
	{"watches", (*bench).idleWatches},
	{"hosting", (*bench).hosting},
	{"keelsontest", (*bench).keelsontest},
}

func main() {
	b := &bench{progress: os.Stderr, began: time.Now()}
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	flag.StringVar(&b.keelson, "keelson", "../bin/keelson", "The keelson to measure.")
	flag.StringVar(&b.kubeAPIServer, "kube-apiserver", "", "The kube-apiserver to compare it with. It needs -etcd, and for the part simulation kube-controller-manager and kube-scheduler in its folder.")
	flag.StringVar(&b.etcd, "etcd", "", "The etcd for kube-apiserver, and for keelson's etcd mode.")
	flag.Float64Var(&b.scale, "scale", 1, "Multiplies the numbers of objects and, if it is below 1, the times.")
	flag.StringVar(&b.dir, "dir", os.TempDir(), "Where the servers keep their data. It should be on a disk.")
	flag.StringVar(&b.doc, "doc", "", "The document in which to replace the figures of the chosen parts. By default they are only printed.")
	flag.IntVar(&b.likePods, "pods", 50_000, "How many Pods of one template the part storage/pods stores.")
	flag.IntVar(&b.runningPods, "running-pods", 20_000, "How many running Pods of unlike Deployments it stores.")
	flag.IntVar(&b.etcdPods, "etcd-pods", 20_000, "How many Pods it stores on etcd.")
	flag.StringVar(&b.manifests, "manifests", "", "A folder of YAML manifests for the part storage/others, with a subfolder for each project. Without it, they are skipped.")
	chosen := flag.String("parts", strings.Join(names, ","), "The parts to measure. storage stands for all those below it.")
	profilePath := flag.String("profile", "", "Measure nothing, and write to this file a CPU profile of keelson's usual requests, for the compiler.")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *profilePath != "" {
		err = b.writeProfile(ctx, *profilePath)
	} else {
		err = b.run(ctx, strings.Split(*chosen, ","), os.Stdout)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run goes on after a part that fails, and saves each as it ends, so that a failure costs only its own figures.
func (b *bench) run(ctx context.Context, names []string, out io.Writer) error {
	var chosen []part
	for _, name := range names {
		named := slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return p.name != name && path.Dir(p.name) != name })
		if len(named) == 0 {
			return fmt.Errorf("there is no part %q: -help lists them", name)
		}
		chosen = append(chosen, named...)
	}
	if b.scale <= 0 || b.kubeAPIServer != "" && b.etcd == "" {
		return errors.New("-scale must be above 0, and -kube-apiserver needs -etcd")
	}
	conditions, err := b.conditions(ctx)
	if err != nil {
		return err
	}
	var errs []error
	for i, p := range chosen {
		b.say("part %d of %d: %s", i+1, len(chosen), p.name)
		figures, err := p.measure(b, ctx)
		if err == nil {
			text := figures.markdown() + "\n<sub>" + conditions + "</sub>\n"
			fmt.Fprintln(out, "\n"+text)
			err = b.save(p.name, text)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			b.say("failed: %v", err)
			errs = append(errs, fmt.Errorf("%s: %w", p.name, err))
		}
	}
	b.say("done")
	return errors.Join(errs...)
}

func (b *bench) say(format string, args ...any) {
	fmt.Fprintf(b.progress, "%4.0fs  %s\n", time.Since(b.began).Seconds(), fmt.Sprintf(format, args...))
}

// count scales a number of things.
func (b *bench) count(atFullScale int) int { return max(1, int(float64(atFullScale)*b.scale+0.5)) }

// span scales a time, but never up.
func (b *bench) span(atFullScale time.Duration) time.Duration {
	return time.Duration(float64(atFullScale) * min(1, b.scale))
}
