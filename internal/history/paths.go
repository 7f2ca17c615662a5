package history

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/stage"
)

// A Change is what happened to one file or link.
type Change struct {
	Path fsguard.Address  `json:"path"`
	Kind stage.ChangeKind `json:"kind"`
	From fsguard.Address  `json:"from,omitempty"` // of a renamed one
	// Private is set if either side is in the vault. No patch shows such a file.
	Private bool `json:"private,omitempty"`
}

// In reports whether either of its paths lies in a scope.
func (c Change) In(scope stage.Scope) bool {
	return scope.Contains(c.Path) || c.From != "" && scope.Contains(c.From)
}

// A Brief stands for any number of changes in a record of bounded size.
type Brief struct {
	Count int      `json:"count"`
	First []Change `json:"first"` // in byte order
}

// Outside is what a checkpoint found changed that no open step covered.
type Outside struct {
	Brief
	// Beside are the steps that were open, whose scopes it leaves out.
	Beside []string `json:"beside,omitempty"`
}

// IndexedKey is that of the first record from which the ledger has keys by path and
// by prompt. What came earlier has to be read through.
const IndexedKey = "indexed"

// IndexedFrom returns the place of [IndexedKey], or the ledger's end.
func IndexedFrom(view *ledger.View) (uint64, error) {
	r, found, err := view.Get(IndexedKey)
	if !found {
		return view.Len(), err
	}
	return r.Seq, nil
}

// pathKey has three characters for each name in a path. So a folder's starts those of
// all that it holds, and none gives a name away. Paths may share one.
func pathKey(path fsguard.Address) string {
	key := []byte("at/")
	for name := range strings.FieldsFuncSeq(string(path), func(r rune) bool { return r == '/' }) {
		sum := sha256.Sum256([]byte(name))
		key = append(key, base64.RawURLEncoding.EncodeToString(sum[:3])[:3]...)
	}
	return string(key)
}

// PathKeys returns the series in which a record that changed the paths belongs. Where
// they would be too many, folders stand in for the deepest of them.
func PathKeys(paths []fsguard.Address) []string {
	const most, deepest = 32, 12
	set := map[fsguard.Address]bool{}
	for _, path := range paths {
		set[path] = true
	}
	for depth := deepest; depth == deepest || len(set) > most; depth-- {
		wider := map[fsguard.Address]bool{}
		for path := range set {
			for path != "" && strings.Count(string(path), "/") >= depth {
				path = path.Dir()
			}
			wider[path] = true
		}
		set = wider
	}
	var keys []string
	for _, path := range slices.Sorted(maps.Keys(set)) {
		keys = append(keys, pathKey(path)+"/")
	}
	return keys
}

// KeysAt returns, newest first, a key of each record from [IndexedKey] on that may have
// changed something in a scope. Unless before is 0, they lie below that seq.
func KeysAt(view *ledger.View, scope stage.Scope, before uint64) (keys []string, err error) {
	if len(scope) == 0 {
		scope = stage.Scope{""}
	}
	for _, path := range scope {
		prefixes := []string{pathKey(path)}
		for path != "" {
			path = path.Dir()
			prefixes = append(prefixes, pathKey(path)+"/")
		}
		for _, prefix := range prefixes {
			found, err := view.Keys(prefix)
			if err != nil {
				return nil, err
			}
			keys = append(keys, found...)
		}
	}
	bound := ledger.SeriesKey("", cmp.Or(before, view.Len()))
	place := func(key string) string { return key[len(key)-len(bound):] }
	keys = slices.DeleteFunc(keys, func(key string) bool { return place(key) >= bound })
	slices.SortFunc(keys, func(a, b string) int { return strings.Compare(place(b), place(a)) })
	return slices.CompactFunc(keys, func(a, b string) bool { return place(a) == place(b) }), nil
}

// Touch returns what a key of [KeysAt] leads to: a step, or else a checkpoint with
// edits outside any.
func Touch(view *ledger.View, key string) (c *Checkpoint, step *StepState, err error) {
	r, _, err := view.Get(key)
	if err == nil && r.Kind == checkpointKind {
		c, err = Decode[Checkpoint](r)
	} else if err == nil {
		step, err = Decode[StepState](r)
	}
	return c, step, err
}
