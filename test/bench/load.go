package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

type client struct {
	http       *http.Client
	url, token string
}

// A call is a request, and what its answer must hold. It is a GET of JSON unless it says otherwise.
type call struct {
	method, path, body  string
	contentType, accept string
	gzip                bool
	// The answer must have the text, and exactly that many times unless times is 0.
	text  string
	times int
}

// A refusal is an answer that is not a success.
type refusal struct {
	code int
	text string
}

func (r *refusal) Error() string { return r.text }

func isClientError(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.code < http.StatusInternalServerError
}

// open returns the body of a successful answer. After 429 it tries again, as clients do.
func (c client) open(ctx context.Context, q call) (*http.Response, error) {
	for {
		request, err := http.NewRequestWithContext(ctx, cmp.Or(q.method, http.MethodGet), c.url+q.path, strings.NewReader(q.body))
		if err != nil {
			return nil, err
		}
		request.Header = http.Header{
			"User-Agent": {"bench"}, "Accept": {cmp.Or(q.accept, "application/json")}, "Content-Type": {cmp.Or(q.contentType, "application/json")},
		}
		if c.token != "" {
			request.Header.Set("Authorization", "Bearer "+c.token)
		}
		if q.gzip {
			request.Header.Set("Accept-Encoding", "gzip")
		}
		response, err := c.http.Do(request)
		if err != nil || response.StatusCode < http.StatusMultipleChoices {
			return response, err
		}
		said, err := io.ReadAll(io.LimitReader(response.Body, 1000))
		if err := errors.Join(err, response.Body.Close()); err != nil {
			return nil, err
		}
		if response.StatusCode != http.StatusTooManyRequests {
			return nil, &refusal{response.StatusCode, fmt.Sprintf("%s %s: %s: %s", request.Method, q.path, response.Status, said)}
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (c client) do(ctx context.Context, q call) error {
	response, err := c.open(ctx, q)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var body io.Reader = response.Body
	if response.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return err
		}
	}
	return q.verify(body)
}

// fetch is do for an answer that is needed, and is not compressed.
func (c client) fetch(ctx context.Context, q call) ([]byte, error) {
	response, err := c.open(ctx, q)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	return answer, q.verify(bytes.NewReader(answer))
}

func (q call) verify(answer io.Reader) error {
	found, err := countText(answer, q.text, -1)
	if err == nil && q.text != "" && (found == 0 || q.times != 0 && found != q.times) {
		return fmt.Errorf("the answer to %s has %q %d times, and not %d", q.path, q.text, found, max(1, q.times))
	}
	return err
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// countText counts a text in a stream, up to its end or until there are enough.
func countText(from io.Reader, text string, enough int) (found int, err error) {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	for kept := 0; err == nil && (enough < 0 || found < enough); {
		var size int
		size, err = from.Read(buffer[kept:])
		if text != "" {
			size += kept
			found += bytes.Count(buffer[:size], []byte(text))
			kept = copy(buffer[:], buffer[max(0, size-len(text)+1):size])
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return found, err
}

// await repeats a call until it succeeds. The pauses grow with the wait, which keeps both their cost and their error small.
func (s *server) await(c client, q call) {
	for began := time.Now(); s.ctx.Err() == nil; s.pause(time.Millisecond + time.Since(began)/50) {
		if err := c.do(s.ctx, q); err == nil {
			return
		} else if time.Since(began) > 5*time.Minute {
			s.fail(fmt.Errorf("gave up waiting: %w", err))
		}
	}
}

// A load is numbered calls, sent by several clients that each wait for their answer.
type load struct {
	clients int
	call    func(n int) call
	// warmUp is how many calls come first, and are not measured.
	warmUp int
	// count is how many are measured. If it is 0, they go on for a while.
	count int
}

const (
	usualClients = 16
	loadSpan     = 2 * time.Second
)

// parallel runs work for first, first+1 and so on, while more says so. It returns how many it ran.
func (s *server) parallel(clients, first int, more func(started int) bool, work func(n int) error) int {
	var started, done atomic.Int64
	var workers sync.WaitGroup
	for range cmp.Or(clients, usualClients) {
		workers.Go(func() {
			for i := int(started.Add(1)) - 1; more(i) && s.ctx.Err() == nil; i = int(started.Add(1)) - 1 {
				s.check(work(first + i))
				done.Add(1)
			}
		})
	}
	workers.Wait()
	return int(done.Load())
}

func upTo(count int) func(int) bool { return func(started int) bool { return started < count } }

// send makes calls without measuring them.
func (s *server) send(first, count int, numbered func(int) call) {
	s.parallel(0, first, upTo(count), func(n int) error { return s.user.do(s.ctx, numbered(n)) })
}

// cost returns the server's CPU time for each call of a load.
func (s *server) cost(label string, l load) figure {
	s.send(0, l.warmUp, l.call)
	return s.metered(label, func() int {
		more, deadline := upTo(l.count), time.Now().Add(s.span(loadSpan))
		if l.count == 0 {
			more = func(started int) bool { return started == 0 || time.Now().Before(deadline) }
		}
		return s.parallel(l.clients, l.warmUp, more, func(n int) error { return s.user.do(s.ctx, l.call(n)) })
	})
}

// metered returns the server's CPU time for each of the operations that work reports.
func (s *server) metered(label string, work func() (operations int)) figure {
	if s.profiles != nil {
		defer s.sampleCPU()()
	}
	began, before := time.Now(), s.cpu()
	operations := float64(work())
	f := figure{label, (s.cpu() - before).Seconds() / operations, seconds}
	s.report(f, fmt.Sprintf("of CPU, %s a second", rounded(operations/time.Since(began).Seconds())))
	return f
}

func (s *server) elapsed(label string, span time.Duration) figure {
	return s.report(figure{label, span.Seconds(), seconds}, "")
}

func (s *server) size(label string, size float64) figure {
	return s.report(figure{label, size, megabytes}, "")
}

func (s *server) number(label string, count int) figure {
	return s.report(figure{label, float64(count), whole}, "")
}

func (s *server) report(f figure, more string) figure {
	if s.ctx.Err() == nil {
		s.say("  %-16s %-52s %10s %s", s.side, f.label, f, more)
	}
	return f
}

const watchFromNow = "?watch=true&sendInitialEvents=false&resourceVersionMatch=NotOlderThan"

// watch opens watches of Pods from now on, which last as long as the server.
func (s *server) watch(count int, selector func(n int) string) []io.ReadCloser {
	streams := make([]io.ReadCloser, count)
	s.parallel(0, 0, upTo(count), func(n int) error {
		response, err := s.user.open(s.ctx, call{path: "/api/v1/pods" + watchFromNow + "&fieldSelector=" + selector(n)})
		if err == nil {
			streams[n] = response.Body
		}
		return err
	})
	return streams
}
