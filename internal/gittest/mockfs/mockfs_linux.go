package mockfs

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/text/unicode/norm"
)

// Habits are the ways in which a filesystem differs from ext4.
type Habits uint

const (
	FoldsCase     Habits = 1 << iota // a name is found in any case, and listed as it was given
	FoldsUnicode                     // likewise composed or decomposed
	FrozenFolders                    // a folder's times do not follow its entries
	NoHardLinks
	CoarseClock // times are even seconds

	APFS = FoldsCase | FoldsUnicode
	FAT  = FoldsCase | FrozenFolders | NoHardLinks | CoarseClock // as Windows drives it
)

// Mount returns an empty folder with these habits. The test is skipped without FUSE.
func Mount(t *testing.T, habits Habits) string {
	t.Helper()
	root, err := fs.NewLoopbackRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	m := &mock{RawFileSystem: fs.NewNodeFS(root, &fs.Options{NullPermissions: true}), habits: habits}
	server, err := fuse.NewServer(m, dir, &fuse.MountOptions{
		DirectMount: true, DisableReadDirPlus: true, DisableXAttrs: true, DisabledCapabilities: fuse.CAP_PASSTHROUGH,
	})
	if err != nil {
		t.Skip("FUSE cannot be mounted: ", err)
	}
	go server.Serve()
	t.Cleanup(func() {
		if server.Unmount() != nil {
			_ = syscall.Unmount(dir, syscall.MNT_DETACH)
		}
	})
	err = server.WaitMount()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Rerun runs this package's tests again, as args choose them, with the home and all
// temporary folders on such a filesystem. A process that served its own files could
// wait for itself, as between a fork and an exec.
func Rerun(t *testing.T, habits Habits, args ...string) {
	t.Helper()
	dir := Mount(t, habits)
	cmd := exec.CommandContext(t.Context(), os.Args[0], append(args, "-test.v")...)
	// With another HOME, the process makes a sandbox of its own.
	cmd.Env = append(os.Environ(), "TMPDIR="+dir, "GOTMPDIR="+dir, "HOME="+dir, variable+"=1")
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Fatalf("%v\n%s", err, out)
	}
}

const variable = "SPRAWL_TEST_MOCKFS"

// Sandboxing empties the environment, so it is read before.
var rerun = os.Getenv(variable) != ""

