package fsguard

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"time"

	"github.com/sprawlctl/sprawl/internal/park"
)

// A Handle is an open file.
type Handle struct {
	file   *os.File // named by its absolute path
	name   string
	faults *faults

	bytesLocked bool
	users       bool // a file of the workspace, on which this process may have locks
	closed      bool // though its descriptor may be parked
}

func (h *Handle) path() string {
	if h.file == nil {
		return ""
	}
	return h.file.Name()
}

func (h *Handle) op(name string) Op { return Op{Name: name, Path: h.path()} }

// Name returns the name or address under which the file was opened.
func (h *Handle) Name() string { return h.name }

// Read implements [io.Reader].
func (h *Handle) Read(p []byte) (int, error) { return h.file.Read(p) }

// ReadAt implements [io.ReaderAt].
func (h *Handle) ReadAt(p []byte, off int64) (int, error) { return h.file.ReadAt(p, off) }

// Seek implements [io.Seeker].
func (h *Handle) Seek(off int64, whence int) (int64, error) { return h.file.Seek(off, whence) }

// Write implements [io.Writer].
func (h *Handle) Write(p []byte) (n int, err error) {
	err = h.faults.do(h.op("write"), func() (err error) {
		n, err = h.file.Write(p)
		return err
	})
	return n, err
}

// WriteAt implements [io.WriterAt].
func (h *Handle) WriteAt(p []byte, off int64) (n int, err error) {
	err = h.faults.do(h.op("write"), func() (err error) {
		n, err = h.file.WriteAt(p, off)
		return err
	})
	return n, err
}

// Truncate sets the file's size.
func (h *Handle) Truncate(size int64) error {
	return h.faults.do(h.op("truncate"), func() error { return h.file.Truncate(size) })
}

// Sync returns once the file would survive a power cut, but see [Ordered].
func (h *Handle) Sync() error {
	if err := h.writeOut(); err != nil {
		return err
	}
	return h.secure()
}

// writeOut is the half of Sync that each file needs for itself; see [drives].
func (h *Handle) writeOut() error {
	return h.faults.do(h.op("sync"), func() error { return writeOut(h.file) })
}

// syncEntry is writeOut for a folder, or a file of which only the mode changed.
func (h *Handle) syncEntry() error {
	return h.faults.do(h.op("sync"), func() error { return syncMetadata(h.file) })
}

// Chmod sets exactly these Unix permission bits. On a filesystem that keeps
// none it does nothing.
func (h *Handle) Chmod(perm uint32) error { return h.chmod(perm, false) }

// chmod sets the mode. Of a file that is fresh, made by us just now, a refusal
// can only mean that the filesystem fixes modes at mount time, as FAT does.
func (h *Handle) chmod(perm uint32, fresh bool) error {
	return h.faults.do(h.op("chmod"), func() error {
		return unlessModeless(h.file.Chmod(fileMode(perm)), fresh)
	})
}

func unlessModeless(err error, fresh bool) error {
	if errors.Is(err, errors.ErrUnsupported) || fresh && errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

func fileMode(perm uint32) fs.FileMode {
	mode := fs.FileMode(perm) & fs.ModePerm
	for bit, flag := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if perm&(0o1000<<bit) != 0 {
			mode |= flag
		}
	}
	return mode
}

// Stat describes the open file.
func (h *Handle) Stat() (Stat, error) {
	st, err := statFile(h.file)
	return st, h.op("stat").failed(err)
}

// InUse reports whether the file, which h has open only to read, is open or
// mapped for writing elsewhere, in this process or another. It is false where
// the system cannot tell: on macOS, and on Linux for another user's file or
// over a network.
func (h *Handle) InUse() bool {
	some, _ := writers(h.file)
	return some
}

// OpenElsewhere is [Handle.InUse] that counts readers too: any that holds a record
// lock, and on Linux all that InUse could tell of.
func (h *Handle) OpenElsewhere() bool { return h.InUse() || readers(h.file) }

// IsDatabase reports whether the file starts as a SQLite database does.
func (h *Handle) IsDatabase() bool { return park.IsDatabase(h.file) }

// MayChangeUnseen reports whether a later write to the file, which st describes,
// could leave its times as they are. Linux moves them for a write through a mapping
// only if the page is clean, as every page is soon after the last time they moved.
func (h *Handle) MayChangeUnseen(st Stat) bool {
	const writtenBack = 2 * time.Minute
	some, known := writers(h.file)
	return some || !known && runtime.GOOS == "linux" && time.Since(time.Unix(0, st.Ctime)) < writtenBack
}

func (h *Handle) unlock() error { return h.op("unlock").failed(unlockFile(h.file)) }

// Close closes the file. A second call returns [fs.ErrClosed].
func (h *Handle) Close() error {
	if h.bytesLocked {
		h.bytesLocked = false
		_ = unlockBytes(h.file) // closing does it too, but perhaps not at once
	}
	if !h.users {
		return h.file.Close()
	}
	if h.closed {
		return fs.ErrClosed
	}
	h.closed = true
	return park.Close(h.file)
}

// release closes a file from which no news can come: it was only read, or is
// synced already, or is being thrown away.
func (h *Handle) release() { _ = h.Close() }

// stillNamed reports whether the path it was opened at still leads to h.
func (h *Handle) stillNamed() (bool, error) {
	open, err := h.Stat()
	if err != nil {
		return false, err
	}
	named, err := statPath(h.path(), true)
	if err != nil && !absent(err) {
		return false, h.op("stat").failed(err)
	}
	return err == nil && named.identity() == open.identity(), nil
}
