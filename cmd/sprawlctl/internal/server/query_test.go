package server

import "testing"

func FuzzAQueryHasOnlyKnownNamesOnceEach(f *testing.F) {
	f.Add("workspace=a%2Fb&limit=3")
	f.Add("limit=1&%6cimit=2")
	f.Fuzz(func(t *testing.T, raw string) {
		query, _ := parseQuery(raw, []string{"limit"})
		for name, values := range query {
			if name != "limit" && name != "workspace" || len(values) != 1 {
				t.Fatalf("accepted %q", query)
			}
		}
	})
}
