package server

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestMain(m *testing.M) { gittest.Main(m) }

const (
	checkpoints = "/api/v1/runs/main/workspace-checkpoints"
	steps       = "/api/v1/runs/main/steps"
)

// A fixture is a running server around a real workspace.
type fixture struct {
	*testing.T
	*Server
	dir string
	// stop shuts the server down and waits for it.
	stop func() error
}

func serve(t *testing.T, opts timeline.Options) *fixture {
	return serveIn(t, gittest.Repo(t, gittest.Tree{"a.txt": "one\n", "b.txt": "two\n"}), opts)
}

func serveIn(t *testing.T, dir string, opts timeline.Options) *fixture {
	tl, err := timeline.Open(t.Context(), dir, opts)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s, err := Listen(ctx, tl, Options{Address: "127.0.0.1:0", Timeline: opts})
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = s.Serve(ctx)
	}()
	f := &fixture{t, s, tl.Root(), func() error { cancel(); <-done; return err }}
	t.Cleanup(func() {
		defer tl.Close()
		if err := f.stop(); err != nil {
			t.Error(err)
		}
	})
	return f
}

// An answer is a reply that has been held to the OpenAPI document.
type answer struct {
	*testing.T
	status int
	header http.Header
	text   string
	value  any
}

func (f *fixture) request(ctx context.Context, method, path, body string, headers ...string) *http.Request {
	r, err := http.NewRequestWithContext(ctx, method, f.URL+path, strings.NewReader(body))
	if err != nil {
		f.Fatal(err)
	}
	r.Header.Set("Authorization", "Bearer "+f.ControlToken)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host, r.Close = r.Header.Get("Host"), true
	return r
}

// do sends a request with the control token, unless headers (name, value...) give another.
func (f *fixture) do(method, path, body string, headers ...string) answer {
	f.Helper()
	r := f.request(f.Context(), method, path, body, headers...)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		f.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		f.Fatal(err)
	}
	a := answer{f.T, response.StatusCode, response.Header, string(text), nil}
	if strings.Contains(a.text, filepath.Base(filepath.Dir(f.dir))) || strings.Contains(a.text, filepath.Base(os.Getenv("HOME"))) {
		f.Errorf("%s %s shows a host path: %s", method, path, text)
	}
	if strings.HasPrefix(path, "/api/") && a.header.Get("Content-Type") != "text/x-diff" {
		if err := json.Unmarshal(text, &a.value); err != nil {
			f.Fatalf("%s %s: %v in %s", method, path, err, text)
		}
		loadDocument(f.T).hold(r, body, a)
	}
	return a
}

func (f *fixture) get(path string) answer {
	f.Helper()
	return f.do("GET", path, "", "Authorization", "Bearer "+f.ReadToken)
}

// post takes a body with ' for ".
func (f *fixture) post(path, body string, headers ...string) answer {
	f.Helper()
	return f.do("POST", path, strings.ReplaceAll(body, "'", `"`), headers...)
}

// step writes files within a step.
func (f *fixture) step(files gittest.Tree) answer {
	f.Helper()
	f.post(steps+"/begin", "").is(200)
	files.Write(f, f.dir)
	return f.post(steps+"/end", "").is(200)
}

// is requires a status, and fields (path, value...) as [answer.at] gives them.
func (a answer) is(status int, fields ...string) answer {
	a.Helper()
	if a.status != status {
		a.Fatalf("status %d, want %d: %s", a.status, status, a.text)
	}
	for i := 0; i < len(fields); i += 2 {
		if got := a.at(fields[i]); got != fields[i+1] {
			a.Errorf("%s is %s, want %s", fields[i], got, fields[i+1])
		}
	}
	return a
}

// at returns a field such as "files.0": a string as it is, anything else as JSON.
func (a answer) at(path string) string {
	v := a.value
	for key := range strings.SplitSeq(path, ".") {
		list, _ := v.([]any)
		if i, err := strconv.Atoi(key); err == nil && i < len(list) {
			v = list[i]
		} else {
			v = object(v)[key]
		}
	}
	if text, ok := v.(string); ok {
		return text
	}
	data, _ := json.Marshal(v)
	return string(data)
}

func object(v any) map[string]any {
	m, _ := v.(map[string]any)
	return m
}
