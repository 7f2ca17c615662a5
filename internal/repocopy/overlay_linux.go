package repocopy

import "golang.org/x/sys/unix"

// rebornOnWrite reports whether a folder may get a new time of birth when it is first
// written to, as one does that comes from a container's image.
func rebornOnWrite(folder string) bool {
	var st unix.Statfs_t
	return unix.Statfs(folder, &st) == nil && uint32(st.Type) == unix.OVERLAYFS_SUPER_MAGIC
}
