package engine

import (
	"cmp"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/lfs"
)

// FS returns a checkpoint's files. It is good until the workspace is closed.
func (tx *Tx) FS(id string) (fs.FS, error) {
	saved, err := tx.Load(id)
	if err != nil {
		return nil, err
	}
	return &checkpointFS{saved, plan.Source{Objects: tx.Store.Objects, LFS: tx.Owner.Dir().LFS(), Vault: tx.Store.Vault}}, nil
}

// A checkpointFS is an [fs.ReadLinkFS]. What the checkpoint left out is not in it.
type checkpointFS struct {
	*Saved
	source plan.Source
}

func (c *checkpointFS) Open(name string) (fs.File, error) {
	f, err := c.find("open", name, true)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (c *checkpointFS) Lstat(name string) (fs.FileInfo, error) {
	f, err := c.find("lstat", name, false)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (c *checkpointFS) ReadLink(name string) (string, error) {
	f, err := c.find("readlink", name, false)
	if err != nil {
		return "", err
	} else if f.node.Kind != stage.Link {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return c.source.Target(f.node)
}

// find follows the links on the way to name, and with follow one at its end. A
// link that leads out of the checkpoint leads nowhere.
func (c *checkpointFS) find(op, name string, follow bool) (*checkpointFile, error) {
	fail := func(err error) (*checkpointFile, error) { return nil, &fs.PathError{Op: op, Path: name, Err: err} }
	if !fs.ValidPath(strings.ToValidUTF8(name, "_")) { // a folder lists names that are not UTF-8 too
		return fail(fs.ErrInvalid)
	}
	const mostLinks = 40
	var at fsguard.Address
	rest := strings.Split(name, "/")
	if slices.Contains(c.Snapshot.Manifest.NamedPaths(), fsguard.Address(name)) {
		rest = []string{name} // the folders on its way were left out
	}
	for links := 0; len(rest) > 0; {
		next := path.Join(string(at), rest[0])
		rest = rest[1:]
		if next == "." {
			next = ""
		}
		node, err := c.Snapshot.Node(fsguard.Address(next))
		throughFile := len(rest) > 0 && node.Kind != stage.Folder && node.Kind != stage.Link
		if err != nil || !present(node) || throughFile || links > mostLinks {
			return fail(cmp.Or(err, fs.ErrNotExist))
		}
		if node.Kind != stage.Link || len(rest) == 0 && !follow {
			at = fsguard.Address(next)
			continue
		}
		target, err := c.source.Target(node)
		if err != nil || path.IsAbs(target) {
			return fail(cmp.Or(err, fs.ErrNotExist))
		}
		rest, links = append(strings.Split(target, "/"), rest...), links+1
	}
	f, err := c.file(at, path.Base(name))
	if err != nil {
		return fail(err)
	}
	return f, nil
}

func present(n stage.Node) bool { return n.Stored() || n.Kind == stage.Folder }

func (c *checkpointFS) file(at fsguard.Address, name string) (f *checkpointFile, err error) {
	f = &checkpointFile{fs: c, at: at, name: name}
	f.node, err = c.Snapshot.Node(at)
	f.size = f.node.Size
	if err != nil || !f.node.Stored() || f.node.Private != "" {
		return f, err
	}
	f.size, err = c.source.Objects.Size(f.node.ID)
	if f.node.LFS {
		pointer, _ := lfs.Read(c.source.Objects, f.node.ID)
		f.size = pointer.Size
	}
	return f, err
}

// A checkpointFile is its own [fs.FileInfo]. Its content is opened by the first read.
type checkpointFile struct {
	fs   *checkpointFS
	at   fsguard.Address
	name string
	node stage.Node
	size int64

	content io.ReadCloser
	unread  []string // of a folder's names, once listed
	listed  bool
}

func (f *checkpointFile) Name() string               { return f.name }
func (f *checkpointFile) Size() int64                { return f.size }
func (f *checkpointFile) ModTime() time.Time         { return f.fs.Summary.Time }
func (f *checkpointFile) IsDir() bool                { return f.node.Kind == stage.Folder }
func (f *checkpointFile) Sys() any                   { return nil }
func (f *checkpointFile) Stat() (fs.FileInfo, error) { return f, nil }

func (f *checkpointFile) Mode() fs.FileMode {
	switch f.node.Kind {
	case stage.Link:
		return fs.ModeSymlink | 0o777
	case stage.Folder:
		return fs.ModeDir | fs.FileMode(cmp.Or(f.node.Perm, 0o755)).Perm()
	}
	return fs.FileMode(f.node.Perm).Perm()
}

func (f *checkpointFile) Read(p []byte) (_ int, err error) {
	switch {
	case f.content != nil:
	case f.IsDir():
		err = &fs.PathError{Op: "read", Path: f.name, Err: fs.ErrInvalid}
	default:
		f.content, err = f.fs.source.Open(f.node)
	}
	if err != nil {
		return 0, err
	}
	return f.content.Read(p)
}

func (f *checkpointFile) ReadDir(n int) (entries []fs.DirEntry, err error) {
	if !f.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: f.name, Err: fs.ErrInvalid}
	}
	if !f.listed {
		f.unread, err = f.fs.Snapshot.Names(f.at)
		f.listed = err == nil
	}
	for ; len(f.unread) > 0 && err == nil && (n <= 0 || len(entries) < n); f.unread = f.unread[1:] {
		var child *checkpointFile
		child, err = f.fs.file(f.at.Join(f.unread[0]), f.unread[0])
		if err == nil && present(child.node) {
			entries = append(entries, fs.FileInfoToDirEntry(child))
		}
	}
	if err == nil && n > 0 && len(entries) == 0 {
		err = io.EOF
	}
	return entries, err
}

func (f *checkpointFile) Close() error {
	if f.content == nil {
		return nil
	}
	return f.content.Close()
}
