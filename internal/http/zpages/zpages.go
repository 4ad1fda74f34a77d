// Package zpages serves /flagz and /statusz, which describe the running program.
package zpages

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/munnerz/goautoneg"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/http/rest"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/request"
)

// Config is what the pages tell of.
type Config struct {
	Level level.Level
	// Flags returns every flag's value, by name.
	Flags func() map[string]string
	// Paths yields the server's own routes.
	Paths iter.Seq[string]
	Now   func() time.Time
}

// Routes returns the pages whose gates are on, by path.
func Routes(c Config) map[string]request.Handler {
	routes, started := map[string]request.Handler{}, c.Now()
	if c.Level.Enabled("ComponentFlagz") {
		routes["/flagz"] = serve("Flagz", func() page { return &flagz{Flags: c.Flags()} })
	}
	if c.Level.Enabled("ComponentStatusz") {
		routes["/statusz"] = serve("Statusz", func() page { return c.status(started) })
	}
	return routes
}

// A page is an object of config.k8s.io that can also be written as text.
type page interface {
	head() *header
	text() string
}

type header struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
}

func (h *header) head() *header { return h }

const (
	group     = "config.k8s.io"
	component = "kube-apiserver"
	warning   = "Warning: This endpoint is not meant to be machine parseable, has no formatting compatibility guarantees " +
		"and is for debugging purposes only."
)

type flagz struct {
	header
	Flags map[string]string `json:"flags"`
}

func (f *flagz) text() string {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(f.Flags)) {
		fmt.Fprintf(&lines, "%s=%s\n", name, f.Flags[name])
	}
	return lines.String()
}

type statusz struct {
	header
	StartTime        metav1.Time `json:"startTime"`
	UptimeSeconds    int64       `json:"uptimeSeconds"`
	GoVersion        string      `json:"goVersion"`
	BinaryVersion    string      `json:"binaryVersion"`
	EmulationVersion string      `json:"emulationVersion"`
	Paths            []string    `json:"paths"`
}

func (c Config) status(started time.Time) *statusz {
	folders := sets.New[string]()
	for path := range c.Paths {
		folder, _, _ := strings.Cut(path[1:], "/")
		folders.Insert("/" + folder)
	}
	binary := c.Level.BinaryRelease()
	return &statusz{
		StartTime: metav1.NewTime(started), UptimeSeconds: int64(c.Now().Sub(started).Seconds()), GoVersion: runtime.Version(),
		BinaryVersion: fmt.Sprintf("%s.%d", binary, binary.Patch()), EmulationVersion: c.Level.Release().String(),
		Paths: sets.List(folders.Delete("/", "/openapi", "/openid", "/.well-known", "/keelson")),
	}
}

func (s *statusz) text() string {
	up := s.UptimeSeconds
	return fmt.Sprintf("Started: %s\nUp: %d hr %02d min %02d sec\nGo version: %s\nBinary version: %s\nEmulation version: %s\nPaths: %s\n",
		s.StartTime.Format(time.UnixDate), up/3600, up/60%60, up%60, s.GoVersion, s.BinaryVersion, s.EmulationVersion, strings.Join(s.Paths, " "))
}

func serve(kind string, build func() page) request.Handler {
	return func(w http.ResponseWriter, r *request.Request) error {
		mediaType, version := negotiate(r, kind)
		if mediaType == "" && !r.Level.AtLeast(35) {
			http.Error(w, "media type not acceptable, must be: text/plain", http.StatusNotAcceptable)
			return nil
		}
		p := build()
		*p.head() = header{metav1.TypeMeta{APIVersion: group + "/" + version, Kind: kind}, metav1.ObjectMeta{Name: component}}
		var body []byte
		var err error
		switch mediaType {
		case "text/plain":
			mediaType += "; charset=utf-8"
			body = fmt.Appendf(nil, "\n%s %s\n%s\n\n%s", component, strings.ToLower(kind), warning, p.text())
		case "application/json":
			body, err = json.Marshal(p)
		case "application/yaml":
			body, err = yaml.Marshal(p)
		default:
			return rest.ErrGeneric(http.StatusNotAcceptable, "only the following media types are accepted: application/json, application/yaml, text/plain")
		}
		if err != nil {
			return err
		}
		if version == "v1alpha1" && r.Level.AtLeast(36) {
			w.Header().Set("Warning", `299 - "This version of the `+strings.ToLower(kind)+` endpoint is deprecated. Please use a newer version."`)
		}
		w.Header().Set("Content-Type", mediaType)
		w.Header().Set("X-Content-Type-Options", "nosniff") // the flags are a user's text
		_, _ = w.Write(body)                                // fails only if the client is gone
		return nil
	}
}

// negotiate returns the media type to answer in, or "" if the client takes none. An object must be asked for by its kind and version.
func negotiate(r *request.Request, kind string) (mediaType, version string) {
	accept := strings.TrimSpace(r.Header.Get("Accept"))
	if accept == "" && r.Level.AtLeast(35) {
		return "text/plain", ""
	}
	versions := map[string]bool{"v1alpha1": r.Level.AtLeast(35), "v1beta1": r.Level.AtLeast(36)}
	for _, clause := range goautoneg.ParseAccept(accept) {
		switch mediaType := clause.Type + "/" + clause.SubType; mediaType {
		case "text/plain", "text/*", "*/*":
			return "text/plain", ""
		case "application/json", "application/yaml":
			if clause.Params["g"] == group && clause.Params["as"] == kind && versions[clause.Params["v"]] {
				return mediaType, clause.Params["v"]
			}
		}
	}
	return "", ""
}
