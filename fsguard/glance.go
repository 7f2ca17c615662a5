package fsguard

import (
	"os"
	"sync"
)

// A glance is a folder that is opened only if more than Lstat is asked of it.
type glance struct {
	from   *Dir   // the nearest folder above that is open
	prefix string // the way from there, ending in a slash

	parent *Dir
	name   string
	once   sync.Once
	err    error
}

// Glance is [Dir.OpenDir] for a small folder that the caller has just seen and
// will probably only ask [Dir.Lstat] of, which costs less than opening it would.
// If a link takes the folder's place meanwhile, Lstat describes what lies behind
// that link; every other method refuses it. d must outlive the result.
func (d *Dir) Glance(name string) (*Dir, error) {
	if os.PathSeparator != '/' || malformed(name) != "" {
		return d.OpenDir(name)
	}
	g := &glance{from: d, prefix: name + "/", parent: d, name: name}
	if above := d.glance; above != nil {
		g.from, g.prefix = above.from, above.prefix+g.prefix
	}
	const longest = 512 // a path costs by its length, and the system limits it
	if len(g.prefix) > longest {
		return d.OpenDir(name)
	}
	return &Dir{self: Handle{name: string(d.address(name)), faults: d.self.faults}, glance: g}, nil
}

// ready opens a folder that has only been glanced at.
func (d *Dir) ready() error {
	g := d.glance
	if g == nil {
		return nil
	}
	g.once.Do(func() {
		var opened *Dir
		if opened, g.err = g.parent.OpenDir(g.name); g.err == nil {
			d.self.file = opened.self.file
		}
	})
	return g.err
}
