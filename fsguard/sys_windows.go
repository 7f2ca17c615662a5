package fsguard

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// The Windows files are the same thin layer over the system as sys_unix.go.

func statAt(dir *os.File, name string) (Stat, error) {
	h, err := ntOpen(handle(dir), name, 0, shareAll, windows.FILE_OPEN, 0)
	return statAndClose(h, err)
}

func statPath(path string, follow bool) (Stat, error) {
	flags := uint32(windows.FILE_FLAG_OPEN_REPARSE_POINT)
	if follow {
		flags = 0
	}
	return statAndClose(createFile(path, 0, windows.OPEN_EXISTING, flags))
}

func statAndClose(h windows.Handle, err error) (Stat, error) {
	if errors.Is(err, windows.ERROR_INVALID_NAME) { // nothing can have that name
		return Stat{}, fs.ErrNotExist
	} else if err != nil {
		return Stat{}, err
	}
	defer closeHandle(h)
	return statHandle(h)
}

func statFile(f *os.File) (Stat, error) { return statHandle(handle(f)) }

// basicInfo is FILE_BASIC_INFO. When it is set, a zero field stays as it is.
type basicInfo struct {
	_          [3]int64 // made, read, written
	changed    windows.Filetime
	attributes uint32
	_          uint32
}

func query[T any](h windows.Handle, class uint32) (info T, err error) {
	err = windows.GetFileInformationByHandleEx(h, class, (*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	return info, err
}

func statHandle(h windows.Handle) (Stat, error) {
	var info windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(h, &info); err != nil {
		return Stat{}, err
	}
	basic, err := query[basicInfo](h, windows.FileBasicInfo)
	if err != nil {
		return Stat{}, err
	}
	if basic.changed == (windows.Filetime{}) { // FAT keeps none
		basic.changed = info.LastWriteTime
	}
	st := Stat{
		Perm: 0o644, Links: info.NumberOfLinks,
		Size:  int64(info.FileSizeHigh)<<32 | int64(info.FileSizeLow),
		Mtime: info.LastWriteTime.Nanoseconds(), Ctime: basic.changed.Nanoseconds(),
		Inode: uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow), Device: uint64(info.VolumeSerialNumber),
	}
	tag, err := reparseTag(h, info.FileAttributes)
	if err != nil {
		return Stat{}, err
	}
	st.Kind = kindOf(info.FileAttributes, tag)
	switch {
	case st.Kind.redirects():
		st.Perm = 0o777
	case st.Kind == Folder:
		st.Perm = 0o755
	case info.FileAttributes&windows.FILE_ATTRIBUTE_READONLY != 0:
		st.Perm = 0o444
	}
	return st, nil
}

func readlinkAt(dir *os.File, name string) (target string, err error) {
	err = pinned(dir, func(path string) error {
		target, err = os.Readlink(path + name)
		return err
	})
	return strings.ReplaceAll(target, `\`, "/"), err
}

func symlinkAt(dir *os.File, name, target string) error {
	return pinned(dir, func(path string) error { return os.Symlink(target, path+name) })
}

// pinned is for the calls that take only a path. It gives act the folder's
// true path, ending in a separator, and meanwhile holds the folder open in a
// way that lets nobody rename it or any folder above it.
func pinned(dir *os.File, act func(path string) error) error {
	h, err := ntOpen(handle(dir), "", windows.FILE_LIST_DIRECTORY, shareAll&^windows.FILE_SHARE_DELETE, windows.FILE_OPEN, 0)
	if err != nil {
		return err
	}
	defer closeHandle(h)
	path, err := finalPath(h)
	if err != nil {
		return err
	}
	return act(strings.TrimSuffix(path, `\`) + `\`)
}

func mkdirAt(dir *os.File, name string, _ uint32) error {
	h, err := ntOpen(handle(dir), name, 0, shareAll, windows.FILE_CREATE, windows.FILE_DIRECTORY_FILE)
	if err != nil {
		return err
	}
	return windows.CloseHandle(h)
}

func openForChmod(dir *os.File, name, path string) (*os.File, error) {
	h, err := ntOpen(handle(dir), name, windows.FILE_WRITE_ATTRIBUTES, shareAll, windows.FILE_OPEN, 0)
	return fileOf(h, path, err)
}

// chmodOpened leaves a folder alone: there the read-only attribute only tells
// Explorer that it is customised.
func chmodOpened(f *os.File, perm uint32) error {
	if st, err := statFile(f); err != nil || st.Kind == Folder {
		return err
	}
	return f.Chmod(fileMode(perm))
}

// chmodAt has no way round a denial.
func chmodAt(*os.File, string, uint32) error { return fs.ErrPermission }

// writers opens the file again and denies writing, which fails if some
// handle or view may write.
func writers(f *os.File) (some, known bool) {
	h, err := ntCreateOnce(handle(f), "", windows.FILE_READ_DATA, shareAll&^windows.FILE_SHARE_WRITE, windows.FILE_OPEN, 0)
	if err == nil {
		closeHandle(h)
	}
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION), true
}

// syncMetadata needs write access, which a read-only file or a foreign folder
// does not grant, and a flush of folders, which not every filesystem has.
func syncMetadata(f *os.File) error {
	h, err := ntOpen(handle(f), "", windows.FILE_APPEND_DATA, shareAll, windows.FILE_OPEN, 0)
	if err == nil {
		err = cmp.Or(windows.FlushFileBuffers(h), windows.CloseHandle(h))
	}
	if lacking(err) || errors.Is(err, fs.ErrPermission) || errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return nil
	}
	return err
}

func touchPath(path string) error { return os.Chtimes(path, time.Time{}, time.Now()) }

// lockedByte lies past the end of any file, because a Windows lock also keeps
// others from reading what it covers.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: 1 << 30} }

func lockFile(f *os.File, mode lockMode) (bool, error) {
	flags := [...]uint32{
		lockWait:  windows.LOCKFILE_EXCLUSIVE_LOCK,
		lockTry:   windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY,
		lockProbe: windows.LOCKFILE_FAIL_IMMEDIATELY,
	}[mode]
	err := windows.LockFileEx(handle(f), flags, 0, 1, 0, lockedByte())
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return false, nil
	}
	return err == nil, err
}

func unlockFile(f *os.File) error { return windows.UnlockFileEx(handle(f), 0, 1, 0, lockedByte()) }

func mapFile(f *os.File, size int) ([]byte, error) {
	section, err := windows.CreateFileMapping(handle(f), nil, windows.PAGE_READONLY, 0, 0, nil)
	if err != nil {
		return nil, err
	}
	defer closeHandle(section)
	view, err := windows.MapViewOfFile(section, windows.FILE_MAP_READ, 0, 0, uintptr(size))
	if err != nil {
		return nil, err
	}
	// The view is not Go's memory, so its address is good as a pointer.
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&view)), size), nil
}

func unmapFile(data []byte) error {
	return windows.UnmapViewOfFile(uintptr(unsafe.Pointer(unsafe.SliceData(data))))
}

func freeSpace(path string) (free uint64, err error) {
	wide, err := windows.UTF16PtrFromString(path + `\`)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(wide, &free, nil, nil)
	}
	return free, err
}

func diskFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL)
}

// mountID is the minute in which the machine started.
func mountID(*os.File) string {
	return time.Now().Add(-windows.DurationSinceBoot()).UTC().Format("2006-01-02T15:04")
}
