package fsguard

import (
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// native reports whether path lies on one of the system's own filesystems. A network
// share may call itself NTFS, whatever it is.
func native(path string) bool {
	h, err := createFile(path, 0, windows.OPEN_EXISTING, 0)
	if err != nil {
		return false
	}
	defer closeHandle(h)
	var buf [windows.MAX_PATH + 1]uint16
	err = windows.GetVolumeInformationByHandle(h, nil, 0, nil, nil, nil, &buf[0], uint32(len(buf)))
	name := windows.UTF16ToString(buf[:])
	if err != nil || name != "NTFS" && name != "ReFS" {
		return false
	}
	real, err := finalPath(h)
	return err == nil && !strings.HasPrefix(real, `\\`)
}

// realPath asks the system, since [filepath.EvalSymlinks] fails below a junction or a
// mounted folder. That is left for the drivers that cannot answer, as of some RAM disks.
func realPath(path string) (string, error) {
	h, err := createFile(path, 0, windows.OPEN_EXISTING, 0)
	if err != nil {
		return "", Op{Name: "open", Path: path}.failed(err)
	}
	defer closeHandle(h)
	real, err := finalPath(h)
	if err != nil {
		return filepath.EvalSymlinks(path)
	}
	return real, nil
}

// finalPath has the ordinary form, since only there does package os resolve a link's "..".
func finalPath(h windows.Handle) (string, error) {
	buf := make([]uint16, windows.MAX_LONG_PATH)
	_, err := windows.GetFinalPathNameByHandle(h, &buf[0], uint32(len(buf)), 0)
	path := strings.NewReplacer(`\\?\UNC\`, `\\`, `\\?\`, "").Replace(windows.UTF16ToString(buf))
	return filepath.Clean(path), err
}
