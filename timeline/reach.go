package timeline

import (
	"path/filepath"
	"slices"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

// reach widens a step's scope to all that a write to its paths may change.
// outside reports that a link leads out of the workspace.
//
// A step gets past a file or link that stands in place of a folder either by
// destroying it or, for a link, by following it, so both ends are covered.
func (o *op) reach(named stage.Scope) (scope stage.Scope, outside bool, err error) {
	if scope, err = named.Spelled(o.tx.Root); err != nil {
		return nil, false, err
	}
	// This ends, because a resolved target leaves fewer names to resolve.
	for i := 0; i < len(scope); i++ {
		path := scope[i]
		at, kind := o.obstacle(path)
		scope[i] = at
		if kind != fsguard.Link && kind != fsguard.Junction {
			continue
		}
		target, err := fsguard.RealPath(filepath.Join(o.tx.Root.Path(), string(at)))
		if err != nil {
			scope = append(scope, "") // there is no telling what a write would create
			continue
		}
		inside, below := fsguard.Below(o.tx.Root.Path(), filepath.Join(target, string(path[len(at):])))
		if inside == "." {
			inside = ""
		}
		beyond, refused := stage.Scope{Address(filepath.ToSlash(inside))}.Clean()
		switch {
		case !below || refused != nil:
			outside = true
		case len(beyond) == 0:
			scope = append(scope, "")
		case !slices.Contains(scope, beyond[0]):
			scope = append(scope, beyond[0])
		}
	}
	scope, err = scope.Masked(o.tx.Scanner)
	return scope, outside, err
}

// obstacle returns what stands in place of a folder on the way to path, or else
// path itself, and its kind.
func (o *op) obstacle(path Address) (Address, fsguard.Kind) {
	for at := path; at != ""; at = at.Dir() {
		if st, _ := o.tx.Root.Lstat(at); st.Kind == fsguard.Folder {
			break
		} else if st.Kind != fsguard.Missing {
			return at, st.Kind
		}
	}
	return path, fsguard.Missing
}
