package park

import "os"

// Reuse finds nothing, since on Windows a lock belongs to its handle.
func Reuse(int, func() (device, inode uint64)) *os.File { return nil }

// Close closes f.
func Close(f *os.File) error { return f.Close() }

// Sweep has nothing to do.
func Sweep() {}
