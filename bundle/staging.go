package bundle

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

// What a staging folder holds.
const (
	lockName     = "lock"
	treeName     = "tree"
	borrowedName = "destination"
	scratchName  = "scratch"
)

// A staging is where a destination is built: the sibling .<name>.sprawl.staging,
// which captures skip. It is closed to other users and holds no link until its
// files are written, which is why they can be written by path.
type staging struct {
	*treeWriter
	dest, folder *fsguard.Store
	lock         *fsguard.Lock
}

// openStaging prepares to fill dest, which must lie outside the folder source.
// The new folder gets perm, less the umask.
func openStaging(ctx context.Context, dest, source string, perm stage.Perm) (_ *staging, err error) {
	if dest, err = placeOutside(dest, source); err != nil {
		return nil, err
	}
	s := &staging{dest: fsguard.OpenStore(ctx, dest)}
	if _, err := s.vacant(); err != nil {
		return nil, err
	}
	const longest = 200 // leaves room for the rest in a name of 255 bytes
	name := filepath.Base(dest)
	s.folder = s.dest.At("../." + strings.ToValidUTF8(name[:min(len(name), longest)], "") + ".sprawl.staging")
	tree := s.folder.Sub(treeName)
	if err := s.claim(ctx); err != nil {
		return nil, err
	}
	// Whatever is here was left by a crash, or its owner would hold the lock.
	err = s.clear()
	if err == nil {
		// What is built for an empty folder gets the owner that it would get there.
		err = tree.Replacing(dest).MkdirAll("", fs.FileMode(perm&0o777|0o700))
	}
	if err == nil {
		s.treeWriter, err = newTreeWriter(tree)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// placeOutside returns the real path of dest, of which the end need not exist.
func placeOutside(dest, source string) (string, error) {
	if dest == "" {
		return "", errs.New(errs.Invalid, "the destination has no name").WithHint("name a new or empty folder")
	}
	source, err := fsguard.RealPath(source)
	if err != nil {
		return "", err
	}
	above, err := filepath.Abs(dest)
	if err != nil {
		return "", err
	}
	for below := ""; ; above, below = filepath.Dir(above), filepath.Join(filepath.Base(above), below) {
		real, err := fsguard.RealPath(above)
		if errors.Is(err, fs.ErrNotExist) && above != filepath.Dir(above) {
			continue
		} else if err != nil {
			return "", errs.New(errs.Invalid, "cannot make a folder at %q: %w", dest, err).WithHint("name a new or empty folder")
		}
		real = filepath.Join(real, below)
		if _, inside := fsguard.Below(source, real); inside {
			return "", errs.New(errs.Invalid, "%q lies inside %q, which is being copied", dest, source).
				WithHint("name a folder outside it, such as %q", source+"-copy")
		}
		return real, nil
	}
}

// vacant refuses a destination that is not absent or empty, and reports which.
func (s *staging) vacant() (exists bool, err error) {
	st, err := s.dest.Info("")
	if err != nil || st.Kind == fsguard.Missing {
		return false, err
	}
	if st.Kind != fsguard.Folder {
		return true, s.occupied("is a " + st.Kind.String())
	}
	if parent, err := s.dest.Info(".."); err == nil && parent.Device != st.Device {
		return true, s.immovable(errors.New("it is a mount point"))
	}
	names, err := s.dest.Names("")
	if len(names) > 0 {
		return true, s.occupied("is not empty")
	}
	return true, err
}

func (s *staging) occupied(how string) error {
	return errs.New(errs.Conflict, "the destination %q %s", s.dest.Root(), how).WithHint("name a new or empty folder")
}

func (s *staging) immovable(cause error) error {
	return errs.New(errs.Precondition, "%q cannot be filled in one step: %w", s.dest.Root(), cause).
		WithHint("name a new folder inside it, such as %q", s.dest.Path("copy"))
}

// claim makes the staging folder and locks it.
func (s *staging) claim(ctx context.Context) error {
	if err := s.dest.MakeDirs(".."); err != nil {
		return err
	}
	st, err := s.folder.Info("")
	switch {
	case err != nil:
	case st.Kind == fsguard.Missing:
		err = s.folder.MkdirAll("", 0o700)
	case st.Kind != fsguard.Folder:
		return errs.New(errs.Conflict, "the %s %q stands where the work is staged", st.Kind, s.folder.Root()).WithHint("move it away")
	case st.Perm != 0o700:
		err = s.folder.SetPerm("", 0o700)
	}
	if errors.Is(err, fs.ErrPermission) {
		if exists, _ := s.vacant(); exists {
			return s.immovable(err)
		}
	}
	if err == nil {
		if s.lock, err = s.folder.Lock(ctx, lockName, 0); err != nil {
			_ = s.folder.Remove("") // only if it is empty
		}
	}
	return err
}

func (s *staging) clear() error {
	return cmp.Or(s.folder.RemoveAll(treeName), s.folder.RemoveAll(borrowedName), s.folder.RemoveAll(scratchName))
}

// close removes the staging folder. What stays goes with the next attempt.
func (s *staging) close() {
	if s.treeWriter != nil {
		s.syncer.Close()
	}
	_ = s.clear()
	// Removed while it is held, the lock cannot be taken from the next holder.
	// Windows may allow that only afterwards.
	err := s.folder.Remove(lockName)
	_ = s.lock.Unlock()
	if err != nil {
		_ = s.folder.Remove(lockName)
	}
	_ = s.folder.Remove("")
}
