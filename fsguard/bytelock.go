package fsguard

// TryLockBytes locks every byte of a file that is open to write, with the kind
// of lock that databases take, until h is closed. It reports false if any byte
// is locked through another handle, in this process or another.
func (h *Handle) TryLockBytes() (bool, error) {
	locked, err := lockBytes(h.file)
	h.bytesLocked = h.bytesLocked || locked
	return locked, h.op("lock").failed(err)
}

// TryShareBytes takes a reader's lock on n bytes at off, until h is closed. It
// reports false if a writer has any of them, or the filesystem has no locks.
func (h *Handle) TryShareBytes(off, n int64) bool {
	locked := shareBytes(h.file, off, n) == nil
	h.bytesLocked = h.bytesLocked || locked
	return locked
}

// WriterHasByte reports whether the byte at off has a writer's lock. It takes none.
func (h *Handle) WriterHasByte(off int64) bool { return writerHasByte(h.file, off) }
