package server

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/timeline"
)

type document struct {
	*testing.T
	root map[string]any
}

func loadDocument(t *testing.T) (d document) {
	if err := json.Unmarshal(openAPI, &d.root); err != nil {
		t.Fatal(err)
	}
	d.T = t
	return d
}

// find walks down from v, following references.
func (d document) find(v any, keys ...string) map[string]any {
	if ref, ok := object(v)["$ref"].(string); ok {
		if v = d.find(d.root, strings.Split(ref, "/")[1:]...); len(object(v)) == 0 {
			d.Fatalf("%s leads nowhere", ref)
		}
	}
	if len(keys) == 0 {
		return object(v)
	}
	return d.find(object(v)[keys[0]], keys[1:]...)
}

// operations returns them by their pattern in a ServeMux.
func (d document) operations() map[string]any {
	all := map[string]any{}
	for path, methods := range d.find(d.root, "paths") {
		for method, operation := range object(methods) {
			all[strings.ToUpper(method)+" "+path] = operation
		}
	}
	return all
}

// hold checks a reply against the document, and so a request that succeeded.
func (d document) hold(r *http.Request, body string, a answer) {
	d.Helper()
	check := func(what string, content map[string]any, v any) {
		d.Helper()
		for _, fault := range d.faults(d.find(content, "content", "application/json", "schema"), v, what) {
			d.Errorf("%s %s: %s", r.Method, r.URL.Path, fault)
		}
	}
	if a.status != http.StatusOK {
		check("failure", d.find(d.root, "components", "responses", "Failure"), a.value)
		return
	}
	mux, operations := http.NewServeMux(), d.operations()
	for pattern := range operations {
		mux.Handle(pattern, http.NotFoundHandler())
	}
	_, pattern := mux.Handler(r)
	check("reply", d.find(operations[pattern], "responses", "200"), a.value)
	var sent any
	if json.Unmarshal([]byte(body), &sent) == nil {
		check("request", d.find(operations[pattern], "requestBody"), sent)
	}
}

// faults is stricter than JSON Schema in one way: a field must be documented.
func (d document) faults(schema map[string]any, v any, at string) (faults []string) {
	properties, required := map[string]any{}, []any{}
	parts, _ := schema["allOf"].([]any)
	for _, part := range append(parts, schema) {
		part := d.find(part)
		maps.Copy(properties, object(part["properties"]))
		names, _ := part["required"].([]any)
		required = append(required, names...)
		if want, ok := part["type"]; ok && want != typeOf(v) || len(part) == 0 {
			return []string{fmt.Sprintf("%s is %s, want %v", at, typeOf(v), want)}
		}
	}
	if enum, ok := schema["enum"].([]any); ok && !slices.Contains(enum, v) {
		faults = append(faults, fmt.Sprintf("%s is %v, want one of %v", at, v, enum))
	}
	for _, name := range required {
		if _, ok := object(v)[name.(string)]; !ok {
			faults = append(faults, fmt.Sprintf("%s lacks %s", at, name))
		}
	}
	for name, field := range object(v) {
		if property, ok := properties[name]; ok {
			faults = append(faults, d.faults(d.find(property), field, at+"."+name)...)
		} else if len(properties) > 0 {
			faults = append(faults, fmt.Sprintf("%s.%s is not in openapi.json", at, name))
		}
	}
	items, _ := v.([]any)
	for _, item := range items {
		faults = append(faults, d.faults(d.find(schema, "items"), item, at+"[]")...)
	}
	return faults
}

func typeOf(v any) string {
	switch v := v.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case bool:
		return "boolean"
	case float64:
		if v == math.Trunc(v) {
			return "integer"
		}
	}
	return fmt.Sprint(v)
}

func TestTheCheckAgainstTheDocumentFindsFaults(t *testing.T) {
	d := loadDocument(t)
	got := d.faults(d.find(d.root, "components", "schemas", "Patch"),
		map[string]any{"path": nil, "kind": "moved", "added": 1.5, "removed": 0.0, "binary": false, "extra": ""}, "p")
	if len(got) != 5 {
		t.Errorf("want faults in path, kind, added, extra and patch; got %q", got)
	}
}

func TestTheDocumentHasEveryRouteWithItsParametersFieldsAndToken(t *testing.T) {
	f, d := serve(t, timeline.Options{}), loadDocument(t)
	f.get("/api/v1/openapi.json").is(200, "openapi", "3.1.0")
	operations := d.operations()
	if len(operations) != len(routes()) {
		t.Errorf("%d operations for %d routes", len(operations), len(routes()))
	}
	for _, r := range routes() {
		operation := d.find(operations, r.pattern)
		if operation == nil {
			t.Fatalf("%s is not documented", r.pattern)
		}
		if _, control := operation["security"]; control != r.writes {
			t.Errorf("%s is documented with the wrong token", r.pattern)
		}
		var query []string
		for _, p := range operation["parameters"].([]any) {
			if p := d.find(p); p["in"] == "query" {
				query = append(query, p["name"].(string))
			}
		}
		if diff := cmp.Diff(append([]string{"workspace"}, r.query...), query); diff != "" {
			t.Errorf("%s: %s", r.pattern, diff)
		}
		if method, path := example(r); method == "POST" {
			documented := d.find(operation, "requestBody", "content", "application/json", "schema", "properties")
			f.post(path, "{'?':0}").is(400, "error.hint", "this route takes "+strings.Join(slices.Sorted(maps.Keys(documented)), ", "))
		}
	}
}

// example returns a request for a route.
func example(r route) (method, path string) {
	method, path, _ = strings.Cut(strings.NewReplacer("{run_id}", "main", "{checkpoint_id}", "abcd", "{step_id}", "abcd", "{fork}", "try").Replace(r.pattern), " ")
	return method, path
}
