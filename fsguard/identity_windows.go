package fsguard

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// Identity is a folder's file index and time of creation, or "". A volume that keeps
// no such time gives that of the last write, as Wine does. So does NTFS for a new
// folder, but not for all the folders above it.
func Identity(folder string) string {
	info, ok := fileInformation(folder)
	for at, above := folder, info; ok && above.CreationTime == above.LastWriteTime; {
		if at == filepath.Dir(at) {
			return ""
		}
		at = filepath.Dir(at)
		above, ok = fileInformation(at)
	}
	if !ok {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x-%x", info.FileIndexHigh, info.FileIndexLow, info.CreationTime.HighDateTime, info.CreationTime.LowDateTime)
}

func fileInformation(path string) (info windows.ByHandleFileInformation, ok bool) {
	h, err := createFile(path, 0, windows.OPEN_EXISTING, windows.FILE_FLAG_OPEN_REPARSE_POINT)
	if err != nil {
		return info, false
	}
	defer closeHandle(h)
	err = windows.GetFileInformationByHandle(h, &info)
	return info, err == nil
}
