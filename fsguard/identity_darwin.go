package fsguard

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Identity is a folder's inode and time of birth, or "".
func Identity(folder string) string {
	var st unix.Stat_t
	if unix.Lstat(folder, &st) != nil || st.Btim.Sec <= 0 {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x", st.Ino, st.Btim.Sec, st.Btim.Nsec)
}
