package flags

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/config"
)

// addRunning adds the flags of the protocol, metrics, profiles and the log.
func addRunning(f *pflag.FlagSet, c *config.Config) {
	protocol := &c.HTTP
	list(f, "strict-transport-security-directives", "The directives of an HSTS header, as in max-age=31536000,includeSubDomains,preload.", func(directive string) error {
		age, found := strings.CutPrefix(directive, "max-age=")
		if _, err := strconv.ParseUint(age, 10, 64); (!found || err != nil) && directive != "includeSubDomains" && directive != "preload" {
			return errors.New("each must be max-age=SECONDS, includeSubDomains or preload")
		}
		protocol.HSTS = append(protocol.HSTS, directive)
		return nil
	})
	list(f, "cors-allowed-origins", `Regular expressions for the origins of web pages that may call the server, as in //example\.com(:|$).`, func(pattern string) error {
		origin, err := originPattern(pattern)
		protocol.Origins = append(protocol.Origins, origin)
		return err
	})
	f.Float64Var(&protocol.GoawayChance, "goaway-chance", 0, "The share of HTTP/2 requests, up to 0.02, after which the client must connect anew. It spreads clients over replicas.")
	require(f, "goaway-chance", "it must be from 0 to 0.02", func() bool { return protocol.GoawayChance >= 0 && protocol.GoawayChance <= 0.02 })
	f.IntVar(&protocol.MaxStreams, "http2-max-streams-per-connection", 0, "How many requests one HTTP/2 connection may have open. 0 means 1000.")
	require(f, "http2-max-streams-per-connection", "it must not be negative", func() bool { return protocol.MaxStreams >= 0 })
	f.BoolVar(&protocol.DisableHTTP2, "disable-http2-serving", false, "Serve HTTP/1.1 alone.")

	f.StringSliceVar(&c.DisabledMetrics, "disabled-metrics", nil, "The names of metrics to leave out of /metrics.")
	f.StringVar(&c.TracingFile, "tracing-config-file", "", "A TracingConfiguration: the OpenTelemetry collector that gets the spans of requests, and how many are sampled.")
	f.BoolVar(&c.Profiling, "profiling", c.Profiling, "Serve /debug/pprof/ to those who are authorized for it.")
	f.BoolVar(&c.ProbeComponents, "probe-components", c.ProbeComponents, "Let componentstatuses ask after this host's scheduler and controller manager. The apiserver command has it on.")

	process := &c.Process
	f.Var(choice{&process.LogFormat, []string{"text", "json"}}, "logging-format", "The format of the command's log: text or json.")
	f.Uint8VarP(&process.Verbosity, "v", "v", 0, "How much the command logs. 3 adds a line for each request, and 4 the causes of failed handshakes.")
	f.BoolVar(&process.ProfileBlocking, "contention-profiling", false, "Have the command record where it blocks, for /debug/pprof/block.")
	f.Var(choice{&process.PrintVersion, []string{"true", "false", "raw"}}, "version", "Have the command print the version of Kubernetes that it serves, and end. raw prints all of /version.")
	f.Lookup("version").NoOptDefVal = "true"
}

// originPattern refuses what would also match a longer host, such as example.com.evil.test.
func originPattern(pattern string) (*regexp.Regexp, error) {
	starts := strings.Contains(pattern, "^") || strings.Contains(pattern, "//")
	afterScheme := pattern[strings.LastIndex(pattern, "//")+1:]
	if !starts || !strings.ContainsAny(afterScheme, "$:") {
		return nil, errors.New(`each must pin both ends of the host, as in //example\.com(:|$)`)
	}
	return regexp.Compile(pattern)
}

// list adds a flag whose items, with commas between, each go to take.
func list(f *pflag.FlagSet, name, usage string, take func(item string) error) {
	f.Var(items(take), name, usage)
}

type items func(string) error

func (items) Type() string   { return "strings" }
func (items) String() string { return "" }

func (take items) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item == "" {
			continue
		}
		if err := take(item); err != nil {
			return err
		}
	}
	return nil
}

// require has a flag fail with the complaint, unless the condition holds once it is set.
func require(f *pflag.FlagSet, name, complaint string, holds func() bool) {
	flag := f.Lookup(name)
	flag.Value = required{flag.Value, complaint, holds}
}

type required struct {
	pflag.Value
	complaint string
	holds     func() bool
}

func (r required) Set(text string) error {
	if err := r.Value.Set(text); err != nil || r.holds() {
		return err
	}
	return errors.New(r.complaint)
}
