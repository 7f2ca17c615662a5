package timeline

import "testing"

// A ledger holds the digest of each keyed request and of each travel under way,
// and that covers the Go syntax of its options. These are the digests that state
// format 1 was released with: a field that is added, moved or renamed breaks them.
func TestRequestsKeepTheirDigests(t *testing.T) {
	paths := []Address{"a"}
	for _, c := range []struct {
		verb    string
		request any
		want    string
	}{
		{"begin", StepOptions{Kind: Edit, Scope: paths, Key: "k"}, "552c21258cce9a0f6f5fabdcca1352a5"},
		{"end", EndOptions{Outcome: Failed, Key: "k"}, "53cd199ab4538cb95e8aad623e4d6eaa"},
		{"checkpoint", CheckpointOptions{Scope: paths, Key: "k"}, "4ccf2362fda1778d2df025892270e760"},
		{"land", LandOptions{Message: "m", Key: "k"}, "9aa10f6f3af7a2ad538c56f3b8494970"},
		{"fork", ForkOptions{Branch: "b", Key: "k"}, "fa884fc778f382bd02d63479cd3990b8"},
		{"prune", PruneOptions{Keep: 1}, "5075931ba863b5f99a12210f93056b20"},
		{"travel", Travel{Kind: TakeBack, Paths: paths, TravelOptions: TravelOptions{Key: "k"}}, "2b6dc0390147b05e73f1fd43e655a220"},
	} {
		if got := new(Timeline).operation("k", c.verb, c.request).request; got != c.want {
			t.Errorf("%s: got %s, want %s", c.verb, got, c.want)
		}
	}
}
