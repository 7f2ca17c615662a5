package stage

import (
	"slices"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/pack"
)

// holdings answers whether a live ref already holds an object, which then
// needs neither a scan nor a copy. Merely being in the repository is not
// enough: git gc may be about to prune it.
type holdings struct {
	objects  *pack.Store
	previous pack.ID   // the cache has this tree's ids path by path
	bases    []pack.ID // HEAD's tree, and any others the caller vouches for

	repeated atomic.Int64
	all      lazy[map[pack.ID]bool]
}

// has is only ever half of an answer: something live must name the object too.
func (h *holdings) has(id pack.ID) (bool, error) {
	if h.objects == nil {
		return false, nil
	}
	return h.objects.HasNamed(id)
}

// mayHold is has for an object that would be held only by one of the trees.
func (h *holdings) mayHold(id pack.ID) (bool, error) {
	if h.previous.IsZero() && !slices.ContainsFunc(h.bases, func(base pack.ID) bool { return !base.IsZero() }) {
		return false, nil
	}
	return h.has(id)
}

// baseFolders returns the entries that each base has in the folder at.
func (h *holdings) baseFolders(at *visit) ([][]pack.Entry, error) {
	return at.bases.get(func() ([][]pack.Entry, error) {
		ids, err := h.baseTrees(at)
		folders := make([][]pack.Entry, len(ids))
		for i := 0; i < len(ids) && err == nil; i++ {
			folders[i], err = h.objects.Tree(ids[i])
		}
		return folders, err
	})
}

func (h *holdings) baseTrees(at *visit) ([]pack.ID, error) {
	if at.parent == nil {
		return h.bases, nil
	}
	above, err := h.baseFolders(at.parent)
	ids := make([]pack.ID, len(above))
	for i, entries := range above {
		ids[i] = pack.Subtree(entries, at.addr.Base())
	}
	return ids, err
}

func (h *holdings) hasTree(at *visit, id pack.ID) (bool, error) {
	if has, err := h.mayHold(id); !has || err != nil {
		return false, err // the usual answer, and no tree was read for it
	}
	ids, err := h.baseTrees(at)
	return slices.Contains(ids, id), err
}

// hasName reports whether a base has anything by that name in the folder at.
func (h *holdings) hasName(at *visit, name string) (bool, error) {
	folders, err := h.baseFolders(at)
	return slices.ContainsFunc(folders, func(entries []pack.Entry) bool {
		_, found := pack.FindEntry(entries, name)
		return found
	}), err
}

// versions returns the blobs that the previous checkpoint and the bases have
// at the path of old.
func (h *holdings) versions(at *visit, old *entry) ([]pack.ID, error) {
	var ids []pack.ID
	if old.stored() {
		ids = append(ids, old.id)
	}
	folders, err := h.baseFolders(at)
	for _, entries := range folders {
		if e, _ := pack.FindEntry(entries, old.name); e.Mode.IsFile() && !slices.Contains(ids, e.ID) {
			ids = append(ids, e.ID)
		}
	}
	return ids, err
}

// atPath reports whether id is one of the versions at the path of old. A
// blobless clone may name a blob that it does not have, and that is not held.
func (h *holdings) atPath(at *visit, old *entry, id pack.ID) (bool, error) {
	same := old.stored() && old.id == id
	if same && old.stamp != (stamp{}) {
		return true, nil // an earlier walk made sure of it
	}
	if has, err := h.mayHold(id); !has || same || err != nil {
		return has, err
	}
	versions, err := h.versions(at, old)
	return slices.Contains(versions, id), err
}

// elsewhere reports whether id is held under another name. Finding out means
// reading every tree, so unless the answer matters it is no until storing
// moved files again would cost more.
func (h *holdings) elsewhere(id pack.ID, size int64, matters bool) (bool, error) {
	const worthwhile = 1 << 20
	if has, err := h.mayHold(id); !has || err != nil || !matters && h.repeated.Add(size) < worthwhile {
		return false, err
	}
	all, err := h.all.get(func() (map[pack.ID]bool, error) {
		all := map[pack.ID]bool{}
		for todo := append([]pack.ID{h.previous}, h.bases...); len(todo) > 0; todo = todo[1:] {
			entries, err := h.objects.Tree(todo[0])
			if err != nil {
				return nil, err
			}
			for _, e := range entries {
				if e.Mode == filemode.Dir && !all[e.ID] {
					todo = append(todo, e.ID)
				}
				all[e.ID] = true
			}
		}
		return all, nil
	})
	return all[id], err
}
