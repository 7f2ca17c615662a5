package fsguard

import (
	"os"
	"sync"
)

// A lazyDir is a folder that is opened only if more than Lstat is asked of it.
type lazyDir struct {
	from   *Dir   // the nearest folder above that is open
	prefix string // the way from there, ending in a slash

	parent *Dir
	name   string
	once   sync.Once
	err    error
}

// longestLazy bounds a prefix. A path costs by its length, and the system limits it.
const longestLazy = 512

// OpenDirLazily is [Dir.OpenDir] for a small folder that the caller has just
// seen and will probably only ask [Dir.Lstat] of, which costs less than opening
// it would. If a link takes the folder's place meanwhile, Lstat describes what
// lies behind that link; every other method refuses it. d must outlive the result.
func (d *Dir) OpenDirLazily(name string) (*Dir, error) {
	if os.PathSeparator != '/' || malformed(name) != "" {
		return d.OpenDir(name)
	}
	l := &lazyDir{from: d, prefix: name + "/", parent: d, name: name}
	if above := d.lazy; above != nil {
		l.from, l.prefix = above.from, above.prefix+l.prefix
	}
	if len(l.prefix) > longestLazy {
		return d.OpenDir(name)
	}
	later := d.child(nil, d.address(name))
	later.lazy = l
	return later, nil
}

// ready opens a folder whose opening was put off.
func (d *Dir) ready() error {
	l := d.lazy
	if l == nil {
		return nil
	}
	l.once.Do(func() {
		var opened *Dir
		opened, l.err = l.parent.OpenDir(l.name)
		if l.err == nil {
			d.self.file = opened.self.file
		}
	})
	return l.err
}
