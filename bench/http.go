package main

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"runtime"
	"strings"
)

// http sets a capture through the server against the command. The server
// watches its workspace where it can, so the command gets a watcher too.
func (b *bench) http() {
	served, direct := b.committed(medium(), "sprawl"), b.committed(medium(), "spare")
	server := served.serve()
	if runtime.GOOS == "linux" {
		direct.watch()
	}
	b.race(quick("capture over HTTP after 3 edits, medium", target{speedup: 1}),
		served.editing("sprawl", func() string {
			var body string
			b.timeCall(func() (err error) {
				body, err = b.request(server, http.MethodPost, "/runs/main/workspace-checkpoints", fmt.Sprintf(`{"operation_key": "capture-%d"}`, served.serial))
				return err
			})
			return b.decode(body).ID
		}),
		direct.editing("the command", direct.sprawlSave))
}

func (w *workspace) serve() reply {
	return w.decode(w.start(w.dir, w.argv("serve", "--listen", "127.0.0.1:0")...).ready())
}

// request asks a server for a path under /api/v1.
func (b *bench) request(server reply, method, path, body string) (string, error) {
	address, err := url.Parse(server.URL)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(b.ctx, method, "http://"+address.Host+"/api/v1"+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+server.ControlToken)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return "", fmt.Errorf("%s %s: the server answered %s: %.300s", method, path, response.Status, answer)
	}
	return string(answer), err
}
