package gitindex

import (
	"bytes"
	"strconv"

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
	ids := append(index.frame.cachedTrees(), index.frame.undoneBlobs()...)
	for e := range index.All() {
		if e.Mode != filemode.Submodule {
			ids = append(ids, e.ID)
		}
	}
	return ids, nil
}

// CachedTrees returns the trees that the index has cached.
func (f File) CachedTrees() []plumbing.Hash {
	frame, err := parseFrame(f.Data, f.SHA256)
	if err != nil {
		return nil
	}
	return frame.cachedTrees()
}

func (f *frame) cachedTrees() (ids []plumbing.Hash) {
	for _, id := range f.cachedFolders {
		ids = append(ids, id)
	}
	return ids
}

// cachedFolders yields what the TREE extension knows, each folder with a final
// slash and the root as "". A node is a name, a line with the counts of its entries
// and its subfolders, an id unless the first is -1, and then those subfolders.
func (f *frame) cachedFolders(yield func(string, plumbing.Hash) bool) {
	type open struct {
		path string
		left int
	}
	var above []open
	for body := f.trees; len(body) > 0; {
		var name, counts []byte
		name, body, _ = bytes.Cut(body, []byte{0})
		counts, body, _ = bytes.Cut(body, []byte("\n"))
		for len(above) > 0 && above[len(above)-1].left <= 0 {
			above = above[:len(above)-1]
		}
		path := ""
		if len(above) > 0 {
			parent := &above[len(above)-1]
			parent.left--
			path = parent.path + string(name) + "/"
		}
		if len(path) > maxPath {
			return
		}
		_, folders, _ := bytes.Cut(counts, []byte(" "))
		left, _ := strconv.Atoi(string(folders))
		above = append(above, open{path, left})
		if bytes.HasPrefix(counts, []byte("-")) {
			continue
		}
		if len(body) < f.idSize || !yield(path, plumbing.Hash(body)) {
			return
		}
		body = body[f.idSize:]
	}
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