// Enter reports whether the test is on a filesystem with these habits. If not, it has
// just been run on one, and the caller returns.
func Enter(t *testing.T, habits Habits) bool {
	t.Helper()
	if !rerun {
		t.Parallel()
		Rerun(t, habits, "-test.run", "^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	}
	return rerun
}

// A mock changes the names that go to a plain folder and the times that come back.
type mock struct {
	fuse.RawFileSystem
	habits    Habits
	inodes    sync.Map // by node
	spellings sync.Map // by entry: the name that it was last given
	frozen    sync.Map // by inode: a folder's fuse.Attr when it was made, or given a time
}

type entry struct {
	folder any
	folded string
}

func (m *mock) entry(folder uint64, name string) entry {
	if m.habits&FoldsUnicode != 0 {
		name = norm.NFD.String(name)
	}
	if m.habits&FoldsCase != 0 {
		name = strings.ToUpper(name)
	}
	inode, _ := m.inodes.Load(folder)
	return entry{inode, name}
}

func (m *mock) spelling(folder uint64, name string) string {
	given, known := m.spellings.Load(m.entry(folder, name))
	if known {
		return given.(string)
	}
	return name
}

func (m *mock) made(folder uint64, name string, out *fuse.EntryOut, status fuse.Status) fuse.Status {
	if status.Ok() {
		m.spellings.Store(m.entry(folder, name), name)
		m.frozen.Delete(out.Ino)
	}
	return m.found(out, status)
}

func (m *mock) found(out *fuse.EntryOut, status fuse.Status) fuse.Status {
	if status.Ok() {
		m.inodes.Store(out.NodeId, out.Ino)
	}
	return m.described(&out.Attr, status)
}

func (m *mock) described(a *fuse.Attr, status fuse.Status) fuse.Status {
	if m.habits&FrozenFolders != 0 && a.IsDir() {
		stored, _ := m.frozen.LoadOrStore(a.Ino, *a)
		was := stored.(fuse.Attr)
		a.Mtime, a.Mtimensec, a.Ctime, a.Ctimensec, a.Size = was.Mtime, was.Mtimensec, was.Ctime, was.Ctimensec, 0
	}
	if m.habits&CoarseClock != 0 {
		a.Mtime, a.Mtimensec, a.Ctime, a.Ctimensec = a.Mtime&^1, 0, a.Ctime&^1, 0
	}
	return status
}

func (m *mock) Lookup(c <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	given := m.spelling(in.NodeId, name)
	status := m.found(out, m.RawFileSystem.Lookup(c, in, given, out))
	// The kernel knows a folder by one name at a time, but may keep a stale one of a file.
	if status.Ok() && (m.habits&APFS == 0 || out.IsDir() && given == name) {
		out.SetEntryTimeout(time.Hour)
	}
	return status
}

// The kernel asks for these only once if they are refused, and takes them as done.

func (m *mock) Flush(<-chan struct{}, *fuse.FlushIn) fuse.Status    { return fuse.ENOSYS }
func (m *mock) Fsync(<-chan struct{}, *fuse.FsyncIn) fuse.Status    { return fuse.ENOSYS }
func (m *mock) FsyncDir(<-chan struct{}, *fuse.FsyncIn) fuse.Status { return fuse.ENOSYS }

func (m *mock) GetAttr(c <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return m.described(&out.Attr, m.RawFileSystem.GetAttr(c, in, out))
}

func (m *mock) SetAttr(c <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	status := m.RawFileSystem.SetAttr(c, in, out)
	if in.Valid&fuse.FATTR_MTIME != 0 {
		m.frozen.Delete(out.Ino)
	}
	return m.described(&out.Attr, status)
}

// Statx would give the true times.
func (m *mock) Statx(c <-chan struct{}, in *fuse.StatxIn, out *fuse.StatxOut) fuse.Status {
	if m.habits&(FrozenFolders|CoarseClock) != 0 {
		return fuse.ENOSYS
	}
	return m.RawFileSystem.Statx(c, in, out)
}

func (m *mock) Create(c <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return m.made(in.NodeId, name, &out.EntryOut, m.RawFileSystem.Create(c, in, name, out))
}

func (m *mock) Mkdir(c <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return m.made(in.NodeId, name, out, m.RawFileSystem.Mkdir(c, in, name, out))
}

func (m *mock) Mknod(c <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	return m.made(in.NodeId, name, out, m.RawFileSystem.Mknod(c, in, name, out))
}

func (m *mock) Symlink(c <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return m.made(in.NodeId, name, out, m.RawFileSystem.Symlink(c, in, target, name, out))
}

func (m *mock) Link(c <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	if m.habits&NoHardLinks != 0 {
		return fuse.EPERM
	}
	return m.made(in.NodeId, name, out, m.RawFileSystem.Link(c, in, name, out))
}

func (m *mock) Unlink(c <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return m.RawFileSystem.Unlink(c, in, m.spelling(in.NodeId, name))
}

func (m *mock) Rmdir(c <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return m.RawFileSystem.Rmdir(c, in, m.spelling(in.NodeId, name))
}

// Rename replaces what has the name in any spelling, and leaves the new one.
func (m *mock) Rename(c <-chan struct{}, in *fuse.RenameIn, from, to string) fuse.Status {
	old := m.spelling(in.Newdir, to)
	status := m.RawFileSystem.Rename(c, in, m.spelling(in.NodeId, from), old)
	if status.Ok() && old != to {
		within := *in
		within.NodeId = in.Newdir
		status = m.RawFileSystem.Rename(c, &within, old, to)
	}
	if status.Ok() {
		m.spellings.Store(m.entry(in.Newdir, to), to)
	}
	return status
}
