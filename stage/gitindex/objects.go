package gitindex

import (
	"bytes"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// Objects returns all that the index and its caches name, submodules aside.
func (f File) Objects() ([]plumbing.Hash, error) {
	if f.Data == nil {
		return nil, nil
	}
	index, err := f.Decode()
	if err != nil {
		return nil, err
	}
	frame, err := parseFrame(f.Data, f.SHA256)
	if err != nil {
		return nil, Damaged(err)
	}
	ids := append(frame.cachedTrees(), frame.undoneBlobs()...)
	for _, e := range index.Entries {
		if e.Mode != filemode.Submodule {
			ids = append(ids, e.ID)
		}
	}
	return ids, nil
}

// CachedTree returns the tree that git would commit, if the index has it cached.
func (f File) CachedTree() (plumbing.Hash, bool) {
	frame, err := parseFrame(f.Data, f.SHA256)
	if err != nil || !bytes.HasPrefix(frame.trees, []byte{0}) || bytes.HasPrefix(frame.trees, []byte("\x00-")) {
		return plumbing.ZeroHash, false
	}
	_, root, _ := bytes.Cut(frame.trees, []byte("\n"))
	ids, _ := frame.cutIDs(nil, root, 1)
	return append(ids, plumbing.ZeroHash)[0], len(ids) == 1
}

// CachedTrees returns the trees that the index has cached.
func (f File) CachedTrees() []plumbing.Hash {
	frame, err := parseFrame(f.Data, f.SHA256)
	if err != nil {
		return nil
	}
	return frame.cachedTrees()
}

// cachedTrees reads the TREE extension. Each node is a name, a line of two
// counts and, unless the first is -1, an id.
func (f *frame) cachedTrees() (ids []plumbing.Hash) {
	for body := f.trees; len(body) > 0; {
		var counts []byte
		_, body, _ = bytes.Cut(body, []byte{0})
		counts, body, _ = bytes.Cut(body, []byte("\n"))
		if !bytes.HasPrefix(counts, []byte("-")) {
			ids, body = f.cutIDs(ids, body, 1)
		}
	}
	return ids
}

// undoneBlobs reads the REUC extension. Each entry is a name, three modes, and
// an id for each mode that is not 0.
func (f *frame) undoneBlobs() (ids []plumbing.Hash) {
	for body := f.undo; len(body) > 0; {
		_, body, _ = bytes.Cut(body, []byte{0})
		stages := 0
		for range 3 {
			var mode []byte
			mode, body, _ = bytes.Cut(body, []byte{0})
			if string(mode) != "0" {
				stages++
			}
		}
		ids, body = f.cutIDs(ids, body, stages)
	}
	return ids
}

func (f *frame) cutIDs(ids []plumbing.Hash, body []byte, n int) ([]plumbing.Hash, []byte) {
	size := f.idSize
	for ; n > 0 && len(body) >= size; n, body = n-1, body[size:] {
		ids = append(ids, plumbing.Hash(body))
	}
	return ids, body
}
