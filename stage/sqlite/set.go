package sqlite

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
)

// inMemory is the size up to which a copy is kept in memory.
const inMemory = 8 << 20

// A Set is the files of one database, open to read.
type Set struct {
	dir                *fsguard.Dir
	main, wal, journal File
	// writing: a writer had the main file to itself when the set was opened.
	writing bool
}

// A File is one of a [Set]: the file itself, or a copy of it.
type File struct {
	name   string
	st     fsguard.Stat
	head   string // has a counter, salt or nonce, which tells what times may not
	handle *fsguard.Handle
	saved  bool
	copy   io.ReaderAt
	spool  *os.File // holds a large copy
}

// Lstat describes one of the set's files as it was read.
func (s *Set) Lstat(name string) fsguard.Stat { return s.file(name).st }

// Open returns one of the set's files, or nil if it is no regular file.
func (s *Set) Open(name string) *File {
	f := s.file(name)
	if f.handle == nil {
		return nil
	}
	return f
}

func (s *Set) files() []*File { return []*File{&s.main, &s.wal, &s.journal} }

func (s *Set) file(name string) *File { return s.files()[slices.Index(Files(s.main.name), name)] }

// ReadAt implements [io.ReaderAt].
func (f *File) ReadAt(p []byte, off int64) (int, error) {
	if f.copy != nil {
		return f.copy.ReadAt(p, off)
	}
	return f.handle.ReadAt(p, off)
}

// Stat describes the file as it is now. A copy never changes.
func (f *File) Stat() (fsguard.Stat, error) {
	if f.copy != nil {
		return f.st, nil
	}
	return f.handle.Stat()
}

// open opens the main file first: while that stays as it is, any sidecar that was
// there afterwards goes with it.
func open(dir *fsguard.Dir, db string, saved func(string, fsguard.Stat) bool) (*Set, error) {
	s := &Set{dir: dir}
	for i, f := range s.files() {
		err := f.open(dir, Files(db)[i])
		if err != nil {
			return s, err
		}
		f.saved = saved(f.name, f.st)
		if f == &s.main {
			s.writing = s.locked()
		}
	}
	return s, nil
}

func (f *File) open(dir *fsguard.Dir, name string) (err error) {
	f.name = name
	f.st, _ = dir.Lstat(name) // a name too long to take a suffix has no sidecar
	if f.st.Kind != fsguard.File {
		return nil
	}
	f.handle, err = dir.Open(name)
	if errors.Is(err, os.ErrPermission) {
		return nil // for the caller to list
	} else if err != nil {
		return ErrChanged
	}
	f.st, err = f.handle.Stat()
	f.head = head(f.handle, headSize)
	return err
}

// headSize covers the main file's change counter, the WAL's salts and the journal's nonce.
const headSize = 32

func (s *Set) close() {
	for _, f := range s.files() {
		if f.handle != nil {
			_ = f.handle.Close() // only read
		}
		if f.spool != nil {
			_ = f.spool.Close()
			_ = os.Remove(f.spool.Name()) // for Windows, which could not before
		}
	}
}

func (s *Set) inWALMode() bool {
	const writeVersion = 18
	return s.wal.handle != nil || len(s.main.head) > writeVersion && s.main.head[writeVersion] == 2
}

func (s *Set) locked() bool { return s.main.handle != nil && s.main.handle.WriterHasByte(sharedFirst) }

// same reports whether f's name leads to the file as it was opened.
func (s *Set) same(f *File) bool {
	now, _ := s.dir.Lstat(f.name)
	return now == f.st && s.sameHead(f)
}

// sameHead is [Set.same] for a file that may have been written beyond its head.
func (s *Set) sameHead(f *File) bool {
	now, _ := s.dir.Lstat(f.name)
	return now.Inode == f.st.Inode && (f.handle == nil || head(f.handle, headSize) == f.head)
}

// stillInPlace reports whether the files that were not copied are as they were.
// One that is missing was so when the others were copied.
func (s *Set) stillInPlace() bool {
	return !slices.ContainsFunc(s.files(), func(f *File) bool { return f.copy == nil && f.handle != nil && !f.saved && !s.same(f) })
}

