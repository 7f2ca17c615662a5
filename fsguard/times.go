package fsguard

import (
	"os"
	"time"
)

// SetModified sets the file's modification time.
func (h *Handle) SetModified(t time.Time) error {
	return h.faults.do(h.op("touch"), func() error { return os.Chtimes(h.path(), time.Time{}, t) })
}
