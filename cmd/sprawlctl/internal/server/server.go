// Package server offers package timeline over HTTP, with a page for people. It
// decides nothing about a workspace: it checks who is asking, reads the request
// strictly, makes one call, and keeps the host's paths out of the answer.
package server

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/timeline"
)

//go:embed openapi.json
var openAPI []byte

//go:embed page
var page embed.FS

// transferTime bounds the sending of one request, and of one reply. The work
// between them has no bound, since a first capture may be of any size.
const transferTime = 30 * time.Second

// policy lets the page load its own files and call its own server, and makes
// the browser refuse any string that a script offers as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Options configure a [Server].
type Options struct {
	// Address is the host and port to listen on.
	Address string
	// Timeline is how forks are opened. Its Actor, Model and Effort are those
	// of a request that names none.
	Timeline timeline.Options
}

// Access is what a client needs to know.
type Access struct {
	URL          string `json:"url"`
	ReadToken    string `json:"read_token"`
	ControlToken string `json:"control_token"`
}

// A Server serves one workspace, and its forks beside it.
type Server struct {
	Access
	// Exposed is set if other machines may be able to connect.
	Exposed bool

	opts     Options
	home     *timeline.Timeline
	listener net.Listener
	folders  folders
}

// Listen opens the port and draws the tokens. [Server.Serve] must follow.
func Listen(ctx context.Context, home *timeline.Timeline, opts Options) (*Server, error) {
	folders, err := foldersAround(ctx, home.Root())
	if err != nil {
		return nil, err
	}
	if host, _, err := net.SplitHostPort(opts.Address); err != nil {
		return nil, errs.New(errs.Invalid, "cannot listen on %q: it is not HOST:PORT", opts.Address).WithHint("give one such as 127.0.0.1:8080")
	} else if host == "" {
		// To net, a bare port means every interface.
		opts.Address = "127.0.0.1" + opts.Address
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", opts.Address)
	if err != nil {
		code := errs.IO
		if _, malformed := errors.AsType[*net.AddrError](err); malformed {
			code = errs.Invalid
		}
		return nil, errs.New(code, "%w", err).WithHint("choose another address with --listen; port 0 takes any free one")
	}
	bound := *listener.Addr().(*net.TCPAddr)
	s := &Server{Exposed: !bound.IP.IsLoopback(), opts: opts, home: home, listener: listener, folders: folders}
	if bound.IP.IsUnspecified() {
		bound.IP = net.IPv4(127, 0, 0, 1)
	}
	s.Access = Access{"http://" + bound.String(), rand.Text(), rand.Text()}
	return s, nil
}

// Serve answers requests until ctx ends, and then waits for those that write.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler:           s.handler(),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       transferTime,
		WriteTimeout:      transferTime,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	return errors.Join(err, server.Shutdown(context.WithoutCancel(ctx)))
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	for _, r := range routes() {
		mux.Handle(r.pattern, s.endpoint(r))
	}
	mux.Handle("/", s.endpoint(route{handle: func(c *call) (any, error) {
		return nil, errs.New(errs.NotFound, "no route answers that %s", c.Method).WithHint("the OpenAPI document, openapi.json, lists the routes")
	}}))
	// The page holds nothing of the workspace, so it needs no token.
	files, _ := fs.Sub(page, "page") // fails only for a malformed name
	mux.Handle("GET /{$}", http.FileServerFS(files))
	mux.Handle("GET /{file}", http.FileServerFS(files))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-store")
		if err := s.checkOrigin(r); err != nil {
			s.fail(w, err)
			return
		}
		mux.ServeHTTP(w, r)
	})
}
