package stage

import (
	"path/filepath"

	"github.com/sprawlctl/sprawl/fsguard"
)

// timesMove reports whether the stamp of the folder at a, which st describes, would
// show a change to its names. After a new mounting that holds only for a native filesystem.
func (w *walker) timesMove(a fsguard.Address, st fsguard.Stat) bool {
	times, known := w.folderTimes.Load(st.Device)
	if !known {
		times = fsguard.FolderTimesAt(filepath.Join(w.Root.Path(), string(a)))
		w.folderTimes.Store(st.Device, times)
	}
	return times == fsguard.TimesNative || times == fsguard.TimesProbed && w.cache.SuspectAfter == 0
}
