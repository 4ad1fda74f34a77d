package controlplane

import (
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/flowcontrol"
	"github.com/keelson/keelson/internal/observability/logs"
	"github.com/keelson/keelson/internal/request"
)

// debugRoutes returns what is served below /debug.
func debugRoutes(cfg *config.Config, flow *flowcontrol.Controller, verbosity *logs.Verbosity) routes {
	debug := routes{}
	if cfg.Profiling {
		debug["/debug/pprof/*"] = serveProfile
		debug["/debug/flags"], debug["/debug/flags/*"] = listDebugFlags, listDebugFlags
		debug["/debug/flags/v"] = setVerbosity(verbosity)
	}
	if cfg.FlowControl.Fair {
		const prefix = "/debug/api_priority_and_fairness/"
		debug[prefix+"dump_priority_levels"] = func(w http.ResponseWriter, _ *request.Request) error { return sendTable(w, flow.DumpLevels()) }
		debug[prefix+"dump_queues"] = func(w http.ResponseWriter, _ *request.Request) error { return sendTable(w, flow.DumpQueues()) }
		debug[prefix+"dump_requests"] = func(w http.ResponseWriter, r *request.Request) error {
			return sendTable(w, flow.DumpRequests(r.Query.Get("includeRequestDetails") != ""))
		}
	}
	return debug
}

func sendTable(w http.ResponseWriter, table flowcontrol.Table) error {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_ = table.Print(w) // fails only if the client is gone
	return nil
}

func listDebugFlags(w http.ResponseWriter, _ *request.Request) error {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	fmt.Fprint(w, "<html>\n<head>\n<title>/debug/flags/</title>\n</head>\n<body>\n/debug/flags/<br>\n<br>\nflags:<br>\n"+
		"<table>\n<tr>v<br>\n</table>\n<br>\nfull flags configurable<br>\n</body>\n</html>\n")
	return nil
}

func setVerbosity(verbosity *logs.Verbosity) request.Handler {
	return func(w http.ResponseWriter, r *request.Request) error {
		answer := func(code int, text string) error {
			w.Header().Set("Content-Type", "text/plain")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.WriteHeader(code)
			fmt.Fprintln(w, text)
			return nil
		}
		if r.Method != http.MethodPut {
			return answer(http.StatusNotAcceptable, "unsupported http method")
		}
		defer request.Interrupt(r.Context(), http.NewResponseController(w).SetReadDeadline, 0)()
		text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<10))
		if err != nil {
			return answer(http.StatusBadRequest, "error reading request body: "+err.Error())
		}
		asked, err := strconv.ParseUint(string(text), 10, 31)
		if err != nil {
			return answer(http.StatusBadRequest, err.Error())
		}
		verbosity.Set(int(asked))
		return answer(http.StatusOK, "successfully set klog.logging.verbosity to "+string(text))
	}
}
