package fsguard

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// shareAll lets others read, write, rename and delete what we have open, as
// they could on Unix.
const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE

func handle(f *os.File) windows.Handle { return windows.Handle(f.Fd()) }

// closeHandle closes a handle through which nothing was written.
func closeHandle(h windows.Handle) { _ = windows.CloseHandle(h) }

func fileOf(h windows.Handle, path string, err error) (*os.File, error) {
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(h), path), nil
}

// patiently repeats call for about a second while it fails with busy. Virus
// scanners and indexers hold each new file open for a moment.
func patiently(busy error, call func() error) error {
	for pause := time.Millisecond; ; pause += pause/4 + time.Millisecond {
		if err := call(); !errors.Is(err, busy) || pause > 250*time.Millisecond {
			return err
		}
		time.Sleep(pause)
	}
}

// errnoOf turns an NT status into the error that package os would give.
func errnoOf(err error) error {
	status, ok := errors.AsType[windows.NTStatus](err)
	switch {
	case !ok:
		return err
	case status == windows.STATUS_NOT_A_DIRECTORY:
		return syscall.ENOTDIR
	case status == windows.STATUS_FILE_IS_A_DIRECTORY:
		return syscall.EISDIR
	case status == windows.STATUS_DELETE_PENDING:
		return fs.ErrNotExist
	}
	return status.Errno()
}

// lacking reports whether err is how a filesystem says it has no such feature.
func lacking(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, windows.ERROR_INVALID_PARAMETER) ||
		errors.Is(err, windows.ERROR_INVALID_FUNCTION)
}

// ntOpen opens one component of dir, or with no name dir again. It opens a
// reparse point itself, never what that points to.
func ntOpen(dir windows.Handle, name string, access, share, disposition, options uint32) (windows.Handle, error) {
	return ntCreate(dir, name, access, share, disposition, options|windows.FILE_OPEN_REPARSE_POINT)
}

func ntCreate(dir windows.Handle, name string, access, share, disposition, options uint32) (h windows.Handle, err error) {
	err = patiently(windows.ERROR_SHARING_VIOLATION, func() error {
		h, err = ntCreateOnce(dir, name, access, share, disposition, options)
		return err
	})
	return h, err
}

func ntCreateOnce(dir windows.Handle, name string, access, share, disposition, options uint32) (h windows.Handle, err error) {
	wide, err := wideName(name)
	if err != nil {
		return 0, err
	}
	size := uint16(2 * (len(wide) - 1))
	object := windows.OBJECT_ATTRIBUTES{
		Length:        uint32(unsafe.Sizeof(windows.OBJECT_ATTRIBUTES{})),
		RootDirectory: dir,
		ObjectName:    &windows.NTUnicodeString{Length: size, MaximumLength: size + 2, Buffer: &wide[0]},
		Attributes:    windows.OBJ_CASE_INSENSITIVE,
	}
	access |= windows.SYNCHRONIZE | windows.FILE_READ_ATTRIBUTES
	options |= windows.FILE_OPEN_FOR_BACKUP_INTENT | windows.FILE_SYNCHRONOUS_IO_NONALERT
	err = windows.NtCreateFile(&h, access, &object, &windows.IO_STATUS_BLOCK{}, nil,
		windows.FILE_ATTRIBUTE_NORMAL, share, disposition, options, 0, 0)
	return h, errnoOf(err)
}

// wideName returns name in UTF-16 with a NUL at the end. It refuses bytes that
// would turn into another name on the way.
func wideName(name string) ([]uint16, error) {
	wide, err := syscall.UTF16FromString(name)
	if err != nil || len(wide) > nameLimit+1 || syscall.UTF16ToString(wide) != name {
		return nil, windows.ERROR_INVALID_NAME
	}
	return wide, nil
}

func createFile(path string, access, disposition, flags uint32) (h windows.Handle, err error) {
	wide, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return 0, err
	}
	err = patiently(windows.ERROR_SHARING_VIOLATION, func() error {
		h, err = windows.CreateFile(wide, access|windows.FILE_READ_ATTRIBUTES, shareAll, nil,
			disposition, flags|windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
		if errors.Is(err, windows.ERROR_ACCESS_DENIED) && disposition == windows.CREATE_NEW {
			// Also the answer when a folder has the name.
			if _, err := windows.GetFileAttributes(wide); err == nil {
				return windows.ERROR_FILE_EXISTS
			}
		}
		return err
	})
	return h, err
}

func accessOf(flag int) (access uint32) {
	if flag&os.O_WRONLY == 0 {
		access = windows.FILE_GENERIC_READ
	}
	if flag&(os.O_WRONLY|os.O_RDWR) != 0 {
		access |= windows.FILE_GENERIC_WRITE
	}
	if flag&(os.O_APPEND|os.O_TRUNC) == os.O_APPEND {
		access &^= windows.FILE_WRITE_DATA // which leaves only the right to append
	}
	return access
}

// openPath avoids os.OpenFile, whose files cannot be renamed while open.
func openPath(path string, flag int, perm uint32) (*os.File, error) {
	disposition, attributes := uint32(windows.OPEN_EXISTING), uint32(windows.FILE_ATTRIBUTE_NORMAL)
	if flag&os.O_CREATE != 0 {
		disposition = windows.OPEN_ALWAYS
		if flag&os.O_EXCL != 0 {
			disposition = windows.CREATE_NEW
		}
		if perm&0o200 == 0 {
			attributes = windows.FILE_ATTRIBUTE_READONLY
		}
	}
	h, err := createFile(path, accessOf(flag), disposition, attributes)
	if err == nil && flag&os.O_TRUNC != 0 {
		err = windows.SetEndOfFile(h)
		if err != nil {
			closeHandle(h)
		}
	}
	return fileOf(h, path, err)
}

func openDirPath(path string) (*os.File, error) {
	h, err := createFile(path, windows.FILE_GENERIC_READ, windows.OPEN_EXISTING, 0)
	if err != nil {
		return nil, err
	}
	return folderOf(h, path)
}

// openAt opens an existing file or, with os.O_CREATE, makes a new one.
func openAt(dir *os.File, name, path string, flag int, _ uint32) (*os.File, error) {
	disposition := uint32(windows.FILE_OPEN)
	if flag&os.O_CREATE != 0 {
		disposition = windows.FILE_CREATE
	}
	h, err := openContent(handle(dir), name, accessOf(flag), disposition, windows.FILE_NON_DIRECTORY_FILE)
	return fileOf(h, path, err)
}

// openDirAt checks the handle, since a junction opens as a folder does. That
// check is what stands for O_NOFOLLOW.
func openDirAt(dir *os.File, name, path string) (*os.File, error) {
	if name == "." {
		name = ""
	}
	h, err := openContent(handle(dir), name, windows.FILE_GENERIC_READ, windows.FILE_OPEN, windows.FILE_DIRECTORY_FILE)
	if err != nil {
		return nil, err
	}
	return folderOf(h, path)
}

// folderOf takes over h if it is a folder, and no link to one.
func folderOf(h windows.Handle, path string) (*os.File, error) {
	var tag uint32
	info, err := query[basicInfo](h, windows.FileBasicInfo)
	if err == nil {
		tag, err = reparseTag(h, info.attributes)
	}
	if err == nil && kindOf(info.attributes, tag) != Folder {
		err = syscall.ENOTDIR
	}
	if err != nil {
		closeHandle(h)
	}
	return fileOf(h, path, err)
}
