package stage

import (
	"runtime"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// coldCache is what a walk starts from when it has no stat cache. A whole walk carries
// nothing over, and finds HEAD's files among the [holdings].
func (r *Request) coldCache(head pack.ID, umask Perm) (*cache, error) {
	if r.Previous.Digest == "" && len(r.Scope) == 0 && r.Only == nil && r.Previous.Tree == head {
		return seedCache(newSnapshot(r.Objects, pack.ID{}), umask)
	}
	return seedCache(r.Previous, umask)
}

// seedCache stands in for a missing stat cache. Its records hold what the
// snapshot does and no stamps, so a walk reads the files it looks at, unless
// the index vouches for them, and carries the rest.
func seedCache(s *Snapshot, umask Perm) (*cache, error) {
	notes, err := s.notes()
	if err != nil {
		return nil, err
	}
	inFolder := map[fsguard.Address][]string{}
	for _, n := range notes {
		if n.Path != "" {
			inFolder[n.Path.Dir()] = append(inFolder[n.Path.Dir()], n.Path.Base())
		}
	}
	var seed func(e *entry, at fsguard.Address) error
	seed = func(e *entry, at fsguard.Address) error {
		tree, err := s.folder(at)
		if err != nil {
			return err
		}
		self := notes.at(at)
		r := &record{entries: make([]entry, len(tree))}
		r.nested, r.head, r.operation = self.Reason == Nested, self.Head, self.Operation
		for i, t := range tree {
			r.entries[i] = entry{name: t.Name, mode: t.Mode, id: t.ID}
		}
		slices.SortFunc(r.entries, byName)
		r.include(inFolder[at])
		var folders []*entry
		for i := range r.entries {
			child := &r.entries[i]
			path := at.Join(child.name)
			own := notes.at(path)
			child.perm = uint16(s.node(pack.Entry{Mode: child.mode}, own, self).Perm)
			child.set(standIn, child.mode == filemode.Symlink && own.Perm != nil)
			child.set(sparse, own.Sparse)
			child.set(asPointer, own.LFS)
			if own.Folder {
				child.mode = filemode.Dir
			}
			child.private = reasonIndex(own.Private)
			if own.Name != "" {
				child.mode, child.id, child.stamp.size = filemode.Regular, plumbing.NewHash(own.Name), own.Size
			}
			if own.Link {
				child.mode = filemode.Symlink
			}
			if own.leftOut() {
				child.leaveOut(own.Reason)
				child.stamp = stamp{size: own.Size, mtime: own.Mtime}
				if own.Perm != nil {
					child.perm = uint16(*own.Perm)
					child.set(closed, true)
				}
			} else if child.entered() {
				folders = append(folders, child)
			}
		}
		var g errgroup.Group
		g.SetLimit(runtime.GOMAXPROCS(0))
		for _, child := range folders {
			below := func() error { return seed(child, at.Join(child.name)) }
			if !strings.Contains(string(at), "/") { // enough pieces for every core
				g.Go(below)
			} else if err := below(); err != nil {
				return err
			}
		}
		if err := g.Wait(); err != nil {
			return err
		}
		return r.summarize(e, at, umask)
	}
	c := &cache{root: entry{mode: filemode.Dir, id: s.Tree}}
	return c, seed(&c.root, "")
}
