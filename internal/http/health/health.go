// Package health serves /healthz, /livez and /readyz.
package health

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/request"
)

// A Check is one named part of an endpoint.
type Check struct {
	Name string
	Run  func() error
}

// A Warning is the error of a check that passes, but has something to tell.
type Warning struct{ Cause error }

func (w Warning) Error() string { return w.Cause.Error() }

// Checks are those of each endpoint, in the order in which it lists them.
type Checks struct{ Healthz, Livez, Readyz []Check }

// Routes returns the handlers of the endpoints, and of each check below them, by path.
func Routes(all Checks, series *metrics.Metrics) map[string]request.Handler {
	routes := map[string]request.Handler{}
	for name, checks := range map[string][]Check{"healthz": all.Healthz, "livez": all.Livez, "readyz": all.Readyz} {
		routes["/"+name] = serveChecks(name, checks, series)
		for _, one := range checks {
			routes["/"+name+"/"+one.Name] = one.serve
		}
	}
	return routes
}

// serve fails for a warning too, so that one can be probed for.
func (c Check) serve(w http.ResponseWriter, _ *request.Request) error {
	if err := c.Run(); err != nil {
		http.Error(w, "internal server error: "+err.Error(), http.StatusInternalServerError)
		return nil
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, "ok")
	return nil
}

func serveChecks(name string, checks []Check, series *metrics.Metrics) request.Handler {
	return func(w http.ResponseWriter, r *request.Request) error {
		var report strings.Builder
		excluded, code, verdict := slices.Clone(r.Query["exclude"]), http.StatusOK, "passed"
		for _, c := range checks {
			if slices.Contains(excluded, c.Name) {
				excluded = slices.DeleteFunc(excluded, func(other string) bool { return other == c.Name })
				fmt.Fprintf(&report, "[+]%s excluded: ok\n", c.Name)
				continue
			}
			err := c.Run()
			series.Checked(name, c.Name, err == nil)
			if _, passes := errors.AsType[Warning](err); passes {
				fmt.Fprintf(&report, "[+]%s ok\nwarn: %[1]s: %s\n", c.Name, reasonFor(r, err))
			} else if err != nil {
				code, verdict = http.StatusInternalServerError, "failed"
				fmt.Fprintf(&report, "[-]%s failed: %s\n", c.Name, reasonFor(r, err))
			} else {
				fmt.Fprintf(&report, "[+]%s ok\n", c.Name)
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
