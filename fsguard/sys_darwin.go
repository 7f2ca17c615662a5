package fsguard

import (
	"os"

	"golang.org/x/sys/unix"
)

const ofdSetLock = 90 // F_OFD_SETLK, which x/sys does not name here

func renameExclusive(dir int, from, to string) error {
	return unix.RenameatxNp(dir, from, dir, to, unix.RENAME_EXCL)
}

func openForChmod(dir *os.File, name, path string) (*os.File, error) {
	return openAt(dir, name, path, unix.O_RDONLY, 0)
}

func chmodOpened(f *os.File, perm uint32) error { return f.Chmod(fileMode(perm)) }

func mounting(*os.File) string {
	boot, _ := unix.Sysctl("kern.bootsessionuuid") // every supported macOS has it
	return boot
}
