package bundle

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

// A treeWriter fills a private folder that holds no link, and syncs it all at once.
type treeWriter struct {
	tree   *fsguard.Store
	syncer *fsguard.Syncer

	mu      sync.Mutex
	folders map[fsguard.Address]bool // made so far
}

func newTreeWriter(tree *fsguard.Store) (*treeWriter, error) {
	syncer, err := tree.NewSyncer()
	if err != nil {
		return nil, err
	}
	return &treeWriter{tree: tree, syncer: syncer, folders: map[fsguard.Address]bool{"": true}}, nil
}

// finish makes the tree durable, and lets go of it: Windows renames no folder that
// is open.
func (w *treeWriter) finish() error {
	defer w.syncer.Close()
	var folders []string
	for folder := range w.folders {
		folders = append(folders, string(folder))
	}
	slices.Sort(folders)
	return w.syncer.Sync(folders)
}

// mkdir makes a folder and its parents, with perm less the umask.
func (w *treeWriter) mkdir(path fsguard.Address, perm stage.Perm) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.folders[path] {
		return nil
	}
	// Where case folds, two folders would otherwise become one unnoticed.
	if st, err := w.tree.Info(string(path)); err != nil || st.Kind != fsguard.Missing {
		return cmp.Or(err, sameName(path))
	}
	w.note(path)
	return w.tree.MkdirAll(string(path), fs.FileMode(perm&0o777|0o700))
}

// note records that a folder and its parents exist, and are to be synced.
func (w *treeWriter) note(path fsguard.Address) {
	for ; !w.folders[path]; path = path.Dir() {
		w.folders[path] = true
	}
}

// create makes a new file with exactly these permissions, and describes it. If
// fill fails, the file is removed.
func (w *treeWriter) create(path fsguard.Address, perm stage.Perm, fill func(io.Writer) error) (st fsguard.Stat, err error) {
	if err := w.mkdir(path.Dir(), 0o777); err != nil {
		return st, err
	}
	f, err := w.tree.OpenHandle(string(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, uint32(perm))
	if errors.Is(err, fs.ErrExist) {
		return st, sameName(path)
	} else if err != nil {
		return st, err
	}
	err = fill(f)
	if err == nil {
		st, err = f.Stat()
	}
	if err == nil && st.Perm != uint32(perm) {
		err = unlessModeless(f.Chmod(uint32(perm)))
		if err == nil {
			st, err = f.Stat()
		}
	}
	if err != nil {
		_ = f.Close() // thrown away
		return st, cmp.Or(w.tree.Remove(string(path)), err)
	}
	return st, w.syncer.Add(f)
}

func sameName(path fsguard.Address) error {
	return errs.New(errs.Conflict, "%q and another path are the same name on this filesystem", path).
		WithHint("choose a destination on a filesystem that tells them apart")
}

// unlessModeless drops a refusal to set the mode of what we have just made,
// which can only mean that the filesystem keeps none.
func unlessModeless(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

// has reports whether a folder has been made.
func (w *treeWriter) has(folder fsguard.Address) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.folders[folder]
}
