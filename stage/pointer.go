package stage

import (
	"io"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage/lfs"
)

// storePointer stores an LFS file as its pointer, if it is the file that the
// index names and the local LFS store can give it back.
func (w *walker) storePointer(at *visit, e *entry, f io.ReaderAt, st fsguard.Stat) (bool, error) {
	pointer, ok := w.localPointer(at, e.name, st.Size)
	if !ok || !pointer.Matches(io.NewSectionReader(f, 0, st.Size)) {
		return false, nil
	}
	e.id = pack.Hash(plumbing.BlobObject, pointer.Text())
	e.set(asPointer, true)
	if w.Into == nil {
		return true, nil
	}
	return true, w.Into.Add(plumbing.BlobObject, e.id, pointer.Text())
}

// localPointer returns the index's pointer for a name, if the local LFS store
// has its content and that has the given size.
func (w *walker) localPointer(at *visit, name string, size int64) (lfs.Pointer, bool) {
	indexed, _ := at.indexed(name)
	pointer, ok := lfs.Read(w.Objects, indexed.ID)
	return pointer, ok && pointer.Size == size && pointer.In(at.repo.LFS)
}

// samePointer reports whether a changed index leaves an unchanged LFS file
// stored as it was: as the same pointer, or whole.
func (w *walker) samePointer(at *visit, e *entry) bool {
	pointer, ok := w.localPointer(at, e.name, e.stamp.size)
	if !ok {
		return !e.is(asPointer)
	}
	return e.is(asPointer) && e.id == pack.Hash(plumbing.BlobObject, pointer.Text())
}
