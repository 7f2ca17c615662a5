package owner

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/sprawlctl/sprawl/fsguard"
)

// Recorded returns st, which is that of the file at path, as git would put it in the
// index: with the time of creation for a ctime, and with no inode or device.
func (c *Checkout) Recorded(path fsguard.Address, st fsguard.Stat) fsguard.Stat {
	st.Ctime, st.Inode, st.Device = 0, 0, 0
	info, err := os.Lstat(filepath.Join(c.root, string(path)))
	if err != nil {
		return st // which matches no entry, so the file is read
	}
	if data, ok := info.Sys().(*syscall.Win32FileAttributeData); ok {
		st.Ctime = data.CreationTime.Nanoseconds()
	}
	return st
}
