package server

import (
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/timeline"
)

func TestEveryRouteNeedsItsToken(t *testing.T) {
	f := serve(t, timeline.Options{})
	for _, r := range routes() {
		method, path := example(r)
		for _, header := range []string{"", "Bearer", "Bearer wrong", "Bearer " + f.ControlToken[1:], "Basic " + f.ControlToken, f.ControlToken} {
			a := f.do(method, path, "", "Authorization", header).is(401, "error.code", "E_DENIED")
			if a.header.Get("WWW-Authenticate") != "Bearer" {
				t.Errorf("%s does not ask for a bearer token", r.pattern)
			}
		}
		reads := method == "GET" || strings.HasSuffix(path, "/preview")
		if a := f.do(method, path, "", "Authorization", "bearer "+f.ReadToken); a.status == 401 || reads == (a.status == 403) {
			t.Errorf("%s answers the read token with %s", r.pattern, a.text)
		}
	}
	f.do("GET", "/api/v1/runs?token="+f.ReadToken, "", "Authorization", "").is(401)
	f.get("/api/v1/runs").is(200, "runs", "[]", "control", "false")
	f.do("GET", "/api/v1/runs", "").is(200, "control", "true")
}

func TestOnlyOurOwnHostAndOriginAreLetIn(t *testing.T) {
	f := serve(t, timeline.Options{})
	for _, path := range []string{"/", "/api/v1/runs"} {
		for host, status := range map[string]int{"LocalHost:9": 200, "[::1]:9": 200, "site.example": 403, "localhost.site.example": 403, "192.0.2.1": 403} {
			f.do("GET", path, "", "Host", host).is(status)
		}
		for origin, status := range map[string]int{f.URL: 200, "null": 403, "http://site.example": 403, "http://127.0.0.1:9": 403} {
			f.do("GET", path, "", "Origin", origin).is(status)
		}
	}
}

func TestThePageNeedsNoTokenAndComesWithItsPolicy(t *testing.T) {
	f := serve(t, timeline.Options{})
	for path, kind := range map[string]string{"/": "text/html", "/app.js": "javascript", "/style.css": "text/css"} {
		a := f.do("GET", path, "", "Authorization", "").is(200)
		if !strings.Contains(a.header.Get("Content-Type"), kind) || !strings.HasPrefix(a.header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s comes with %v", path, a.header)
		}
	}
	f.get("/api/v2/runs").is(404, "error.code", "E_NOT_FOUND")
	f.do("DELETE", checkpoints, "").is(404)
}
