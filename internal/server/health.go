package server

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/request"
)

// A healthCheck is one named part of /healthz, /livez or /readyz.
type healthCheck struct {
	name  string
	check func() error
}

func (s *Server) addHealthRoutes(m mux) {
	passes := func() error { return nil }
	// Probes and dashboards name these checks, so the store's is "etcd" whichever store it is.
	alive := []healthCheck{{"ping", passes}, {"log", passes}, {"etcd", s.storeHealth(s.config.Etcd.HealthTimeout)}}
	ready := append(slices.Clip(alive), healthCheck{"etcd-readiness", s.storeHealth(s.config.Etcd.ReadyTimeout)}, healthCheck{"shutdown", func() error {
		if s.draining.Load() {
			return errors.New("process is shutting down")
		}
		return nil
	}})
	ready = append(ready, slices.Concat(s.keyChecks(), s.ownReadyChecks())...)
	for name, checks := range map[string][]healthCheck{"healthz": slices.Concat(alive, s.keyChecks()), "livez": alive, "readyz": ready} {
		m["/"+name] = s.serveChecks(name, checks)
		for _, one := range checks {
			m["/"+name+"/"+one.name] = one.serve
		}
	}
}

func (c healthCheck) serve(w http.ResponseWriter, _ *request.Request) error {
	if err := c.check(); err != nil {
		http.Error(w, "internal server error: "+err.Error(), http.StatusInternalServerError)
		return nil
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, "ok")
	return nil
}

func (s *Server) serveChecks(name string, checks []healthCheck) request.Handler {
	return func(w http.ResponseWriter, r *request.Request) error {
		var report strings.Builder
		excluded, code, verdict := slices.Clone(r.Query["exclude"]), http.StatusOK, "passed"
		for _, c := range checks {
			if slices.Contains(excluded, c.name) {
				excluded = slices.DeleteFunc(excluded, func(other string) bool { return other == c.name })
				fmt.Fprintf(&report, "[+]%s excluded: ok\n", c.name)
				continue
			}
			err := c.check()
			s.metrics.Checked(name, c.name, err == nil)
			if err != nil {
				code, verdict = http.StatusInternalServerError, "failed"
				fmt.Fprintf(&report, "[-]%s failed: %s\n", c.name, reasonFor(r, err))
			} else {
				fmt.Fprintf(&report, "[+]%s ok\n", c.name)
			}
		}
		if len(excluded) > 0 {
			slices.Sort(excluded)
			for i, unknown := range excluded {
				excluded[i] = strconv.Quote(unknown)
			}
			fmt.Fprintf(&report, "warn: some health checks cannot be excluded: no matches for %s\n", strings.Join(excluded, ","))
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.WriteHeader(code)
		if code == http.StatusOK && !r.Query.Has("verbose") {
			_, _ = io.WriteString(w, "ok")
		} else {
			_, _ = fmt.Fprintf(w, "%s%s check %s\n", &report, name, verdict)
		}
		return nil
	}
}

// reasonFor tells only administrators why a check fails, since these routes are open to all.
func reasonFor(r *request.Request, err error) string {
	if slices.Contains(r.User.GetGroups(), user.SystemPrivilegedGroup) {
		return err.Error()
	}
	return "reason withheld"
}
