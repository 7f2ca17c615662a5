package server

import (
	"crypto/subtle"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
)

// errNoToken is the one denial that is a 401: the caller is not known at all.
var errNoToken = errors.New("the bearer token is missing or wrong")

// checkOrigin refuses what another site's page could make a browser send. Such
// a site can point its own name at this machine, so no name is trusted but
// localhost and the one listened on. Any port is, for the sake of tunnels.
func (s *Server) checkOrigin(r *http.Request) error {
	host := hostname(r.Host)
	ip, err := netip.ParseAddr(host)
	if known := host == "localhost" || host == hostname(s.opts.Address) || err == nil && (ip.IsLoopback() || s.Exposed); !known {
		return errs.New(errs.Denied, "the Host header does not name this server").WithHint("use the address that `sprawlctl serve` printed")
	}
	for _, origin := range r.Header.Values("Origin") {
		if !strings.EqualFold(origin, "http://"+r.Host) {
			return errs.New(errs.Denied, "the request comes from another site's page").WithHint("call the API from a program, or from the server's own page")
		}
	}
	return nil
}

func hostname(hostport string) string {
	return strings.ToLower((&url.URL{Host: hostport}).Hostname())
}

// authenticate reports whether the request bears the control token, and fails
// unless it bears a token that is enough.
func (s *Server) authenticate(r *http.Request, writes bool) (control bool, err error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	bears := func(want string) bool {
		return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(token), []byte(want)) == 1
	}
	switch {
	case bears(s.ControlToken):
		return true, nil
	case !bears(s.ReadToken):
		return false, errs.New(errs.Denied, "%w", errNoToken).WithHint("send `Authorization: Bearer TOKEN`, with a token that `sprawlctl serve` printed")
	case writes:
		return false, errs.New(errs.Denied, "the read token cannot change anything").WithHint("use the control token")
	}
	return false, nil
}
