package host

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
)

func TestCorkedResponsesArriveWhole(t *testing.T) {
	content := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // which never fails
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the client checks it
		if r.URL.Path == "/sized" {
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		}
		if n, err := w.Write(body); n != len(body) || err != nil {
			t.Errorf("a write of %d bytes returns %d, %v", len(body), n, err)
		}
	})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serveCorked(echo, w, r) }))
	server.Listener, server.Config.ConnContext, server.EnableHTTP2 = corkableListener{server.Listener}, withCorkable, true
	server.StartTLS()
	defer server.Close()
	for _, size := range []int{0, 1, smallFrame, bufferedBytes, bufferedBytes + 1, 2 * smallFrame, 2*smallFrame + 1, corkedBytes, len(content)} {
		for _, path := range []string{"/sized", "/unsized"} {
			response, err := server.Client().Post(server.URL+path, "", bytes.NewReader(content[:size]))
			if err != nil {
				t.Fatal(err)
			}
			got, err := io.ReadAll(response.Body)
			_ = response.Body.Close() // it has been read
			if err != nil || response.ProtoMajor != 2 || !bytes.Equal(got, content[:size]) {
				t.Errorf("%s with %d bytes gives %d others in %s, and %v", path, size, len(got), response.Proto, err)
			}
		}
	}
}
