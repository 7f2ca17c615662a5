package server

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestARequestThatIsNotExactChangesNothing(t *testing.T) {
	f := serve(t, timeline.Options{})
	for body, cause := range map[string]string{
		"{'titel':'x'}":                       "unknown field",
		"{'Title':'x'}":                       "unknown field",
		`{'title':'x','\u0074itle':'y'}`:      "twice",
		"{'title':1}":                         "cannot take this number",
		"{'paths':[1]}":                       "must be a JSON string",
		"{'paths':['../outside']}":            "../outside",
		"{'paths':['" + f.dir + "']}":         "",
		"{}{}":                                "not one JSON value",
		"{'title':'x'":                        "not one JSON value",
		"null":                                "not a JSON object",
		"{'title':'\xff'}":                    "not UTF-8",
		"{}" + strings.Repeat(" ", maxBody-1): "over 4 MiB",
	} {
		if a := f.post(checkpoints, body).is(400, "error.code", "E_INVALID"); !strings.Contains(a.at("error.message"), cause) {
			t.Errorf("%.40q: %s", body, a.text)
		}
	}
	f.post(checkpoints, "{'operation_key':'a'}", "Idempotency-Key", "b").is(400)
	f.post(checkpoints+"?workspce=x", "").is(400)
	f.post("/api/v1/runs/No@/workspace-checkpoints", "").is(400)
	f.post(steps+"/begin", "{'lease_seconds':0}").is(400)
	for _, query := range []string{"limit=0", "limit=2001", "before=x", "limit=1&limit=2", "limit=%zz"} {
		f.get(checkpoints + "?" + query).is(400)
	}
	f.get("/api/v1/runs").is(200, "runs", "[]")

	f.post(checkpoints, "{}"+strings.Repeat(" ", maxBody-2)).is(200)
	f.post(checkpoints, "\uFEFF{\r\n'title': 'saved'\r\n}\r\n").is(200, "title", "saved")
}

func FuzzBodyAcceptsOnlyWhatJSONReadsTheSameWay(f *testing.F) {
	for _, seed := range []string{`{"a":"x","n":1}`, `{"a":null}`, `{"a":{"a":1}}`, `{"a":"x","a":"y"}`, `[]`, `{} 1`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		var got, want struct {
			A string
			N int
		}
		if err := (fields{"a": &got.A, "n": &got.N}).decode(strings.NewReader(body)); err != nil || body == "" {
			if err != nil && !errors.Is(err, errs.Invalid) {
				t.Fatal(err)
			}
			return
		}
		if err := json.Unmarshal([]byte(strings.TrimPrefix(body, "\uFEFF")), &want); err != nil || got != want {
			t.Fatalf("got %v, want %v, %v", got, want, err)
		}
	})
}
