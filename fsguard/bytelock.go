package fsguard

// TryLockBytes locks every byte of a file that is open to write, with the kind
// of lock that databases take, until h is closed. It reports false if any byte
// is locked through another handle, in this process or another.
func (h *Handle) TryLockBytes() (bool, error) {
	locked, err := lockBytes(h.file)
	h.bytesLocked = h.bytesLocked || locked
	return locked, h.op("lock").failed(err)
}
