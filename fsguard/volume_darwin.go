package fsguard

import (
	"path/filepath"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// native reports whether path lies on one of the system's own filesystems.
func native(path string) bool {
	var st unix.Statfs_t
	err := unix.Statfs(path, &st)
	name := unix.ByteSliceToString(st.Fstypename[:])
	return err == nil && (name == "apfs" || name == "hfs")
}

func realPath(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return spelled(path), nil
}

// spelled asks only of folders, since for a file the answer may be another hard link.
func spelled(path string) string {
	dir, err := openDirPath(path)
	if err != nil && path != "/" {
		return filepath.Join(spelled(filepath.Dir(path)), filepath.Base(path))
	} else if err != nil {
		return path
	}
	defer dir.Close()
	buf := new([unix.PathMax]byte)
	var pin runtime.Pinner
	pin.Pin(buf) // the call takes its address as a number
	defer pin.Unpin()
	_, err = unix.FcntlInt(dir.Fd(), unix.F_GETPATH, int(uintptr(unsafe.Pointer(buf))))
	real := unix.ByteSliceToString(buf[:])
	if err != nil || !Same(real, path) {
		return path
	}
	return real
}
