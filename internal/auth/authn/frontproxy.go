package authn

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/level"
)

// FrontProxy says which proxies may name a request's user, and in which headers.
type FrontProxy struct {
	// CAFile and CAs hold the CAs of the proxies' client certificates.
	CAFile string
	CAs    []*x509.Certificate
	// AllowedNames, if there are any, are the common names that a proxy may have.
	AllowedNames []string

	UsernameHeaders, UIDHeaders, GroupHeaders, ExtraPrefixes []string
}

// FrontProxy returns the settings in force. Their CAs are all the present CAs: none, if no proxy is trusted.
func (a *Authenticator) FrontProxy() FrontProxy {
	current := a.frontProxy
	current.CAs = a.proxies.certificates()
	return current
}

func (p *FrontProxy) validate(l level.Level) error {
	for flag, values := range map[string][]string{
		"allowed-names": p.AllowedNames, "username-headers": p.UsernameHeaders, "uid-headers": p.UIDHeaders,
		"group-headers": p.GroupHeaders, "extra-headers-prefix": p.ExtraPrefixes,
	} {
		if slices.ContainsFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" }) {
			return fmt.Errorf("--requestheader-%s has an empty value", flag)
		}
	}
	if len(p.UIDHeaders) > 0 && !l.Enabled("RemoteRequestHeaderUID") {
		return errors.New(`--requestheader-uid-headers requires the "RemoteRequestHeaderUID" feature to be enabled`)
	}
	if len(p.UIDHeaders) > 0 && !among(p.UIDHeaders, "X-Remote-Uid") {
		return errors.New("--requestheader-uid-headers must include X-Remote-Uid, in which extension servers are told the UID")
	}
	return nil
}

// checkSharedCA refuses settings under which every client's certificate would also be a front proxy's, and so anyone's.
func (a *Authenticator) checkSharedCA() error {
	if !a.level.AtLeast(35) || len(a.frontProxy.AllowedNames) > 0 {
		return nil
	}
	for _, ca := range a.proxies.certificates() {
		if slices.ContainsFunc(a.clients.certificates(), ca.Equal) {
			return errors.New("--requestheader-client-ca-file and --client-ca-file share a certificate, so every client could act as any user: " +
				"set --requestheader-allowed-names, or use separate CAs")
		}
	}
	return nil
}

// user returns nil if the headers name nobody.
func (p *FrontProxy) user(header http.Header) user.Info {
	values := func(names []string) (all []string) {
		for _, name := range names {
			all = append(all, header.Values(strings.TrimSpace(name))...)
		}
		return slices.DeleteFunc(all, func(value string) bool { return value == "" })
	}
	names := values(p.UsernameHeaders)
	if len(names) == 0 {
		return nil
	}
	who := &user.DefaultInfo{Name: names[0], Groups: values(p.GroupHeaders), Extra: Extras(header, p.ExtraPrefixes...)}
	if uids := values(p.UIDHeaders); len(uids) > 0 {
		who.UID = uids[0]
	}
	return authenticated(who)
}

// strip removes the headers that name a user, so that nothing behind this server believes them.
func (p *FrontProxy) strip(header http.Header) {
	for name := range header {
		_, extra := cutPrefix(name, p.ExtraPrefixes)
		if extra || among(p.UsernameHeaders, name) || among(p.UIDHeaders, name) || among(p.GroupHeaders, name) ||
			name == "X-Remote-User" || name == "X-Remote-Uid" || name == "X-Remote-Group" || strings.HasPrefix(name, "X-Remote-Extra-") {
			delete(header, name)
		}
	}
}

// Extras returns a user's extra values from the headers that have one of the prefixes. The rest of a name is the key.
func Extras(header http.Header, prefixes ...string) map[string][]string {
	extras := map[string][]string{}
	for name, values := range header {
		if key, found := cutPrefix(name, prefixes); found {
			key = strings.ToLower(key)
			if unescaped, err := url.PathUnescape(key); err == nil {
				key = unescaped
			}
			extras[key] = append(extras[key], values...)
		}
	}
	return extras
}

func among(headers []string, name string) bool {
	return slices.ContainsFunc(headers, func(header string) bool { return strings.EqualFold(strings.TrimSpace(header), name) })
}

func cutPrefix(name string, prefixes []string) (rest string, found bool) {
	for _, prefix := range prefixes {
		prefix = strings.TrimSpace(prefix)
		if len(name) >= len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) {
			return name[len(prefix):], true
		}
	}
	return "", false
}
