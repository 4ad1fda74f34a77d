package controlplane

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keelson/keelson/internal/request"
)

// serveProfile serves /debug/pprof/. Importing net/http/pprof would also put
// the profiles, unguarded, on the default mux of any program that imports keelson.
func serveProfile(w http.ResponseWriter, r *request.Request) error {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	name := strings.TrimPrefix(r.URL.Path, "/debug/pprof/")
	switch name {
	case "":
		fmt.Fprintln(w, "profile\ntrace")
		for _, profile := range pprof.Profiles() {
			fmt.Fprintln(w, profile.Name())
		}
		return nil
	case "profile":
		return record(w, r, 30*time.Second, pprof.StartCPUProfile, pprof.StopCPUProfile)
	case "trace":
		return record(w, r, time.Second, trace.Start, trace.Stop)
	}
	profile := pprof.Lookup(name)
	if profile == nil {
		http.Error(w, "Unknown profile", http.StatusNotFound)
		return nil
	}
	if r.Query.Has("seconds") {
		return apierrors.NewBadRequest("only profile and trace take seconds: fetch this one twice, and compare with pprof -diff_base")
	}
	if r.Flag("gc") {
		runtime.GC()
	}
	detail, _ := strconv.Atoi(r.Query.Get("debug")) // anything else asks for the binary form
	_ = profile.WriteTo(w, detail)                  // fails only if the client is gone
	return nil
}

// record runs a recorder for as long as the request asks.
func record(w io.Writer, r *request.Request, length time.Duration, start func(io.Writer) error, stop func()) (err error) {
	if text := r.Query.Get("seconds"); text != "" {
		if length, err = time.ParseDuration(text + "s"); err != nil || length <= 0 {
			return apierrors.NewBadRequest("seconds must be a positive number")
		}
	}
	if err := start(w); err != nil {
		return apierrors.NewInternalError(err)
	}
	defer stop()
	select {
	case <-time.After(length):
	case <-r.Context().Done():
	}
	return nil
}
