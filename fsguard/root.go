package fsguard

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/park"
)

// A Root is an open workspace. It is safe for concurrent use.
type Root struct {
	top      Dir
	reserved []identity

	caseProbe sync.Once
	foldsCase bool
}

// OpenRoot opens the folder at path. The reserved folders, and the root's own
// .git and .sprawling, are refused to writes under whatever name they are met.
func OpenRoot(ctx context.Context, path string, reserved ...string) (*Root, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	r := &Root{}
	for _, name := range append([]string{gitName, stateName}, reserved...) {
		full := resolve(path, name)
		// What cannot be examined under this name cannot be written under it.
		if st, err := statPath(full, true); err == nil && st.Inode != 0 {
			r.reserved = append(r.reserved, st.identity())
		}
	}
	file, err := openDirPath(path)
	if err != nil {
		return nil, Op{Name: "open", Path: path}.failed(err)
	}
	r.top.self = Handle{file: file, faults: new(faultsOf(ctx))}
	return r, nil
}

// resolve returns path, taken from base unless it is absolute.
func resolve(base, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

// Path returns the absolute path at which the root was opened.
func (r *Root) Path() string { return r.top.self.path() }

// Close closes the root.
func (r *Root) Close() error {
	park.Sweep()
	return r.top.Close()
}

// Moved reports whether Path no longer names this folder.
func (r *Root) Moved() (bool, error) {
	there, err := r.top.self.stillNamed()
	return !there, err
}

// Lstat describes what is at a, or with "" the root. It is [Missing] if nothing
// is there or a parent is a file. A parent that is a link is [errs.Alias].
func (r *Root) Lstat(a Address) (Stat, error) {
	if a == "" {
		return r.top.Stat()
	}
	st, err := inParent(r, a, (*Dir).Lstat)
	if absent(err) {
		return Stat{}, nil
	}
	return st, err
}

// Open is [Dir.Open] by address.
func (r *Root) Open(a Address) (*Handle, error) { return inParent(r, a, (*Dir).Open) }

// Readlink is [Dir.Readlink] by address.
func (r *Root) Readlink(a Address) (string, error) { return inParent(r, a, (*Dir).Readlink) }

// OpenDir is [Dir.OpenDir] by address.
func (r *Root) OpenDir(a Address) (*Dir, error) {
	if a != "" {
		return inParent(r, a, (*Dir).OpenDir)
	}
	file, err := openDirAt(r.top.self.file, ".", r.Path())
	if err != nil {
		return nil, r.top.self.op("open").failed(err)
	}
	return r.top.child(file, ""), nil
}

// OpenInPlace opens a file to read and write, refusing all that a [Batch]
// refuses. Writes to it are not atomic; it exists to roll a file back while
// keeping its identity.
func (r *Root) OpenInPlace(a Address) (*Handle, error) {
	if err := a.check(false, false); err != nil {
		return nil, err
	}
	d, err := r.descend(a.Dir(), r.enter)
	if err != nil {
		return nil, err
	}
	defer r.leave(d)
	h, st, err := d.openRegular(a.Base(), os.O_RDWR)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(r.checkIdentity(a, st), soleName(a, st)); err != nil {
		h.release()
		return nil, err
	}
	return h, nil
}

// inParent calls read with the folder that holds a, and a's name in it.
func inParent[T any](r *Root, a Address, read func(*Dir, string) (T, error)) (none T, err error) {
	if err := a.checkReadable(); err != nil {
		return none, err
	}
	d, err := r.reach(a.Dir())
	if err != nil {
		return none, err
	}
	defer r.leave(d)
	return read(d, a.Base())
}

// reach opens a folder for reading, in one call where the system can refuse
// links on the way. Only the descent can say which component is at fault.
func (r *Root) reach(folder Address) (*Dir, error) {
	if d := r.beneath(folder); d != nil {
		return d, nil
	}
	return r.descend(folder, (*Dir).OpenDir)
}

// beneath is that one call, or nil.
func (r *Root) beneath(folder Address) *Dir {
	if folder == "" {
		return nil
	}
	file := openBeneath(r.top.self.file, string(folder), r.top.path(string(folder)))
	if file == nil {
		return nil
	}
	return r.top.child(file, folder)
}

// descend opens folder by one step for each component. The caller must leave
// the result, not close it, since it may be the root's own.
func (r *Root) descend(folder Address, step func(*Dir, string) (*Dir, error)) (*Dir, error) {
	d := &r.top
	if folder == "" {
		return d, nil
	}
	for name := range strings.SplitSeq(string(folder), "/") {
		next, err := step(d, name)
		r.leave(d)
		if err != nil {
			return nil, err
		}
		d = next
	}
	return d, nil
}

func (r *Root) leave(d *Dir) {
	if d != &r.top {
		d.self.release()
	}
}

// enter is the step of a write: the folder, once open, must not be reserved.
func (r *Root) enter(parent *Dir, name string) (*Dir, error) {
	d, err := parent.OpenDir(name)
	if err != nil {
		return nil, err
	}
	st, err := d.Stat()
	if err == nil {
		err = r.checkIdentity(parent.address(name), st)
	}
	if err != nil {
		r.leave(d)
		return nil, err
	}
	return d, nil
}

func (r *Root) checkIdentity(a Address, st Stat) error {
	if slices.Contains(r.reserved, st.identity()) {
		return refusedName(errs.Reserved, string(a), "is git's or sprawl's folder under another name")
	}
	return nil
}

// soleName refuses a file that has other names, which a change would reach too.
func soleName(a Address, st Stat) error {
	if st.Kind != File || st.Links <= 1 {
		return nil
	}
	return errs.New(errs.Alias, "%q is a hard link: the same file has %d names", a, st.Links).
		WithHint("replace it with a copy of itself, then try again")
}

func changed(a Address) error {
	return errs.New(errs.Conflict, "%q changed while sprawl was working", a).
		WithHint("it was left as it is; look at it, then try again")
}

// FoldsCase reports whether names that differ only in case are one file here.
func (r *Root) FoldsCase() bool {
	r.caseProbe.Do(func() { r.foldsCase = r.probeCase() })
	return r.foldsCase
}

// probeCase looks for an entry under a spelling that the listing lacks. If no
// entry has a letter it asks the folders above, then goes by the platform.
func (r *Root) probeCase() bool {
	if other := r.flippedName(); other != "" {
		if st, _ := statAt(r.top.self.file, other); st.Kind == Missing {
			return false
		}
		names, _ := r.top.Names()
		return !slices.Contains(names, other)
	}
	root, _ := r.top.Stat()
	for path := r.Path(); path != filepath.Dir(path); path = filepath.Dir(path) {
		parent, name := filepath.Split(path)
		if st, _ := statPath(parent, true); st.Device != root.Device {
			break
		}
		if other := flipCase(name); other != name {
			st, _ := statPath(parent+other, false)
			return st.Kind != Missing
		}
	}
	return runtime.GOOS == "windows" || runtime.GOOS == "darwin"
}

// flippedName returns the first of the root's names that has a letter, in the other case.
// An unreadable folder is as good as an empty one.
func (r *Root) flippedName() string {
	d, err := r.OpenDir("")
	if err != nil {
		return ""
	}
	defer d.Close()
	for {
		names, _ := d.self.file.Readdirnames(1)
		if len(names) == 0 {
			return ""
		}
		if other := flipCase(names[0]); other != names[0] {
			return other
		}
	}
}

func flipCase(name string) string {
	flipped := []byte(name)
	for i, c := range flipped {
		if lower := c | 0x20; lower >= 'a' && lower <= 'z' {
			flipped[i] ^= 0x20
		}
	}
	return string(flipped)
}
