package registry

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A continuation is the content of a continue token. It is in kube-apiserver's
// format, so that a list can move between the two servers.
type continuation struct {
	Version  string `json:"v"`
	Revision int64  `json:"rv"`
	// Start is the least key to return, without the namespace that the request names.
	Start string `json:"start"`
}

const (
	continuationVersion = "meta.k8s.io/v1"
	// latestRevision lets a list go on after its snapshot has been compacted.
	latestRevision = -1
)

func continueToken(req *resource.Request, revision int64, from string) string {
	start := "/" + strings.TrimPrefix(from, mvcc.Key(req.Namespace, ""))
	data, _ := json.Marshal(continuation{continuationVersion, revision, start}) // which cannot fail
	return base64.RawURLEncoding.EncodeToString(data)
}

func parseContinueToken(req *resource.Request, token string) (revision int64, from string, err error) {
	var c continuation
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	start := "/" + strings.TrimPrefix(c.Start, "/")
	switch {
	case err != nil:
	case c.Version != continuationVersion:
		err = fmt.Errorf("server does not recognize this encoded version %v", c.Version)
	case c.Revision == 0:
		err = errors.New("incorrect encoded start resourceVersion (version meta.k8s.io/v1)")
	case c.Start == "":
		err = errors.New("encoded start key empty (version meta.k8s.io/v1)")
	case path.Clean(start) != start:
		err = errors.New(c.Start)
	}
	if err != nil {
		return 0, "", fmt.Errorf("continue key is not valid: %w", err)
	}
	return max(c.Revision, 0), mvcc.Key(req.Namespace, start[1:]), nil
}
