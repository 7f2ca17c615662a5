package owner

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/sprawlctl/sprawl/fsguard"
)

// Resolve is [fsguard.RealPath] for a path whose end may have been deleted, or be a
// link to what has been.
func Resolve(path string) (string, error) {
	const mostLinks = 40
	for range mostLinks {
		real, err := fsguard.RealPath(path)
		path = filepath.Clean(path)
		if !absent(err) {
			return real, err
		} else if path == filepath.Dir(path) {
			break
		}
		parent, err := Resolve(filepath.Dir(path))
		if err != nil {
			return "", err
		}
		path = filepath.Join(parent, filepath.Base(path))
		target, _ := os.Readlink(path) // most are no link
		if target == "" {
			return path, nil
		}
		path = resolve(parent, target)
	}
	return realFolder(path)
}

// Gone reports whether it is certain that no folder stands at path.
func Gone(path string) bool {
	info, err := os.Stat(path)
	return absent(err) || err == nil && !info.IsDir()
}

// Deserted reports whether the folder at path is gone, or empty but for what a crash
// leaves of a .git file.
func Deserted(path string) bool { return Gone(path) || holdsOnly(path, GitFilePart) }

func holdsOnly(path string, allowed string) bool {
	folder, err := os.Open(path)
	if err != nil {
		return false
	}
	defer folder.Close() //nolint:errcheck // only read

	names, err := folder.Readdirnames(2)
	return errors.Is(err, io.EOF) || err == nil && slices.Equal(names, []string{allowed})
}

// OpenGone opens a folder that has been deleted, with any repository that it had.
func OpenGone(ctx context.Context, root string) (*Plain, error) {
	p, err := plainAt(ctx, root)
	p.gone = true
	return p, err
}

// DesertedWorktrees opens the linked worktrees that git has a record of, and whose
// folders are [Deserted].
func (d *GitDir) DesertedWorktrees() (all []*Checkout, err error) {
	trees, err := d.Worktrees()
	for _, w := range trees {
		if w.ID == "" || !Deserted(w.Root) {
			continue
		}
		root, err := Resolve(w.Root)
		if err != nil {
			return nil, err
		}
		c, err := openWith(w.Git, root)
		if err != nil {
			return nil, err
		}
		c.gone = Gone(root)
		all = append(all, c)
	}
	return all, err
}

// MakeFolder gives an owner what it lacks of a folder: that, its parents, and the
// .git file of a linked worktree. With no permissions it gets the usual ones.
func MakeFolder(ctx context.Context, o Owner, perm uint32) error {
	tree := fsguard.OpenStore(ctx, o.Root())
	if o.Gone() {
		if err := makeFolder(tree, perm); err != nil {
			return err
		}
	}
	st, err := tree.Info(".git")
	if err != nil || st.Kind != fsguard.Missing || !o.Dir().linked {
		return err
	}
	return tree.WriteFile(".git", gitFile(o.Dir().Git.Root()), 0o666)
}

func makeFolder(tree *fsguard.Store, perm uint32) error {
	parent := tree.At("..")
	if perm == 0 {
		return tree.MakeDirs("")
	}
	if err := parent.MakeDirs(""); err != nil {
		return err
	}
	// Never more open to others than it was, and for now open to us.
	if err := tree.MkdirAll("", os.FileMode(perm|0o700)); err != nil {
		return err
	}
	return parent.SyncDir("")
}

// RemoveFolder removes an owner's folder if that is empty, but for the .git file of a
// linked worktree. One that cannot be removed does no harm by staying.
func RemoveFolder(ctx context.Context, o Owner) error {
	tree := fsguard.OpenStore(ctx, o.Root())
	if o.Dir().linked && holdsOnly(o.Root(), ".git") {
		if err := tree.Remove(".git"); err != nil && !absent(err) {
			return err
		}
	}
	if tree.Remove("") != nil {
		return MakeFolder(ctx, o, 0)
	}
	return tree.At("..").SyncDir("")
}

func gitFile(gitFolder string) []byte { return []byte("gitdir: " + filepath.ToSlash(gitFolder) + "\n") }
