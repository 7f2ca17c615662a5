package fsguard

// TryLockBytes locks every byte of a file that is open to write, with the kind
// of lock that databases take. It reports false if any byte is locked through
// another handle, in this process or another.
func (h *Handle) TryLockBytes() (bool, error) {
	locked, err := lockBytes(h.file)
	return locked, h.op("lock").failed(err)
}

// UnlockBytes undoes TryLockBytes. Closing does too, but perhaps not at once.
func (h *Handle) UnlockBytes() error { return h.op("unlock").failed(unlockBytes(h.file)) }
