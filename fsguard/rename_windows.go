package fsguard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// NTFS on Windows 10 renames and deletes as Unix does, whoever has the file
// open and whatever its attributes. Elsewhere the older calls are used, after
// making the file that goes away writable.

const fileRenameInformationEx = 65

// renameInfo is FILE_RENAME_INFORMATION with room for one component.
type renameInfo struct {
	flags  uint32 // for the older call, just FILE_RENAME_REPLACE_IF_EXISTS
	folder windows.Handle
	size   uint32
	name   [nameLimit + 1]uint16
}

func set[T any](h windows.Handle, class uint32, info T) error {
	return errnoOf(windows.NtSetInformationFile(h, &windows.IO_STATUS_BLOCK{},
		(*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)), class))
}

func renameAt(dir *os.File, from, to string, replace bool) error {
	return rename(dir, from, dir, to, replace)
}

func renamePath(from, to string, replace bool) error {
	return inParentOf(from, func(source *os.File, from string) error {
		return inParentOf(to, func(dir *os.File, to string) error { return rename(source, from, dir, to, replace) })
	})
}

func inParentOf(path string, act func(dir *os.File, name string) error) error {
	dir, err := openDirPath(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close() //nolint:errcheck // only read
	return act(dir, filepath.Base(path))
}

func rename(source *os.File, from string, dir *os.File, to string, replace bool) error {
	wide, err := wideName(to)
	if err != nil {
		return err
	}
	h, err := ntOpen(handle(source), from, windows.DELETE, shareAll, windows.FILE_OPEN, 0)
	if err != nil {
		return err
	}
	defer closeHandle(h)
	info := renameInfo{folder: handle(dir), size: uint32(2 * (len(wide) - 1))}
	copy(info.name[:], wide)
	// A target that someone holds open shows as a denial.
	return patiently(windows.ERROR_ACCESS_DENIED, func() error {
		if !replace {
			return set(h, windows.FileRenameInformation, info)
		}
		info.flags = windows.FILE_RENAME_REPLACE_IF_EXISTS | windows.FILE_RENAME_POSIX_SEMANTICS | windows.FILE_RENAME_IGNORE_READONLY_ATTRIBUTE
		err := set(h, fileRenameInformationEx, info)
		if lacking(err) {
			info.flags = windows.FILE_RENAME_REPLACE_IF_EXISTS
			err = despiteReadOnly(dir, to, func() error { return set(h, windows.FileRenameInformation, info) })
		}
		if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
			return windows.ERROR_ACCESS_DENIED
		}
		return err
	})
}

func removeAt(dir *os.File, name string, folder bool) error {
	// Opened as either kind, because a link to a folder is itself a folder.
	return despiteReadOnly(dir, name, func() error {
		h, err := ntOpen(handle(dir), name, windows.DELETE, shareAll, windows.FILE_OPEN, 0)
		if err != nil {
			return err
		}
		defer closeHandle(h)
		switch st, err := statHandle(h); {
		case err != nil:
			return err
		case folder && st.Kind != Folder:
			return syscall.ENOTDIR
		case !folder && st.Kind == Folder:
			return syscall.EISDIR
		}
		const flags uint32 = windows.FILE_DISPOSITION_DELETE | windows.FILE_DISPOSITION_POSIX_SEMANTICS | windows.FILE_DISPOSITION_IGNORE_READONLY_ATTRIBUTE
		if err := set(h, windows.FileDispositionInformationEx, flags); !lacking(err) {
			return err
		}
		return set(h, windows.FileDispositionInformation, true)
	})
}

func removePath(path string) error {
	return inParentOf(path, func(dir *os.File, name string) error {
		st, err := statAt(dir, name)
		if err != nil {
			return err
		}
		return removeAt(dir, name, st.Kind == Folder)
	})
}

// removeTree goes on where [os.RemoveAll] does not recognise how a filesystem turns
// down the newer way to delete.
func removeTree(path string) error {
	err := os.RemoveAll(path)
	if !lacking(err) {
		return err
	}
	var paths []string
	err = filepath.WalkDir(path, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	})
	for i := len(paths) - 1; i >= 0 && err == nil; i-- {
		err = removePath(paths[i])
	}
	return err
}

// despiteReadOnly runs act, which does away with name. If that is denied and
// name is read-only, it tries again without the attribute.
func despiteReadOnly(dir *os.File, name string, act func() error) error {
	err := act()
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if st, _ := statAt(dir, name); st.Perm != 0o444 || setReadOnly(dir, name, false) != nil {
		return err
	}
	err = act()
	if err != nil {
		return errors.Join(err, setReadOnly(dir, name, true))
	}
	return nil
}

func setReadOnly(dir *os.File, name string, on bool) error {
	f, err := openForChmod(dir, name, name)
	if err != nil {
		return err
	}
	defer f.Close() //nolint:errcheck // no data was written
	if on {
		return f.Chmod(0o444)
	}
	return f.Chmod(0o644)
}
