package fsguard

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Identity tells a folder from all others, through renames and restarts, or is ""
// where the filesystem cannot. An inode's number is soon reused, so its time of
// birth goes with it. A device's number changes, so it does not.
func Identity(folder string) string {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, folder, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, unix.STATX_INO|unix.STATX_BTIME, &st)
	if err != nil || st.Mask&unix.STATX_BTIME == 0 || st.Btime.Sec == 0 {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x", st.Ino, st.Btime.Sec, st.Btime.Nsec)
}
