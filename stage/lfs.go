package stage

import (
	"io"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// storePointer stores an LFS file as its pointer, if it is the file that the
// index names and the local LFS store can give it back.
func (w *walker) storePointer(at *place, e *entry, f *fsguard.Handle, st fsguard.Stat) (bool, error) {
	indexed, _ := at.repo.index().Find(at.repo.path(at, e.name))
	pointer, ok := w.s.LFSPointer(indexed.ID)
	if !ok || pointer.Size != st.Size || !w.s.HasLFS(pointer) || !pointer.Matches(io.NewSectionReader(f, 0, st.Size)) {
		return false, nil
	}
	e.id = pack.Hash(plumbing.BlobObject, pointer.Text())
	e.set(lfs, true)
	if w.Into == nil {
		return true, nil
	}
	return true, w.Into.Add(plumbing.BlobObject, e.id, pointer.Text())
}
