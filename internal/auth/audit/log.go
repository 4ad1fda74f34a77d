package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/level"
)

// LogConfig holds the --audit-log-* flags.
type LogConfig struct {
	// Path is "-" for standard output.
	Path, Format string
	// These are nil unless they were given, since their defaults depend on the level.
	MaxDays, MaxFiles, MaxMegabytes *int
	Compress                        bool
	Delivery
}

type logSink struct {
	legacy bool
	mu     sync.Mutex
	io.WriteCloser
}

type standardOutput struct{ io.Writer }

func (standardOutput) Close() error { return nil }

func (c LogConfig) open(l level.Level, trouble reporter) (*backend, error) {
	if c.Path == "" {
		return nil, nil
	}
	to := &logSink{legacy: c.Format == "legacy", WriteCloser: standardOutput{os.Stdout}}
	if c.Path != "-" {
		// The rotating writer opens its file at the first event, which is too late to stop the start.
		if err := touch(c.Path); err != nil {
			return nil, fmt.Errorf("cannot write the audit log (%w): check --audit-log-path", err)
		}
		to.WriteCloser = c.rotating(l)
	}
	return c.start(&backend{name: "log", sink: to, reporter: trouble})
}

func (c LogConfig) rotating(l level.Level) *lumberjack.Logger {
	days, files, megabytes := 0, 0, ptr.Deref(c.MaxMegabytes, 100)
	if l.AtLeast(36) {
		days, files = 366, 100
		// A size of 0 stops rotation, whereas the library takes it for 100.
		megabytes = cmp.Or(megabytes, math.MaxInt32)
	}
	return &lumberjack.Logger{
		Filename: c.Path, MaxAge: ptr.Deref(c.MaxDays, days), MaxBackups: ptr.Deref(c.MaxFiles, files), MaxSize: megabytes, Compress: c.Compress,
	}
}

func touch(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

func (s *logSink) encode(event *auditv1.Event) ([]byte, error) {
	if s.legacy {
		return legacyLine(event), nil
	}
	return json.Marshal(event)
}

func (s *logSink) send(_ context.Context, events []json.RawMessage) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, event := range events {
		if _, err := s.Write(append(event, '\n')); err != nil {
			return err
		}
	}
	return nil
}

func legacyLine(event *auditv1.Event) []byte {
	quoted := func(names []string) string {
		var all []string
		for _, name := range names {
			all = append(all, strconv.Quote(name))
		}
		return strings.Join(all, ",")
	}
	as, asGroups, namespace, response, ip := "<self>", "<lookup>", "", "<deferred>", "<unknown>"
	if other := event.ImpersonatedUser; other != nil {
		as, asGroups = other.Username, cmp.Or(quoted(other.Groups), asGroups)
	}
	if event.ObjectRef != nil {
		namespace = event.ObjectRef.Namespace
	}
	if event.ResponseStatus != nil {
		response = strconv.Itoa(int(event.ResponseStatus.Code))
	}
	if len(event.SourceIPs) > 0 {
		ip = event.SourceIPs[0]
	}
	return fmt.Appendf(nil, "%s AUDIT: id=%q stage=%q ip=%q method=%q user=%q groups=%q as=%q asgroups=%q user-agent=%q namespace=%q uri=%q response=%q",
		event.RequestReceivedTimestamp.Format(time.RFC3339Nano), event.AuditID, event.Stage, ip, event.Verb,
		cmp.Or(event.User.Username, "<none>"), cmp.Or(quoted(event.User.Groups), "<none>"), as, asGroups, event.UserAgent,
		cmp.Or(namespace, "<none>"), event.RequestURI, response)
}
