package stage

import "github.com/sprawlctl/sprawl/fsguard"

// A focus says which paths at and below a folder a walk looks at.
type focus struct {
	whole bool // all of them
	// reread: this path has changed, whatever its stamp says.
	reread bool
	// confined: the walk may look nowhere else. Otherwise the rest is merely known
	// to be as it was, and the walk looks further wherever it has a reason to.
	confined bool
	below    map[string]*focus
}

// focusOnScope covers the scope and nothing else.
func focusOnScope(scope Scope) focus {
	f := focus{whole: len(scope) == 0, confined: true}
	for _, path := range scope {
		f.at(path).whole = true
	}
	return f
}

// focusOnChanges covers the whole workspace, of which only these paths changed.
func focusOnChanges(paths []fsguard.Address) focus {
	var f focus
	for _, path := range paths {
		changed := f.at(path)
		changed.whole, changed.reread = true, true
	}
	return f
}

// at returns the focus on path, adding it if need be.
func (f *focus) at(path fsguard.Address) *focus {
	if path == "" {
		return f
	}
	folder := f.at(path.Dir())
	if folder.below == nil {
		folder.below = map[string]*focus{}
	}
	if folder.below[path.Base()] == nil {
		folder.below[path.Base()] = &focus{}
	}
	return folder.below[path.Base()]
}

func (f *focus) child(name string) (c focus) {
	if named := f.below[name]; named != nil {
		c = *named
	}
	c.whole, c.confined = c.whole || f.whole, f.confined
	return c
}