// rests reports whether no file changes for a tick, so that any later write shows.
func (s *Set) rests() bool {
	time.Sleep(fsguard.Tick)
	return !slices.ContainsFunc(s.files(), func(f *File) bool { return !s.same(f) })
}

// unlogged reports whether a transaction may be in the main file with no sidecar
// to undo it, as under journal_mode MEMORY or OFF.
func (s *Set) unlogged() bool {
	return s.writing && !s.main.saved && s.wal.handle == nil && s.journal.handle == nil
}

// atRest prepares to read in place, which is worth its wait only for a large file.
func (s *Set) atRest() error {
	large := slices.ContainsFunc(s.files(), func(f *File) bool { return !f.saved && f.st.Size > inMemory })
	if !large || s.unlogged() || !s.rests() {
		return ErrChanged
	}
	return nil
}

// copyOut copies the files that are not saved, in their order.
func (s *Set) copyOut() error {
	if s.unlogged() || s.onlyTimesTell() && !s.rests() {
		return ErrChanged
	}
	for _, f := range s.files() {
		if f.handle == nil || f.saved && s.same(f) {
			continue
		}
		f.saved = false
		err := s.copyFile(f)
		if err != nil {
			return err
		}
	}
	if !s.whole() || !s.logged() && !s.main.matchesCopy() {
		return ErrChanged
	}
	return nil
}

// onlyTimesTell reports whether a commit could go by with no trace in any head. The
// change counter stands still under locking_mode EXCLUSIVE, and in WAL mode, where
// [File.matchesCopy] makes up for that in a small file.
func (s *Set) onlyTimesTell() bool {
	if s.main.saved || s.logged() || strings.HasPrefix(s.journal.head, JournalMagic) {
		return false
	}
	return s.writing || s.inWALMode() && s.main.st.Size > inMemory
}

func (s *Set) logged() bool { return strings.HasPrefix(s.wal.head, WALMagic) }

// whole reports whether what has been copied so far is of one moment.
func (s *Set) whole() bool {
	switch {
	case s.logged():
		// Until the WAL starts over, it has every page that a checkpoint writes to
		// the main file. Its checksums end it at the last commit that was copied.
		return s.sameHead(&s.wal) && s.sameHead(&s.journal) && (!s.main.saved || s.same(&s.main))
	case s.writing:
		// One journal has the old content of every page that its writer changes.
		return s.sameHead(&s.journal) && s.same(&s.main)
	}
	return !s.locked() && s.same(&s.main)
}

// copyFile gives up as soon as the copy is of no use.
func (s *Set) copyFile(f *File) (err error) {
	if f != &s.main || s.logged() {
		// It must be as long as it is now, to go with what was read before it.
		f.st, err = f.handle.Stat()
		if err != nil {
			return err
		}
	}
	from := io.NewSectionReader(f.handle, 0, f.st.Size)
	if f.st.Size <= inMemory {
		data := make([]byte, f.st.Size)
		f.copy = bytes.NewReader(data)
		return readAll(from, data)
	}
	f.spool, err = os.CreateTemp("", "sprawl-")
	if err != nil {
		return err
	}
	_ = os.Remove(f.spool.Name()) // nameless, so that no crash leaves it behind
	f.copy = f.spool
	buffer := make([]byte, 1<<20)
	for left := f.st.Size; left > 0 && err == nil; left -= int64(len(buffer)) {
		buffer = buffer[:min(left, int64(len(buffer)))]
		if readAll(from, buffer) != nil || !s.whole() {
			return ErrChanged
		}
		_, err = f.spool.Write(buffer)
	}
	return err
}

func readAll(from io.Reader, data []byte) error {
	_, err := io.ReadFull(from, data)
	if err != nil {
		return ErrChanged
	}
	return nil
}

// matchesCopy reads a small file again, since a transaction can spill pages and
// roll them back in less than a tick.
func (f *File) matchesCopy() bool {
	if f.copy == nil || f.spool != nil {
		return true
	}
	var then, now [32 << 10]byte
	for off := int64(0); off < f.st.Size; off += int64(len(then)) {
		n, _ := f.copy.ReadAt(then[:], off)
		m, _ := f.handle.ReadAt(now[:], off)
		if !bytes.Equal(then[:n], now[:m]) {
			return false
		}
	}
	return true
}
