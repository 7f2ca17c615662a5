package main

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
)

// routes asks a server for each route once, in an order that gives each some work.
func (b *bench) routes(t tree) {
	w := b.committed(t, "sprawl")
	files := w.pick(3)
	w.sprawl("checkpoint")
	server := w.serve()
	fork := &workspace{bench: b, dir: w.dir + "-routes"}
	b.ok(removeAll(fork.dir))
	if b.err != nil {
		return
	}
	// ask is given a route as the manual writes it, and what goes in its braces.
	ask := func(route, body string, values ...string) (r reply) {
		b.timeOnce(route, t, func() {
			method, path, _ := strings.Cut(route, " ")
			for _, value := range values {
				start, end := strings.Index(path, "{"), strings.Index(path, "}")
				path = path[:start] + url.QueryEscape(value) + path[end+1:]
			}
			path = strings.NewReplacer("CP", "/runs/main/workspace-checkpoints", "RUN", "/runs/main").Replace(path)
			b.timeCall(func() error {
				answer, err := b.request(server, method, path, body)
				if method == http.MethodPost && err == nil {
					r = b.decode(answer)
				}
				return err
			})
		})
		return r
	}
	travel := func(kind, fields string, values ...any) {
		ask("POST CP/"+kind, `{"confirm": true`+fmt.Sprintf(fields, values...)+`}`)
	}
	changes := func(of string, values ...string) {
		ask("GET "+of+"/changes", "", values...)
		ask("GET "+of+"/diff?path={path}", "", append(values, files[0])...)
		ask("GET "+of+"/patch", "", values...)
	}

	first := ask("POST CP", `{"title": "Mend it"}`).ID
	ask("POST RUN/steps/begin", "{}")
	w.edit(files...)
	changes("RUN/present")
	step := ask("POST RUN/steps/end", "{}")
	for _, route := range []string{"/runs", "RUN/status", "CP", "CP?text=mend", "/names"} {
		ask("GET "+route, "")
	}
	ask("GET CP?path={path}", "", files[0])
	ask("GET CP/{id}", "", first)
	ask("GET CP/{id}/file?path={path}", "", first, files[0])
	ask("GET RUN/steps/{id}", "", step.Step)
	changes("RUN/steps/{id}", step.Step)
	changes("RUN/turn")
	changes("CP/{id}", step.After)
	ask("POST /names", fmt.Sprintf(`{"name": "good", "checkpoint_id": %q}`, first))

	ask("POST CP/preview", `{"kind": "undo", "patches": true}`)
	travel("undo", "")
	travel("redo", "")
	travel("revert", `, "target_step_id": %q`, step.Step)
	travel("take-back", `, "target_checkpoint_id": %q, "paths": [%q]`, step.After, files[0])
	travel("rewind", `, "target_checkpoint_id": %q`, first)
	w.remove(files[0])
	travel("restore", `, "target_checkpoint_id": %q, "paths": [%q]`, first, files[0])

	travel("fork", `, "target_checkpoint_id": %q, "name": "routes"`, first)
	fork.edit(files[0])
	name := filepath.Base(fork.dir)
	ask("GET /forks", "")
	changes("/forks/{dir}", name)
	travel("apply", `, "fork": %q`, name)
	ask("POST /forks/remove", fmt.Sprintf(`{"confirm": true, "fork": %q}`, name))
	w.remove(".git")
	travel("recover", "")
}
