package stage

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
)

// An Item is one path that a survey found. A file's ID is that of its bytes on
// disk, also under LFS. A nested repository is a Folder with a Reason.
type Item struct {
	Path fsguard.Address
	Node
	Executable bool         // as git would have it
	Stat       fsguard.Stat // the size, times and inode that go with the ID
	Head       pack.ID      // of a nested repository
}

// Survey lists the paths in the request's scope as a capture would treat them,
// in byte order, with the secrets it found. It stores nothing.
func Survey(ctx context.Context, req Request) ([]Item, []scan.Finding, error) {
	return survey(ctx, req, func(*walker) {})
}

// Audit is [Survey] that scans every file, new or not, and leaves none out for
// what it holds. Only a file that the index has is given an ID.
func Audit(ctx context.Context, req Request) ([]Item, []scan.Finding, error) {
	req.Cache = nil
	return survey(ctx, req, func(w *walker) { w.read, w.admit = w.readEntry, w.admitAndReport })
}

func (w *walker) admitAndReport(at *visit, e, _ *entry, c *content, _ filter) error {
	path := at.addr.Join(e.name)
	if _, indexed := at.indexed(e.name); indexed {
		e.id = c.hash()
	}
	findings, err := c.scan(w.Scanner, path)
	if err == nil {
		findings, err = w.blobs.Fresh(path, e.mode, findings)
	}
	w.report(findings, "")
	return err
}

func survey(ctx context.Context, req Request, prepare func(*walker)) (items []Item, findings []scan.Finding, err error) {
	req.Into, req.Repository.LFS, req.Vault = nil, nil, nil
	walk := func(w *walker) error {
		defer w.cache.close()
		prepare(w)
		if err := w.walk(ctx, focusOnScope(w.Scope)); err != nil {
			return err
		}
		findings = sortFindings(w.findings)
		items, err = w.cache.items(w.Scope)
		return err
	}
	err = withinLimits(req, func(req Request) error { return withWalker(req, walk) })
	return items, findings, err
}

// Items lists what the capture found, as [Survey] does.
func (r *Result) Items() ([]Item, error) { return r.cache.items(r.Manifest.Scope) }

func (c *cache) items(scope Scope) ([]Item, error) {
	room := c.root.paths
	if len(scope) > 0 {
		room = 0
	}
	items, err := c.appendItems(make([]Item, 0, room), scope, &c.root, "")
	slices.SortFunc(items, func(a, b Item) int { return cmp.Compare(a.Path, b.Path) })
	return items, err
}

func (c *cache) appendItems(items []Item, scope Scope, folder *entry, at fsguard.Address) ([]Item, error) {
	r, err := c.load(folder)
	if err != nil {
		return nil, err
	}
	defer c.spare.Put(r)
	if r.nested {
		head, _ := pack.ParseID(r.head) // zero unless it is SHA-1
		items[len(items)-1].Reason, items[len(items)-1].Head = Nested, head
	}
	for i := range r.entries {
		e := &r.entries[i]
		item := Item{
			Path: at.Join(e.name), Node: Node{Kind: File, ID: e.id, Perm: Perm(e.perm), LFS: e.is(asPointer)}, Executable: e.mode == filemode.Executable,
			Stat: fsguard.Stat{Size: e.stamp.size, Mtime: e.stamp.mtime, Ctime: e.stamp.ctime, Inode: e.stamp.inode},
		}
		switch {
		case !scope.Touches(item.Path):
			continue
		case e.reason != 0, e.private != 0:
			item.Kind, item.Reason, item.IsFolder = LeftOut, cmp.Or(e.why(), e.whyPrivate()), e.mode == filemode.Dir
		case e.is(sparse):
			item.Node = Node{Kind: Sparse, IsFolder: e.mode == filemode.Dir}
		case e.isLink():
			item.Node = Node{Kind: Link, ID: e.id}
		case e.entered():
			item.Node = Node{Kind: Folder, Perm: item.Perm}
		}
		items = append(items, item)
		if e.entered() && e.private == 0 {
			if items, err = c.appendItems(items, scope, e, item.Path); err != nil {
				return nil, err
			}
		}
	}
	return items, nil
}
