package fsguard

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"
	"sync"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/park"
)

// A Dir is an open folder of a workspace. Its methods take one component and
// follow no link. It is safe for concurrent use until it is closed.
type Dir struct {
	self Handle // named by its address

	listing sync.Mutex // guards listed and the file's offset
	listed  bool

	lazy     *lazyDir // set if the folder may not be open yet
	composes bool     // see [Root.Precompose]
}

// child returns a folder of d's workspace.
func (d *Dir) child(file *os.File, a Address) *Dir {
	return &Dir{self: Handle{file: file, name: string(a), faults: d.self.faults}, composes: d.composes}
}

func (d *Dir) address(name string) Address { return Address(d.self.name).Join(name) }

func (d *Dir) path(name string) string {
	const separator = string(os.PathSeparator)
	return strings.TrimSuffix(d.self.path(), separator) + separator + name
}

func (d *Dir) op(op, name string) Op { return Op{Name: op, Path: d.path(name)} }

func (d *Dir) checkEntry(name string) error {
	if why := malformed(name); why != "" {
		return refusedName(errs.Invalid, string(d.address(name)), why)
	}
	return nil
}

// Lstat describes an entry, which is [Missing] if there is none.
func (d *Dir) Lstat(name string) (Stat, error) {
	if err := d.checkEntry(name); err != nil {
		return Stat{}, err
	}
	if l := d.lazy; l != nil {
		d, name = l.from, l.prefix+name
	}
	st, err := statAt(d.self.file, name)
	if err != nil && !absent(err) {
		return Stat{}, d.op("lstat", name).failed(err)
	}
	return st, nil
}

// Names lists the folder, in no order.
func (d *Dir) Names() ([]string, error) { return d.NamesUpTo(math.MaxInt) }

// NamesUpTo is [Dir.Names], and stops once it has so many.
func (d *Dir) NamesUpTo(most int) ([]string, error) {
	if err := d.ready(); err != nil {
		return nil, err
	}
	d.listing.Lock()
	defer d.listing.Unlock()
	if d.listed {
		if _, err := d.self.Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
	}
	d.listed = true
	names, err := d.self.file.Readdirnames(most)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if d.composes {
		d.compose(names)
	}
	return names, err
}

// OpenDir opens a subfolder. A link is [errs.Alias]; anything else that is no
// folder matches [fs.ErrNotExist].
func (d *Dir) OpenDir(name string) (*Dir, error) {
	if err := cmp.Or(d.checkEntry(name), d.ready()); err != nil {
		return nil, err
	}
	path := d.path(name)
	file, err := openDirAt(d.self.file, name, path)
	if err == nil {
		return d.child(file, d.address(name)), nil
	}
	// Systems disagree on the error for a link, so ask what is there.
	switch st, _ := statAt(d.self.file, name); {
	case st.Kind.redirects():
		return nil, aliased(d.address(name), st.Kind)
	case st.Kind == File, st.Kind == Special, st.Kind == Folder && absent(err):
		err = errParentIsFile{}
	case absent(err):
		err = fs.ErrNotExist
	}
	return nil, Op{Name: "open", Path: path}.failed(err)
}

// Open opens a regular file to read. A link is [errs.Alias], and any other
// kind is [errs.Precondition]; a FIFO does not make it wait.
func (d *Dir) Open(name string) (*Handle, error) {
	h, _, err := d.OpenStat(name)
	return h, err
}

// OpenStat is [Dir.Open] that also describes the open file.
func (d *Dir) OpenStat(name string) (*Handle, Stat, error) {
	if err := cmp.Or(d.checkEntry(name), d.ready()); err != nil {
		return nil, Stat{}, err
	}
	return d.openRegular(name, os.O_RDONLY)
}

// openRegular judges the kind on the open file, where it cannot change.
func (d *Dir) openRegular(name string, flag int) (*Handle, Stat, error) {
	h, err := d.openUsers(name, flag)
	var st Stat
	if err != nil {
		st, _ = statAt(d.self.file, name)
		if st.Kind == Missing || st.Kind == File {
			return nil, Stat{}, err
		}
	} else {
		st, err = h.Stat()
		if err == nil && st.Kind == File {
			return h, st, nil
		}
		h.release()
		if err != nil {
			return nil, Stat{}, err
		}
	}
	return nil, Stat{}, notFile(d.address(name), st.Kind)
}

// openUsers opens a file that exists, in a way that spares the locks on it.
func (d *Dir) openUsers(name string, flag int) (*Handle, error) {
	h := &Handle{name: string(d.address(name)), faults: d.self.faults, users: true}
	op := openOp(d.path(name), flag)
	return h, h.faults.do(op, func() (err error) {
		h.file = park.Reuse(flag, func() (device, inode uint64) {
			st, _ := statAt(d.self.file, name)
			return st.Device, st.Inode
		})
		if h.file == nil {
			h.file, err = openAt(d.self.file, name, op.Path, flag, 0)
		}
		return err
	})
}

func (d *Dir) create(name string, perm uint32) (*Handle, error) {
	const flag = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	h := &Handle{name: string(d.address(name)), faults: d.self.faults}
	op := openOp(d.path(name), flag)
	err := h.faults.do(op, func() (err error) {
		h.file, err = createIn(d.self.file, name, op.Path, flag, perm)
		return err
	})
	if err != nil {
		return nil, err
	}
	return h, nil
}

// Readlink returns the target of a symbolic link.
func (d *Dir) Readlink(name string) (string, error) {
	if err := cmp.Or(d.checkEntry(name), d.ready()); err != nil {
		return "", err
	}
	target, err := readlinkAt(d.self.file, name)
	return target, d.op("readlink", name).failed(err)
}

// Stat describes the folder itself.
func (d *Dir) Stat() (Stat, error) {
	if err := d.ready(); err != nil {
		return Stat{}, err
	}
	return d.self.Stat()
}

// Close closes the folder. What was opened from it stays open.
func (d *Dir) Close() error {
	if d.self.file == nil {
		return nil
	}
	return d.self.Close()
}

func (d *Dir) mkdir(name string, perm uint32) error {
	return d.self.faults.do(d.op("mkdir", name), func() error { return mkdirIn(d.self.file, name, perm) })
}

func (d *Dir) symlink(name, target string) error {
	return d.self.faults.do(d.op("link", name), func() error { return symlinkIn(d.self.file, name, target) })
}

func (d *Dir) remove(name string, folder bool) error {
	return d.self.faults.do(d.op("remove", name), func() error { return removeAt(d.self.file, name, folder) })
}

func (d *Dir) rename(from, to string, replace bool) error {
	op := Op{Name: "rename", Path: d.path(from), NewPath: d.path(to)}
	return d.self.faults.do(op, func() error { return renameAt(d.self.file, from, to, replace) })
}

func aliased(a Address, kind Kind) error {
	return errs.New(errs.Alias, "%q is a %s, which sprawl never follows", a, kind).
		WithHint("name the real path, or remove the %s", kind)
}

func notFile(a Address, kind Kind) error {
	if kind.redirects() {
		return aliased(a, kind)
	}
	return errs.New(errs.Precondition, "%q is a %s, not a regular file", a, kind).
		WithHint("name a file, or move the %s away", kind)
}
