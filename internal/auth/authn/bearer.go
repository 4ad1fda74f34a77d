package authn

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/streaming/pkg/httpstream/wsstream"
)

// takeHeaderToken removes the Authorization header, and returns its bearer token or "".
func takeHeaderToken(r *http.Request) string {
	header := r.Header["Authorization"]
	if len(header) == 0 {
		return ""
	}
	delete(r.Header, "Authorization")
	scheme, rest, _ := strings.Cut(strings.TrimSpace(header[0]), " ")
	if !strings.EqualFold(scheme, "bearer") {
		return ""
	}
	token, _, _ := strings.Cut(rest, " ")
	return token
}

// takeProtocolToken removes and returns the token that is offered as a subprotocol, as a browser's WebSocket must.
// It is removed even where it does not count, so that it is never echoed or passed on.
func takeProtocolToken(r *http.Request) (string, error) {
	const header, prefix = "Sec-Websocket-Protocol", "base64url.bearer.authorization.k8s.io."
	offered := r.Header[header]
	if len(offered) == 0 {
		return "", nil
	}
	var tokens, protocols []string
	for protocol := range strings.SplitSeq(strings.Join(offered, ","), ",") {
		protocol = strings.TrimSpace(protocol)
		if encoded, found := strings.CutPrefix(protocol, prefix); found {
			tokens = append(tokens, encoded)
		} else {
			protocols = append(protocols, protocol)
		}
	}
	r.Header.Set(header, strings.Join(protocols, ","))
	switch {
	case len(tokens) == 0 || !wsstream.IsWebSocketRequest(r):
		return "", nil
	case len(tokens) > 1:
		return "", errors.New("several subprotocols hold a token")
	case len(protocols) == 0:
		return "", errors.New("a subprotocol that holds a token needs another beside it")
	}
	token, err := base64.RawURLEncoding.DecodeString(tokens[0])
	if err != nil {
		return "", fmt.Errorf("the token in a subprotocol: %w", err)
	}
	return string(token), nil
}
