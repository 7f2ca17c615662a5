package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/reply"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

// A call is one request that has been let in.
type call struct {
	*http.Request
	server  *Server
	control bool
	query   url.Values
	// ctx ends with the request, unless the route writes: a client that hangs
	// up must not leave a travel half done.
	ctx       context.Context
	workspace *timeline.Timeline
	who       timeline.Provenance
}

// run returns the workspace as the request's run and actor see it.
func (c *call) run() *timeline.Timeline { return c.workspace.As(c.who) }

func (s *Server) endpoint(route route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if result, err := s.answer(route, r); err != nil {
			s.fail(w, err)
		} else {
			send(w, http.StatusOK, result)
		}
	})
}

func (s *Server) answer(route route, r *http.Request) (result any, err error) {
	c := &call{Request: r, server: s, ctx: r.Context(), workspace: s.home}
	if c.control, err = s.authenticate(r, route.writes); err != nil {
		return nil, err
	}
	if route.writes {
		c.ctx = context.WithoutCancel(c.ctx)
	}
	if c.query, err = parseQuery(r.URL.RawQuery, route.query); err != nil {
		return nil, err
	}
	usual := s.opts.Timeline
	c.who = timeline.Provenance{Run: r.PathValue("run_id"), Actor: cmp.Or(usual.Actor, "http"), Model: usual.Model, Effort: usual.Effort}
	named := c.who.Run != "" && c.who.Run != timeline.LastActive
	if named {
		if err := repo.CheckRun(c.who.Run); err != nil {
			return nil, err
		}
	}
	if !named && route.saves() {
		c.who.Run = repo.DefaultRun
	}
	if name := c.query.Get("workspace"); c.query.Has("workspace") && name != nameOf(s.home) {
		if c.workspace, err = s.openFork(c.ctx, name); err != nil {
			return nil, err
		}
		defer c.workspace.Close()
	}
	if named && !c.query.Has("workspace") {
		if err := s.checkRunIsHome(c.ctx, c.who.Run); err != nil {
			return nil, err
		}
	}
	return route.handle(c)
}

// parseQuery is strict because a misspelt "workspace" would aim a request at
// the wrong folder.
func parseQuery(raw string, known []string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, errs.New(errs.Invalid, "reading the query: %w", err).WithHint("percent-encode its values")
	}
	for name, values := range query {
		if name != "workspace" && !slices.Contains(known, name) {
			return nil, errs.New(errs.Invalid, "unknown query parameter %q", name).WithHint("this route takes %q", append([]string{"workspace"}, known...))
		}
		if len(values) > 1 {
			return nil, errs.New(errs.Invalid, "the query gives %q twice", name).WithHint("give it once")
		}
	}
	return query, nil
}

// number returns a query parameter that lies between least and most.
func (c *call) number(name string, fallback, least, most int64) (int64, error) {
	if !c.query.Has(name) {
		return fallback, nil
	}
	n, err := strconv.ParseInt(c.query.Get(name), 10, 64)
	if err != nil || n < least || n > most {
		return 0, errs.New(errs.Invalid, "%s cannot be %q", name, c.query.Get(name)).WithHint("give a whole number from %d to %d", least, most)
	}
	return n, nil
}

func (c *call) flag(name string) (bool, error) {
	set, err := strconv.ParseBool(cmp.Or(c.query.Get(name), "false"))
	if err != nil {
		return false, errs.New(errs.Invalid, "%s cannot be %q", name, c.query.Get(name)).WithHint("give true or false")
	}
	return set, nil
}

// scope is the file or folder that the query narrows a request to, if any. A rename is
// one only if both its ends are in view.
func (c *call) scope() (scope stage.Scope) {
	for _, path := range slices.Concat(c.query["path"], c.query["renamed_from"]) {
		scope = append(scope, timeline.Address(path))
	}
	return scope
}

func (s *Server) fail(w http.ResponseWriter, err error) {
	_, status := errs.CodeOf(err).Status()
	if errors.Is(err, errNoToken) {
		status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", "Bearer")
	} else if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	failure := reply.Failure(err)
	folders := s.folders.and(err)
	failure.Error.Message, failure.Error.Hint = folders.hideAll(failure.Error.Message), folders.hideAll(reply.InFields(errs.HintOf(err)))
	if failure.Preview != nil {
		folders.hideInPreview(failure.Preview)
	}
	send(w, status, failure)
}

func send(w http.ResponseWriter, status int, body any) {
	// These fail only if the client has gone, and then there is nobody to tell.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTime))
	if patch, raw := body.(*wholePatch); raw {
		w.Header().Set("Content-Type", "text/x-diff")
		w.Header().Set("Sprawl-Withheld", strconv.Itoa(patch.withheld))
		_, _ = patch.WriteTo(w)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
