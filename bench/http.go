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
			var body []byte
			b.timeCall(func() (err error) {
				body, err = b.capture(server, fmt.Sprint("capture-", served.serial))
				return err
			})
			return b.decode(string(body)).ID
		}),
		direct.editing("the command", direct.sprawlSave))
}

func (w *workspace) serve() reply {
	return w.decode(w.start(w.dir, w.argv("serve", "--listen", "127.0.0.1:0")...).ready())
}

func (b *bench) capture(server reply, key string) ([]byte, error) {
	address, err := url.Parse(server.URL)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(b.ctx, http.MethodPost,
		"http://"+address.Host+"/api/v1/runs/main/workspace-checkpoints", strings.NewReader("{}"))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+server.ControlToken)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("the server answered %s: %.300s", response.Status, body)
	}
	return body, err
}
