// Package mockfs mounts, on Linux, a filesystem with the habits of those of macOS
// and Windows. Git and sprawl both see them, since it is served through FUSE.
//
// As on Linux's own FAT, a rename to another spelling of the same name does
// nothing. Go by way of a third name.
package mockfs
